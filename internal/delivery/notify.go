package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/notice"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/webhook"
)

// notifyOf tells of an Apply or a whole Drift, if that is news.
func (e *Engine) notifyOf(ctx context.Context, c job.Conclusion) error {
	if c.Run.Operation != result.Apply && (c.Run.Operation != result.Drift || len(c.Named) > 0) {
		return nil
	}
	catalog, err := e.Projects[c.Run.Project].otherCatalog(ctx, c.Run.Revision, c.Run.Environment)
	if err != nil {
		return err
	}
	told := notice.Of(c.Result, func(name target.Name) digest.Digest { return catalog.Coverage[name].Sum() })
	return e.notify(ctx, c.Run, told, func(news notice.Told) (notice.Notice, bool) { return notice.About(c.Result, news) })
}

// Announce tells of an approval that a slot has begun to wait for. It returns why it could not, or "".
func (e *Engine) Announce(ctx context.Context, a job.Announcement) (string, error) {
	err := e.notify(ctx, a.Run, notice.Told{notice.ApprovalTopic(a.Item.Name): a.Awaited.Digest}, func(news notice.Told) (notice.Notice, bool) {
		return notice.Notice{
			Event: notice.ApprovalAwaited, Scope: a.Run.Scope, Run: a.Run.ID, Revision: a.Run.Revision, Details: e.Scheduler.Link(a.Run.ID, a.ID().Slot(), ""),
			Verdict: result.Pending.Because("%s of %s would make: %s.", a.Run.Operation, a.Item.Name, a.Awaited.Plan).Then("%s", gate.Approve(a.ID(), a.Awaited.Digest)),
			Targets: []notice.Line{{Target: a.Item.Name, Verdict: result.Pending.Because("It waits because %s.", strings.Join(a.Awaited.Because, "; "))}},
		}, len(news) > 0
	})
	if err != nil {
		return err.Error(), nil
	}
	return "", nil
}

// notify claims the news before it sends it, so that it goes once. If sending fails, it is news again next time.
func (e *Engine) notify(ctx context.Context, run job.Run, told notice.Told, word func(news notice.Told) (notice.Notice, bool)) error {
	settings, _ := e.Projects[run.Project].settings(ctx, string(run.Revision)) // Even a faulty file may name a webhook.
	address := e.Setting("PINION_WEBHOOK_URL")
	if ref := settings.Notices.Webhook; ref != nil {
		var err error
		if address, err = e.Vault.Read(ctx, string(run.Project), string(run.Environment), *ref); err != nil {
			return err
		}
	}
	if address == "" {
		return nil
	}
	var before, news notice.Told
	err := e.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		if before, err = tx.Told(); err != nil {
			return err
		}
		news = told.News(before)
		return tx.Tell(news)
	})
	n, worthSending := word(news)
	if err != nil || !worthSending {
		return err
	}
	format := notice.JSON
	if strings.HasPrefix(address, "https://hooks.slack.com/") {
		format = notice.Slack
	}
	if err = webhook.Post(ctx, strings.TrimSpace(address), n.Body(cmp.Or(settings.Notices.Format, format))); err == nil {
		return nil
	}
	for topic := range news {
		news[topic] = before[topic]
	}
	return errors.Join(err, e.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) error { return tx.Tell(news) }))
}
