package delivery

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/mask"
	"pinion/internal/process"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/target"
)

// bench is where one activity works on one Target: a private checkout, the secrets fetched for it, and what its
// programs have said. Nothing leaves it unmasked.
type bench struct {
	*Engine
	gate.Case
	target *registry.Target

	workdir
	env    process.Env
	inputs target.Values
	// secrets are all that must be masked, and handed those that Pinion fetched for the Target.
	secrets, handed *mask.Set
	log             *transcript
	// approved is set in a preview that follows an approval.
	approved bool
	warnings []string
}

// atBench waits for the worker's capacity, and gives the work a bench that is cleared afterwards.
func atBench[T any](ctx context.Context, e *Engine, w job.Work, work func(context.Context, *bench) (T, error)) (none T, _ error) {
	ctx, done, err := e.turn(ctx)
	if err != nil {
		return none, err
	}
	defer done()
	c, err := e.recalled(ctx, w)
	if err != nil {
		return none, err
	}
	b := e.newBench(c)
	defer b.close()
	return work(ctx, b)
}

// whileCleared is atBench for the steps that follow an attempt's preview.
func (e *Engine) whileCleared(ctx context.Context, a job.Attempt, step func(context.Context, *bench) (result.Verdict, error)) (result.Verdict, error) {
	return atBench(ctx, e, a.Work, func(ctx context.Context, b *bench) (result.Verdict, error) {
		if v := b.StillCleared(a.Number, a.Holder); v.Stops() {
			return v, nil
		}
		return step(ctx, b)
	})
}

// afterPreview also prepares the bench.
func (e *Engine) afterPreview(ctx context.Context, a job.Attempt, step func(context.Context, *bench) (result.Verdict, error)) (result.Verdict, error) {
	return e.whileCleared(ctx, a, func(ctx context.Context, b *bench) (result.Verdict, error) {
		if err := b.prepareToWrite(ctx); err != nil {
			return b.verdict(ctx, err)
		}
		return step(ctx, b)
	})
}

func (e *Engine) newBench(c gate.Case) *bench {
	b := &bench{Engine: e, Case: c, secrets: &mask.Set{}, handed: &mask.Set{}, log: &transcript{}}
	b.target, _ = c.Catalog.Target(c.Item.Name)
	b.secrets.Add(slices.Concat(e.Env.Secrets(), e.Projects[c.Run.Project].repo.Secrets())...)
	return b
}

// prepare checks out the pinned commit, fetches the Target's secrets, and runs its before commands.
func (b *bench) prepare(ctx context.Context) error {
	if err := b.checkOut(ctx); err != nil {
		return err
	}
	if err := b.fetchSecrets(ctx); err != nil {
		return err
	}
	return b.runBefore(ctx)
}

// prepareToWrite is prepare with the inputs, all of which must be known.
func (b *bench) prepareToWrite(ctx context.Context) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	_, err := b.resolveInputs(ctx, nil)
	return err
}

// keepLog takes what has been said so far, and returns the function that stores it under a step's name.
func (b *bench) keepLog(step result.StepName) func(*ledger.Tx) error {
	text := b.secrets.String(b.log.take())
	return func(tx *ledger.Tx) error {
		if text == "" {
			return nil
		}
		logs, _, err := ledger.Logs.Get(tx, b.Run.ID, b.Item.Name)
		logs = slices.DeleteFunc(logs, func(l job.Log) bool { return l.Step == step })
		return errors.Join(err, ledger.Logs.Put(tx, b.Run.ID, b.Item.Name, append(logs, job.Log{Step: step, Text: text})))
	}
}
