package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/release"
	"pinion/internal/result"
)

// Release carries out one release or removal that the attempt's preview cleared, as a step.
func (e *Engine) Release(ctx context.Context, w job.Write) (result.Verdict, error) {
	if v, err := e.Observe(ctx, w); v.Stops() || err != nil {
		return v, err
	}
	return e.atRelease(ctx, w, func(ctx context.Context, b *bench, step record.Release, now release.Preview) (result.Verdict, error) {
		for _, op := range now.Destructive {
			if !slices.Contains(step.Operations, op) {
				return result.Blocked.Because("%s was not in the preview: the service has changed since.", op).Then("Run again."), nil
			}
		}
		return e.startOrObserve(ctx, w, b.Case, change.Plan{Changes: now.Changes, Destructive: now.Destructive},
			func(ctx context.Context, _ func([]change.Address)) ending { return b.release(ctx, w, step, now) })
	})
}

// atRelease looks at a step's service again, now that the steps before it have given their outputs. The step that
// do gets has its holes filled.
func (e *Engine) atRelease(ctx context.Context, w job.Write,
	do func(context.Context, *bench, record.Release, release.Preview) (result.Verdict, error),
) (result.Verdict, error) {
	return e.afterPreview(ctx, w.Attempt, func(ctx context.Context, b *bench) (result.Verdict, error) {
		cleared := b.Records[w.Item.Name].Open.Cleared.Release(w.Step)
		if cleared == nil {
			return gate.Over(w.Number), nil
		}
		step := *cleared
		now, err := b.lookAgain(ctx, &step)
		if err != nil {
			return b.verdict(ctx, err)
		}
		return do(ctx, b, step, now)
	})
}

func (b *bench) lookAgain(ctx context.Context, step *record.Release) (now release.Preview, err error) {
	if step.Removes {
		identity := ""
		if step.Identity != "" {
			identity, err = b.identify(ctx, step.Unit)
		}
		if now.Exists = identity != ""; now.Exists && identity != step.Identity {
			return now, refuse(result.Blocked.Because("%s is no longer the object that was previewed.", step.Unit.Address()).Then("Run again."))
		}
		now.Destructive = step.Operations
		now.Changes = []change.Change{{Address: step.Unit.Address(), Verbs: []change.Verb{change.Destroy}}}
		return now, err
	}
	known, err := b.known(ctx)
	if err != nil {
		return now, err
	}
	if step.Unit, _, err = fill(step.Unit, known, false); err != nil {
		return now, err
	}
	err = b.withService(step.Unit, func(service release.Service) (err error) { now, err = service.Preview(ctx); return err })
	return now, err
}

func (b *bench) release(ctx context.Context, w job.Write, step record.Release, now release.Preview) (end ending) {
	written, err := release.Written{Facts: now.Facts}, error(nil)
	switch u := step.Unit; {
	case step.Removes && now.Exists:
		err = b.withRemovable(u, func(service release.Removable) error { return service.Remove(ctx, step.Identity) })
		written.Summary = fmt.Sprintf("%s is destroyed", u.Address())
	case !step.Removes && len(now.Changes) > 0:
		err = b.withService(u, func(service release.Service) (err error) { written, err = service.Write(ctx, now); return err })
	}
	written.Summary = b.secrets.String(written.Summary)
	end = b.endingOf(ctx, err, written.Summary)
	if err != nil && end.doubt == "" && written.Summary != "" && !step.Removes {
		end.verdict.Reason += " Of this step, " + written.Summary + "."
	}
	log := b.keepLog(w.Step)
	end.store = func(tx *ledger.Tx, r *record.Record) error {
		return errors.Join(log(tx), storeRelease(tx, w, r, step, now, written, end))
	}
	return end
}

// endingOf says how a write to a hosted service ended, by its adapter's error. The summary is that of a success.
func (b *bench) endingOf(ctx context.Context, err error, summary string) ending {
	switch {
	case err == nil:
		return ending{verdict: record.Done(summary)}
	case errors.Is(err, release.ErrUnknown):
		return ending{doubt: problem.Clip(b.secrets.String(err.Error()), maxReason)}
	}
	// An interruption is reported like any other failure: the adapter has said what stands.
	failed, _ := b.verdict(context.WithoutCancel(ctx), err)
	return ending{verdict: failed}
}

// storeRelease records a step's facts, and how far each of its changes got.
func storeRelease(tx *ledger.Tx, w job.Write, r *record.Record, step record.Release, now release.Preview, written release.Written, end ending) error {
	succeeded := end.verdict.Outcome == result.Succeeded
	if succeeded && step.Removes {
		r.Disown(step.Unit)
	}
	r.Open.Cleared.Facts = merged(r.Open.Cleared.Facts, factsOf(step.Unit, now.Facts), factsOf(step.Unit, written.Facts))
	return amend(tx, w.Attempt, func(t *result.Target) {
		for i, c := range t.Changes {
			switch {
			case !slices.Contains(step.Addresses, c.Address) || c.Destructive() != step.Removes:
			case succeeded || slices.Contains(written.Done, c.Address):
				t.Changes[i].Status = change.Done
			case end.doubt != "":
				t.Changes[i].Status = change.Unknown
			default:
				t.Changes[i].Status = change.Unfinished
			}
		}
	})
}

// findRelease ends the doubt about a release or removal that its service shows to be done.
func (e *Engine) findRelease(ctx context.Context, w job.Write) (result.Verdict, error) {
	return e.atRelease(ctx, w, func(ctx context.Context, _ *bench, step record.Release, now release.Preview) (result.Verdict, error) {
		if step.Removes && now.Exists || !step.Removes && len(now.Changes) > 0 {
			return result.Verdict{}, nil
		}
		return e.resolve(ctx, w, fmt.Sprintf("%s is as declared", step.Unit.Address()), func(tx *ledger.Tx, r *record.Record) error {
			return storeRelease(tx, w, r, step, now, release.Written{}, ending{verdict: record.Done("")})
		})
	})
}
