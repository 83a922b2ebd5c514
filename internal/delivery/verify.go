package delivery

import (
	"context"

	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/result"
	"pinion/internal/verify"
)

// Verify runs the Target's checks, in order, until one fails.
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
	outputs, err := b.outputs(ctx)
	if err != nil {
		return err
	}
	place := verify.Place{Dir: b.checkout(), Env: b.env, Log: b.log}
	for _, declared := range b.target.Verify {
		check, err := declared.Fill(outputs)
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
