package attempt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// keptRuns is how many runs of an environment keep their results and logs.
const keptRuns = 200

// StartRun enters a run, and returns when it counts as having started, with the records as they then were. An Apply
// also takes out of the inventory the Targets that have left main's head and own nothing.
func (a *Attempts) StartRun(ctx context.Context, run job.Run, work digest.Digest, by result.Person, retried bool, head *selection.Catalog) (started time.Time, records record.Records, err error) {
	err = a.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		if started, err = tx.Start(ledger.Run{RunKey: run.Key(), Work: work, Started: tx.Now}, retried); err != nil {
			return err
		}
		origin := job.Origin{Operation: run.Operation, Main: run.Main, Branch: run.Branch, Queued: run.Queued, By: by}
		if err := ledger.Origins.Put(tx, run.Key(), target.Name(run.Revision), origin); err != nil {
			return err
		}
		if records, err = tx.Records(); err != nil || run.Operation != result.Apply || head == nil {
			return err
		}
		err = tighten(tx, head)
		for name, r := range records {
			if !head.Places(name) && len(r.Resources) > 0 && r.Open == nil && !r.Holds() {
				r.Resources, r.Applied, r.Facts = nil, nil, nil
				err = errors.Join(err, tx.Put(name, r))
			}
		}
		return err
	})
	return started, records, err
}

const startAnOperation = "Start one of the workflows Plan, Apply, Drift, Deploy, Destroy and Unlock: the other workflow types are internal."

func originOf(tx *ledger.Tx, run job.Run) (job.Origin, error) {
	origin, _, err := ledger.Origins.Get(tx, run.Key(), target.Name(run.Revision))
	if err == nil && (origin.Operation != run.Operation || run.Operation == "") {
		err = result.Failed.For(result.NotPinned, "No worker has pinned this commit for this run, so nothing was done.").Then(startAnOperation).Err()
	}
	return origin, err
}

// KeepSelection records on which Targets a run may open an attempt, and on what terms.
func (a *Attempts) KeepSelection(ctx context.Context, run job.Run, items []job.Item) error {
	if run.Operation.OnlyReads() || len(items) == 0 {
		return nil
	}
	return a.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		for i := 0; i < len(items) && err == nil; i++ {
			err = ledger.Selected.Put(tx, run.Key(), selectedAs(job.Work{Run: run, Item: items[i]}), true)
		}
		return err
	})
}

func selectedAs(w job.Work) target.Name {
	return target.Name(fmt.Sprintf("%s %s %s", w.Item.Name, w.Run.Revision, w.Terms()))
}

func selected(tx *ledger.Tx, w job.Work) error {
	_, found, err := ledger.Selected.Get(tx, w.Run.Key(), selectedAs(w))
	if !found && err == nil {
		err = result.Failed.For(result.NotPinned, "No worker has selected this work for this run, so nothing was done.").Then(startAnOperation).Err()
	}
	return err
}

// Pinned refuses a run that no worker has pinned for this operation, and returns it as it was pinned.
func (a *Attempts) Pinned(ctx context.Context, run job.Run, op result.Operation) (job.Run, error) {
	run.Operation = op
	err := a.Ledger.View(ctx, run.Scope, func(tx *ledger.Tx) error {
		origin, err := originOf(tx, run)
		run.Main, run.Branch, run.Queued = origin.Main, origin.Branch, origin.Queued
		return err
	})
	return run, err
}

// EndRun stores a run's result, and returns how long it took.
func (a *Attempts) EndRun(ctx context.Context, c job.Conclusion) (took time.Duration, err error) {
	key := c.Run.Key()
	err = a.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) (err error) {
		if c.Run.Started.IsZero() {
			_, err = tx.Start(ledger.Run{RunKey: key, Started: tx.Now}, false)
		} else if took = tx.Now.Sub(c.Run.Started); c.Run.Operation == result.Apply && !c.Refused {
			err = errors.Join(noteUnattempted(tx, c), noteApplied(tx, c))
		}
		return errors.Join(err, ledger.Summaries.Put(tx, key, "", c.Result), tx.End(key), tx.Prune(keptRuns))
	})
	return took, err
}

// noteUnattempted makes a lasting fact of an Apply's word on the Targets for which it opened no attempt.
func noteUnattempted(tx *ledger.Tx, c job.Conclusion) error {
	said := map[target.Name]result.Verdict{}
	if len(c.Named) == 0 {
		noted, err := tx.Unattempted()
		if err != nil {
			return err
		}
		for _, name := range noted {
			said[name] = result.Verdict{}
		}
	}
	for _, t := range c.Result.Targets {
		if delete(said, t.Target); t.Attempt == 0 {
			said[t.Target] = t.Verdict
		}
	}
	records, err := tx.Only(slices.Collect(maps.Keys(said)))
	for name, v := range said {
		if r := records[name]; err == nil && r.NoteApply(record.Unattempted{RunKey: c.Run.Key(), Revision: c.Run.Revision, Verdict: v, At: c.Run.Started}) {
			err = tx.Put(name, r)
		}
	}
	return err
}

// Successor finds an open run of the same work that is not known to be gone, or else enters this one. Entering comes
// before starting, so that runs which are Superseded together share it.
func (a *Attempts) Successor(ctx context.Context, scope target.Scope, next ledger.Run, gone map[result.RunID]bool) (ledger.Run, error) {
	err := a.Ledger.Update(ctx, scope, func(tx *ledger.Tx) error {
		open, err := tx.OpenRuns(next.Work)
		if i := slices.IndexFunc(open, func(run ledger.Run) bool { return !gone[run.Run] }); i >= 0 {
			next = open[i]
		} else if err == nil {
			_, err = tx.Start(next, false)
		}
		return err
	})
	return next, err
}
