package pulls

import (
	"context"
	"errors"
	"strings"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/result"
)

// updateComment edits the comment if the report has news. The first comment waits for some, since only it notifies anyone.
func (p pullLook) updateComment(ctx context.Context, report forge.Report) error {
	n, ours := &p.notes.now, forge.Ours(p.comments)
	report.Notes, p.seen.Stands = n.Answers, string(report.Operation)+" of "+report.Revision.Short()+": "+report.Status().Summary
	gist := report.Gist()
	// A forge may tidy a text, so one that is found changed is written again only once.
	changed := gist == n.Gist && digest.Of(strings.TrimSpace(ours.Body)) != n.Said && !n.Restored
	if gist == n.Gist && !changed || ours.ID == 0 && report.Outcome == result.Running && len(report.Notes) == 0 {
		return nil
	}
	body := p.Comment(report)
	if err := p.forge.Say(ctx, p.pull.Number, ours.ID, body); err != nil {
		return err
	}
	if err := p.markShown(ctx, report); err != nil {
		return err
	}
	n.Gist, n.Said, n.Restored = gist, digest.Of(strings.TrimSpace(body)), changed
	return nil
}

// markShown makes reviews of the Plans whose results the comment now has.
func (p pullLook) markShown(ctx context.Context, report forge.Report) (err error) {
	for _, s := range report.Sections {
		if report.Operation == result.Plan && s.Outcome.Final() {
			err = errors.Join(err, p.Reader.Ledger.Update(ctx, s.Scope, func(tx *ledger.Tx) error { return tx.MarkShown(s.RunKey, s.Targets) }))
		}
	}
	return err
}
