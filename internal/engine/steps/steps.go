// Package steps knows each kind of write: how it is previewed, and how it is made. Only attempt starts one.
package steps

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"pinion/internal/adapter/tofu"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/workdir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// kind is one kind of write.
type kind interface {
	// preview adds what the Target would write of this kind. It changes nothing.
	preview(ctx context.Context, w *workdir.Workdir, p *Preview) error
	// ready looks again at what a cleared step is about, and returns its write.
	ready(ctx context.Context, w *workdir.Workdir, step job.Step) (attempt.Write, error)
}

// confirmer is a kind whose service can say that a step which was lost from sight is done.
type confirmer interface {
	// confirm returns nil if the service does not show that.
	confirm(ctx context.Context, w *workdir.Workdir, step job.Step) (*record.Evidence, error)
}

// Meter takes measurements.
type Meter interface {
	Wait(provider string, state inventory.ExternalState, took time.Duration)
}

// Runner is safe for concurrent use.
type Runner struct {
	Attempts *attempt.Attempts
	Worker   *workdir.Worker
	Limiter  *process.Limiter
	Meter    Meter
	// Reserve counts a saved plan against the work that the worker asks for.
	Reserve func() (release func())

	saved sync.Map
}

func (r *Runner) kind(k record.Kind) kind {
	return map[record.Kind]kind{
		record.MoveKind: move{}, record.InfrastructureKind: infrastructure{}, record.PlaybookKind: playbooks{},
		record.RequestKind: requests{r}, record.ServiceKind: services{}, record.UnlockKind: unlock{},
	}[k]
}

// Preview is what every kind of write would do.
type Preview struct {
	gate.Findings
	// Forecasts are the root's outputs, for its consumers.
	Forecasts map[string]change.Forecast

	// ForPolicies asks for Unmasked, the tool's JSON of the plan, even if that is empty. It is nil if no plan was made.
	ForPolicies bool
	Unmasked    []byte

	// root holds the saved plan. It is nil if none was made.
	root *tofu.Root
	// outputs are the Target's own as they will be, with nil for those that only a write will tell.
	outputs target.Values
}

// Preview asks each kind in turn. Beside an error, it returns what had been found.
func (r *Runner) Preview(ctx context.Context, w *workdir.Workdir, forPolicies bool) (*Preview, error) {
	p := &Preview{ForPolicies: forPolicies, Findings: gate.Findings{Facts: target.Values{}}, Forecasts: map[string]change.Forecast{}}
	for _, k := range record.Kinds() {
		if w.Unlocks() != (k == record.UnlockKind) {
			continue
		} else if err := r.kind(k).preview(ctx, w, p); err != nil {
			return p, err
		}
	}
	return p, nil
}

// Enter waits for the worker's capacity, and opens a Workdir, which the caller closes. The context that it returns
// ends what only reads, should that hang.
func (r *Runner) Enter(ctx context.Context, work job.Work) (_ context.Context, _ *workdir.Workdir, leave func(), _ error) {
	ctx, release, err := r.Limiter.Enter(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	c, err := r.Attempts.Recall(ctx, work)
	if err != nil {
		release()
		return nil, nil, nil, err
	}
	limit := max(c.Target().Timeout.Limit(), registry.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		result.Failed.For(result.TimedOut, "It did not end within %s.", limit).ThenRun(result.Show(c.ID()), "The end of the log shows what it was waiting for. Fix that, and run again. For the log:").Err())
	return ctx, r.Worker.Open(c), func() { cancel(); release() }, nil
}

// whileCleared does the work that follows an attempt's preview, unless the attempt may no longer do it.
func (r *Runner) whileCleared(ctx context.Context, at job.Attempt, work func(context.Context, *workdir.Workdir) (job.StepStatus, error)) (job.StepStatus, error) {
	ctx, w, leave, err := r.Enter(ctx, at.Work)
	if err != nil {
		return job.StepStatus{}, err
	}
	defer leave()
	defer w.Close()
	if v := w.StillCleared(at); v.Stops() {
		return job.EndedWith(v), nil
	}
	ctx, unwatch := r.Attempts.Watch(ctx, at)
	defer unwatch()
	return work(ctx, w)
}

func failed(ctx context.Context, w *workdir.Workdir, err error) (job.StepStatus, error) {
	v, err := w.Verdict(ctx, err)
	return job.EndedWith(v), err
}

// Take has a cleared step's write made or, if someone else has begun it, reports how it stands.
func (r *Runner) Take(ctx context.Context, step job.Step) (job.StepStatus, error) {
	if step.Saved.ID != "" {
		return r.applySaved(ctx, step)
	}
	if status, err := r.Attempts.Observe(ctx, step); status.Stage != job.NotBegun || err != nil {
		return status, err
	}
	return r.whileCleared(ctx, step.Attempt, func(ctx context.Context, w *workdir.Workdir) (job.StepStatus, error) {
		if !w.Record().Open.Due(step.Write) {
			return r.Attempts.Observe(ctx, step)
		}
		forced, err := r.Attempts.Forced(ctx, w.Case, w.Item.Name)
		if w.Forced = forced; err != nil {
			return job.StepStatus{}, err
		}
		if err := w.PrepareToWrite(ctx); err != nil {
			return failed(ctx, w, err)
		}
		write, err := r.kind(step.Write.Kind).ready(ctx, w, step)
		if err != nil {
			return failed(ctx, w, err)
		}
		if write.Report == nil {
			live := w.NewLive()
			w.Log.Also(live)
			write.Report = live.Report
		}
		return r.Attempts.Run(ctx, step, w.Case, write)
	})
}

// Confirm ends the doubt about an uncertain step, if its service shows that it is done. Whatever keeps the service
// from answering leaves the step uncertain. It then reports how the step stands.
func (r *Runner) Confirm(ctx context.Context, step job.Step) (job.StepStatus, error) {
	_, err := r.whileCleared(ctx, step.Attempt, func(ctx context.Context, w *workdir.Workdir) (none job.StepStatus, _ error) {
		k, can := r.kind(step.Write.Kind).(confirmer)
		if !can || !slices.Contains(w.Record().Open.Cleared.Writes, step.Write) || w.PrepareToWrite(ctx) != nil {
			return none, nil
		}
		if evidence, _ := k.confirm(ctx, w, step); evidence != nil {
			return none, r.Attempts.Resolve(ctx, step, *evidence)
		}
		return none, nil
	})
	if err != nil {
		return job.StepStatus{}, err
	}
	return r.Attempts.Observe(ctx, step)
}

// evidenceOf says how a write to a hosted service ended, by its adapter's error. The summary is that of a success.
func evidenceOf(ctx context.Context, w *workdir.Workdir, err error, summary string) record.Evidence {
	e := record.Evidence{Verdict: record.Done(summary), Notes: w.Notes()}
	if errors.Is(err, release.ErrUnknown) {
		e.Verdict, e.Doubt = result.Verdict{}, w.Clip(err.Error())
	} else if err != nil {
		// An interruption is reported like any other failure: the adapter has said what stands.
		e.Verdict, _ = w.Verdict(context.WithoutCancel(ctx), err)
	}
	return e
}
