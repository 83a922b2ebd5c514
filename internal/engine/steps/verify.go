package steps

import (
	"context"

	"pinion/internal/engine/workdir"
	"pinion/internal/rules/job"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Verify has each service checked by its adapter, and then runs the Target's own checks, until one fails.
func (r *Runner) Verify(ctx context.Context, at job.Attempt) (result.Verdict, error) {
	status, err := r.whileCleared(ctx, at, func(ctx context.Context, w *workdir.Workdir) (job.StepStatus, error) {
		v, err := w.Verdict(ctx, verify(ctx, w))
		if v.Outcome == result.Blocked {
			v.Outcome = result.Failed // What would have blocked a preview comes too late here.
		}
		if err == nil {
			v, err = r.Attempts.RecordChecks(context.WithoutCancel(ctx), at, v, w.Notes())
		}
		return job.EndedWith(v), err
	})
	return status.Verdict, err
}

func verify(ctx context.Context, w *workdir.Workdir) error {
	if err := w.PrepareToWrite(ctx); err != nil {
		return err
	}
	known, err := w.Known(ctx)
	if err != nil {
		return err
	}
	return runChecks(ctx, w, known)
}

func runChecks(ctx context.Context, w *workdir.Workdir, known target.Known) (err error) {
	for _, u := range w.Target.Units {
		if u, _, err = fill(u, known, false); err == nil {
			err = withService(w, u, func(service release.Service) error { return service.Verify(ctx) })
		}
		if err != nil {
			return err
		}
	}
	place := Checker{Dir: w.Checkout(), Env: w.Env, Log: w.Log}
	for _, declared := range w.Target.Verify {
		check, err := declared.Fill(known)
		if err == nil {
			err = place.Run(ctx, check)
		}
		if err != nil {
			return result.Failed.Because("The check %s failed: %s.", describe(check), err).
				ThenRun(result.Show(w.ID()), "Nothing is rolled back. Fix the service or revert the commit, and run again to repeat the check. For the log:").Err()
		}
	}
	return nil
}
