package delivery

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/grant"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
)

// Report closes the attempt, and returns its result in brief. The ledger has the last word: an attempt that has
// already ended keeps its outcome, and one whose step is still under a lease comes back Running.
func (e *Engine) Report(ctx context.Context, ending job.Ending) (result.Target, error) {
	c, err := e.caseOf(ctx, ending.Work)
	if err != nil {
		return result.Target{}, err
	}
	var full result.Target
	err = e.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) (err error) {
		full, err = e.report(tx, c, ending)
		return err
	})
	if err == nil && full.Outcome.Final() {
		e.Log.Info("An attempt ended", "run", c.Run.ID, "target", c.ID().String(), "attempt", ending.Number, "outcome", full.Outcome, "uncertain", full.Uncertain)
	}
	return full.Brief(), err
}

func (e *Engine) report(tx *ledger.Tx, c gate.Case, ending job.Ending) (result.Target, error) {
	name, seen := c.Item.Name, ending.Result
	records, err := tx.Records(name)
	if err != nil {
		return seen, err
	}
	r := records[name]
	full, err := draftOf(tx, ending.Attempt)
	switch open := r.IsOpen(ending.Number, ending.Holder); {
	case err != nil, !open && full.Outcome.Final():
		return full, err
	case !open:
		closed, err := tx.Archived(name, ending.Number, ending.Holder)
		if seen.Verdict = gate.Over(ending.Number); closed != nil {
			seen.Verdict = closed.Verdict
		}
		return e.complete(full, seen, ending.Attempt, r), err
	case r.Open.Running() != nil:
		return c.Result(result.Verdict{Outcome: result.Running}), nil
	}
	if r.Open.Cleared != nil {
		e.plans.discard(r.Open.Cleared.Plan)
	}
	t, _ := c.Catalog.Target(name)
	seen.Verdict = c.Conclude(r, seen.Verdict, change.Plan{Changes: full.Changes, Outputs: full.OutputChanges})
	closed := r.Close(seen.Verdict, t.Facts, tx.Now)
	if seen.Outcome == result.Succeeded && c.Run.Operation == result.Apply {
		err = closeGrants(tx, c)
	}
	full = e.complete(full, seen, ending.Attempt, r)
	return full, errors.Join(err, tx.Put(name, r), tx.Archive(name, closed), ledger.Results.Put(tx, c.Run.ID, name, full))
}

// closeGrants ends the Target's grants in the pinned commit, used or not, and keeps their changes from being
// pointed at another Target later.
func closeGrants(tx *ledger.Tx, c gate.Case) error {
	held := c.Catalog.Coverage[c.Item.Name].Grants
	err := tx.Enter(c.Item.Name, grant.Close(held))
	for i, g := range held {
		if i == 0 || held[i-1].Change != g.Change {
			err = errors.Join(err, tx.CloseChange(g.Change, c.Catalog.Sharing(g.Change)))
		}
	}
	return err
}

// complete joins what the steps have stored with what the slot saw.
func (e *Engine) complete(full, seen result.Target, a job.Attempt, r record.Record) result.Target {
	full.Verdict, full.Steps, full.Approval, full.BlockedBy = seen.Verdict, seen.Steps, seen.Approval, seen.BlockedBy
	full.Warnings = append(full.Warnings, seen.Warnings...)
	full.Details = e.Scheduler.Link(a.Run.ID, a.ID().Slot(), string(a.Holder))
	return withDoubt(full, r)
}

// withDoubt adds an uncertain step, of this attempt or an earlier one, to a result that it explains.
func withDoubt(full result.Target, r record.Record) result.Target {
	u := r.Uncertain
	if u == nil || full.Outcome.Good() || full.Outcome == result.Superseded {
		return full.Filled()
	}
	full.Uncertain, full.InFlight = true, u.InFlight
	if u.Attempt == full.Attempt {
		inFlight := slices.Sorted(slices.Values(u.InFlight))
		for i, c := range full.Changes {
			if _, unknown := slices.BinarySearch(inFlight, c.Address); unknown {
				full.Changes[i].Status = change.Unknown
			} else if c.Status == "" && u.Step == result.ApplyPlan {
				full.Changes[i].Status = change.Done
			}
		}
	}
	return full.Filled()
}

// draftOf reads the attempt's result as far as it has grown.
func draftOf(tx *ledger.Tx, a job.Attempt) (result.Target, error) {
	draft, found, err := ledger.Results.Get(tx, a.Run.ID, a.Item.Name)
	if !found || draft.Attempt != a.Number {
		draft = a.Result(result.Verdict{Outcome: result.Running})
		draft.Attempt = a.Number
	}
	return draft, err
}

// amend changes the attempt's growing result.
func amend(tx *ledger.Tx, a job.Attempt, change func(*result.Target)) error {
	draft, err := draftOf(tx, a)
	if err != nil {
		return err
	}
	change(&draft)
	return ledger.Results.Put(tx, a.Run.ID, a.Item.Name, draft)
}

// Salvage gives a result to a Target whose workflow ended without one. It is never green unless the attempt
// itself was recorded so.
func (e *Engine) Salvage(ctx context.Context, loss job.Loss) (result.Target, error) {
	var full result.Target
	err := e.Ledger.View(ctx, loss.Run.Scope, func(tx *ledger.Tx) error {
		records, err := tx.Records(loss.Item.Name)
		if err != nil {
			return err
		}
		r := records[loss.Item.Name]
		stored, found, err := ledger.Results.Get(tx, loss.Run.ID, loss.Item.Name)
		if full = loss.Result(result.Verdict{}); found {
			full = stored
		}
		open := r.Open != nil && r.Open.Run == loss.Run.ID
		if !open && full.Outcome.Final() {
			return err
		}
		full.Verdict = result.Failed.Because("Its workflow ended without a result: %s.", loss.Cause).Then("Run %s again.", loss.Run.Operation)
		if open && r.Open.Running() != nil {
			full.Reason += " A write that it began is still running, and its end is not known."
			full.Uncertain, full.InFlight = true, r.Open.Running().InFlight
		}
		full.Details = e.Scheduler.Link(loss.Run.ID, loss.ID().Slot(), "")
		full = withDoubt(full, r)
		return err
	})
	return full.Brief(), err
}
