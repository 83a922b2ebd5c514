package runs

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"pinion/internal/adapter/ledger"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/notice"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Notify tells of a run that has been concluded, if that is news. It returns why it could not, or "".
func (r *Runs) Notify(ctx context.Context, s job.Summary) (string, error) {
	s.Run.Environment = cmp.Or(s.Run.Environment, target.DefaultEnvironment)
	var ended result.Run
	p, err := r.Projects.Get(s.Run.Project)
	if err == nil {
		err = r.Ledger.View(ctx, s.Run.Scope, func(tx *ledger.Tx) (err error) { ended, _, err = ledger.Summaries.Get(tx, s.Run.Key(), ""); return err })
	}
	if err != nil {
		return "", err
	}
	catalog, err := p.OtherCatalog(ctx, s.Run.Revision, s.Run.Environment)
	if err != nil {
		return "", err
	}
	told := notice.Of(ended, func(name target.Name) digest.Digest { return catalog.Coverage[name].Sum() })
	return unsent(r.notify(ctx, s.Run, told, func(news notice.Told) (notice.Notice, bool) { return notice.About(ended, news) })), nil
}

// Announce tells of an approval that a slot has begun to wait for. It returns why it could not, or "".
func (r *Runs) Announce(ctx context.Context, a job.Asking) (string, error) {
	return unsent(r.notify(ctx, a.Run, notice.Told{notice.ApprovalTopic(a.Item.Name): a.Awaited.Digest}, func(news notice.Told) (notice.Notice, bool) {
		return notice.Notice{
			Event: notice.ApprovalAwaited, Scope: a.Run.Scope, Run: a.Run.ID, Revision: a.Run.Revision, Details: r.Scheduler.Link(a.Run.ID, a.ID().Slot(), ""),
			Verdict: result.Pending.Because("%s of %s would make: %s.", a.Run.Operation, a.Item.Name, a.Awaited.Plan).
				Then("%s", gate.AwaitingApproval(a.ID(), a.Run.ID, a.Awaited).Next),
			Targets: []notice.Line{{Target: a.Item.Name, Verdict: result.Pending.Because("It waits because %s. %s", strings.Join(a.Awaited.Because, "; "), a.Awaited.Who())}},
		}, len(news) > 0
	})), nil
}

func unsent(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// notify sends what is news. If sending fails, or the worker dies before it knows, that is news again next time.
func (r *Runs) notify(ctx context.Context, run job.Run, told notice.Told, word func(news notice.Told) (notice.Notice, bool)) error {
	p, err := r.Projects.Get(run.Project)
	if err != nil {
		return err
	}
	_, _ = p.OtherCatalog(ctx, run.Revision, run.Environment) // It fetches a commit that another worker pinned.
	settings, _ := p.Settings(ctx, string(run.Revision))      // Even a faulty file may name a webhook.
	address := r.Webhook
	if ref := settings.Notices.Webhook; ref != nil {
		if address, err = r.Vault.Read(ctx, string(run.Project), string(run.Environment), *ref); err != nil {
			return err
		}
	}
	if address == "" {
		return nil
	}
	var before, news, marks notice.Told
	err = r.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		if before, err = tx.Told(); err != nil {
			return err
		}
		news = told.News(before)
		if _, worthSending := word(news); !worthSending {
			return tx.Tell(news)
		}
		marks = sendingMarks(news)
		return tx.Tell(marks)
	})
	n, worthSending := word(news)
	if err != nil || !worthSending {
		return err
	}
	format := notice.JSON
	if strings.HasPrefix(address, "https://hooks.slack.com/") {
		format = notice.Slack
	}
	if err = endpoint.Post(ctx, strings.TrimSpace(address), n.Body(cmp.Or(settings.Notices.Format, format))); err == nil {
		_ = r.replaceMarks(ctx, run.Scope, marks, news) // At worst it is sent once more.
		return nil
	}
	for topic := range news {
		news[topic] = before[topic]
	}
	return errors.Join(err, r.replaceMarks(ctx, run.Scope, marks, news))
}
