package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/robfig/cron/v3"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/notice"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

func schedule(drift *yamlfile.Node) string {
	n := drift.Only("schedule").Get("schedule")
	if !n.Given() {
		return ""
	}
	// The parser panics on a time zone with nothing after it.
	if _, err := cron.ParseStandard(n.Text() + strings.Repeat(" ", strings.Count(n.Text(), "TZ="))); err != nil {
		n.Fault("This is not a cron line: "+problem.Sentence(err), `Write one such as "0 6 * * *", which is 06:00 UTC every day.`)
	}
	return n.Text()
}

// checkScopes refuses an environment that does not exist: a slip would turn its discovery off unnoticed.
func checkScopes(block *yamlfile.Node, known []target.Environment) {
	for _, scope := range block.Get("scopes").OneOrMany() {
		for _, env := range scope.Get("environments").OneOrMany() {
			if !slices.Contains(known, target.Environment(env.Text())) {
				env.Fault(fmt.Sprintf("There is no environment %q.", env.Text()), problem.Choose(env.Text(), known))
			}
		}
	}
}

func notices(n *yamlfile.Node) notice.Settings {
	n.Only("webhook", "format")
	return notice.Settings{Webhook: secretRef(n.Get("webhook")), Format: yamlfile.Word(n.Get("format"), notice.Slack, notice.JSON)}
}
