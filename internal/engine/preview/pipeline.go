// Package preview finds out what a Target's writes would be. Plan, Apply and Drift share its one pipeline, and differ
// in what they make of the findings.
package preview

import (
	"cmp"
	"context"
	"errors"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/steps"
	"pinion/internal/engine/workdir"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// Previewer is safe for concurrent use.
type Previewer struct {
	Steps    *steps.Runner
	Attempts *attempt.Attempts
	// Ledger takes the results and logs of Plan and Drift.
	Ledger *ledger.Ledger
	// Link says where to read more of a run.
	Link func(result.RunID) string
}

// outcome is how far the pipeline came.
type outcome struct {
	*steps.Preview
	// stage is the last one that was begun, and verdict is what stopped it, if anything did.
	stage   result.StepName
	verdict result.Verdict
	// unknown are the inputs that are not known yet. With any, nothing was planned.
	unknown []string
}

// pipeline prepares the inputs, previews every kind of write, and asks the policies. An error is an interruption.
func (p *Previewer) pipeline(ctx context.Context, w *workdir.Workdir, planned gate.Forecasts) (o outcome, err error) {
	o = outcome{Preview: &steps.Preview{}, stage: result.PrepareInputs}
	if o.unknown, err = p.prepareInputs(ctx, w, planned); err == nil && len(o.unknown) == 0 {
		o.stage = result.CreatePlan
		ask, faults, unread := policies(ctx, w)
		if o.Preview, err = p.Steps.Preview(ctx, w, ask != nil); err == nil && !w.Unlocks() {
			o.Policy, err = judge(ctx, w, o.Preview, ask, faults), cmp.Or(unread, ctx.Err())
		}
		o.Unmasked = nil // A saved plan may wait for some time.
	}
	o.verdict, err = w.Verdict(ctx, err)
	if rescue := w.Record().Rescued; rescue != nil && o.verdict.Stops() {
		o.verdict.Reason += " " + gate.Kept(*rescue)
	}
	return o, err
}

// prepareInputs also checks where the state lies, since that must be settled before any plan.
func (p *Previewer) prepareInputs(ctx context.Context, w *workdir.Workdir, planned gate.Forecasts) (unknown []string, err error) {
	owner := w.Item.Name
	if w.Run.Operation == result.Plan && w.Item.Renames != "" {
		owner = w.Item.Renames
	}
	if w.Forced, err = p.Attempts.Forced(ctx, w.Case, owner); err == nil && !w.Run.Operation.OnlyReads() {
		err = w.CheckRoom()
	}
	if err == nil {
		err = w.Prepare(ctx)
	}
	if t := w.Target; err == nil && t.Mode.RunsOpenTofu() {
		if t.InDataDir() {
			err = w.CheckDataDir().Err()
		}
		if err == nil && t.Unseen {
			err = p.Attempts.ClaimLocation(ctx, w.Case, t.State.Location)
		}
	}
	if err != nil {
		return nil, err
	}
	return w.ResolveInputs(ctx, planned)
}

// enter begins the work of a Plan or a Drift. What decides its credentials, its policies and its confinement comes
// from the ledger, and not from the activity's input.
func (p *Previewer) enter(ctx context.Context, work job.Work, op result.Operation) (_ context.Context, _ *workdir.Workdir, leave func(), err error) {
	if work.Run, err = p.Attempts.Pinned(ctx, work.Run, op); err != nil {
		return nil, nil, nil, err
	}
	return p.Steps.Enter(ctx, work)
}

// begin is the result of a Plan or a Drift of one Target, before it has a verdict.
func (p *Previewer) begin(w *workdir.Workdir) result.Target {
	t := w.Result(result.Verdict{})
	t.Details = p.Link(w.Run.ID)
	return t
}

// store keeps that result in full, with its plan and its log.
func store(tx *ledger.Tx, w *workdir.Workdir, t result.Target, plan job.PlanJSON, step result.StepName, notes record.Notes) (err error) {
	if plan != nil {
		err = ledger.Plans.Put(tx, w.Run.Key(), t.Target, plan)
	}
	return errors.Join(err, tx.KeepLog(w.Run.Key(), t.Target, step, notes.Log), ledger.Results.Put(tx, w.Run.Key(), t.Target, t))
}
