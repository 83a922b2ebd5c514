package delivery

import (
	"cmp"
	"context"

	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
)

// AskService ends the doubt about an uncertain step, if its service shows that it is done. Whatever keeps the
// service from answering leaves the step uncertain. Any other step is reported as it stands.
func (e *Engine) AskService(ctx context.Context, w job.Write) (result.Verdict, error) {
	c, err := e.recalled(ctx, w.Work)
	if err != nil {
		return result.Verdict{}, err
	}
	if u := c.Records[w.Item.Name].Uncertain; u != nil && u.Attempt == w.Number && u.Step == w.Step {
		find := e.findRelease
		if w.Resource != "" {
			find = e.findRequest
		}
		_, err = find(ctx, w)
	}
	v, unobserved := e.Observe(ctx, w)
	return v, cmp.Or(err, unobserved)
}

// resolve records that an uncertain step is done after all, with what it would have stored.
func (e *Engine) resolve(ctx context.Context, w job.Write, summary string, store func(*ledger.Tx, *record.Record) error) (result.Verdict, error) {
	return e.whileOpen(ctx, w.Attempt, func(tx *ledger.Tx, r *record.Record) error {
		doubted := record.Find(r.Open.Steps, w.Step)
		if doubted == nil || !doubted.Uncertain {
			return nil
		}
		r.Resolve(doubted, summary)
		return store(tx, r)
	})
}
