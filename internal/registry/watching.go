package registry

import (
	"github.com/robfig/cron/v3"

	"pinion/internal/notice"
	"pinion/internal/problem"
	"pinion/internal/yamlfile"
)

func schedule(drift *yamlfile.Node) string {
	n := drift.Only("schedule").Get("schedule")
	if !n.Given() {
		return ""
	}
	if _, err := cron.ParseStandard(n.Text()); err != nil {
		n.Fault("This is not a cron line: "+problem.Sentence(err), `Write one such as "0 6 * * *", which is 06:00 UTC every day.`)
	}
	return n.Text()
}

func notices(n *yamlfile.Node) notice.Settings {
	n.Only("webhook", "format")
	return notice.Settings{Webhook: secretRef(n.Get("webhook")), Format: yamlfile.Word(n.Get("format"), notice.Slack, notice.JSON)}
}
