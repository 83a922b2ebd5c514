package delivery

import (
	"context"

	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/release"
	"pinion/internal/result"
	"pinion/internal/verify"
)

// Verify has each service checked by its adapter, and then runs the Target's own checks, until one fails.
func (e *Engine) Verify(ctx context.Context, a job.Attempt) (result.Verdict, error) {
	return e.afterPreview(ctx, a, func(ctx context.Context, b *bench) (result.Verdict, error) {
		v, err := b.verdict(ctx, b.verify(ctx))
		if err != nil {
			return v, err
		}
		return v, e.Ledger.Update(ctx, b.Run.Scope, b.keepLog(result.Verify))
	})
}

func (b *bench) verify(ctx context.Context) error {
	known, err := b.known(ctx)
	if err != nil {
		return err
	}
	for _, u := range b.target.Units {
		if u, _, err = fill(u, known, false); err == nil {
			err = b.withService(u, func(service release.Service) error { return service.Verify(ctx) })
		}
		if err != nil {
			return err
		}
	}
	place := verify.Place{Dir: b.checkout(), Env: b.env, Log: b.log}
	for _, declared := range b.target.Verify {
		check, err := declared.Fill(known)
		if err == nil {
			err = place.Run(ctx, check)
		}
		if err != nil {
			return refuse(result.Failed.Because("The check %s failed: %s.", verify.Describe(check), err).
				Then("Nothing is rolled back. Mend the service or revert the commit, and run again. For the log: %s", gate.Show(b.ID())))
		}
	}
	return nil
}
