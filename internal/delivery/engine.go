// Package delivery carries out each step of a run, by putting the rules' questions to the adapters.
//
// What a user must hear comes back as a verdict. An error means that the step could not be tried, and may be
// tried again: every call is safe to repeat. Neither holds a secret.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"pinion/internal/datadir"
	"pinion/internal/inventory"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/process"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/tofu"
	"pinion/internal/vault"
)

// Scheduler is what the engine asks of the workflow system.
type Scheduler interface {
	// Running reports whether a workflow with this ID is open.
	Running(ctx context.Context, workflowID string) (bool, error)
	// StartApply does nothing if a workflow has ever had this ID.
	StartApply(ctx context.Context, id result.RunID, request job.Request) error
	// Workers counts those that listen on a queue.
	Workers(ctx context.Context, queue job.Queue) int
	// Link says where to read more of a run, or of one Target in it.
	Link(run result.RunID, workflowID, execution string) string
}

// Meter takes measurements.
type Meter interface {
	Run(op result.Operation, scope target.Scope, outcome result.Outcome, took time.Duration)
	Wait(provider string, state inventory.ExternalState, took time.Duration)
}

// Config is one worker's equipment.
type Config struct {
	Projects  map[target.Project]*Project
	Ledger    *ledger.Ledger
	Vault     *vault.Client
	Scheduler Scheduler
	Meter     Meter
	// Log may be nil.
	Log *slog.Logger

	Dir  datadir.Dir
	Desk *datadir.Desk
	// KeepsState allows state in Dir, which is then known to last.
	KeepsState bool
	// MinFree is the disk space, in bytes, without which nothing is written.
	MinFree uint64

	// Env is what every program gets.
	Env process.Env
	// Setting reads the worker's own environment, for the adapters' endpoints.
	Setting func(name string) string
	// Capacity is the number of Targets that run programs at once.
	Capacity int
	// HoldSeat counts a saved plan against the work that the worker asks for. It may be nil.
	HoldSeat func() (release func())
	Limits   job.Limits
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	cache *tofu.Cache
	plans savedPlans

	turns                 chan struct{}
	draining, interrupted context.Context
	// Drain lets what is running finish, and starts nothing more. Interrupt also asks what is running to stop.
	Drain, Interrupt func()
}

// New makes an engine.
func New(c Config) *Engine {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	e := &Engine{Config: c, cache: tofu.NewCache(c.Dir.Providers()), turns: make(chan struct{}, c.Capacity)}
	e.interrupted, e.Interrupt = context.WithCancel(context.Background())
	e.draining, e.Drain = context.WithCancel(e.interrupted)
	return e
}

// Queue is the task queue on which this worker alone listens.
func (e *Engine) Queue() job.Queue { return job.MainQueue + "/" + job.Queue(e.Desk.Worker) }

// Busy reports whether any Target is running programs.
func (e *Engine) Busy() bool { return len(e.turns) > 0 }

// Wait returns when no program is running and every step has been recorded. Call it once, after Drain.
func (e *Engine) Wait() {
	for range cap(e.turns) {
		e.turns <- struct{}{}
	}
}

var errStopping = errors.New("the worker is stopping")

// turn waits for the worker's capacity. The context that it returns also ends when the worker is interrupted.
func (e *Engine) turn(ctx context.Context) (_ context.Context, done func(), err error) {
	select {
	case e.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-e.draining.Done():
		return nil, nil, errStopping
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.interrupted, cancel)
	done = func() { stop(); cancel(); <-e.turns }
	if e.draining.Err() != nil {
		done()
		return nil, nil, errStopping
	}
	return ctx, done, nil
}

// Sweep clears up after the workers that died in a data directory. None of their programs is left, so their
// leases lapse at once.
func Sweep(ctx context.Context, dir datadir.Dir, l *ledger.Ledger) error {
	return dir.Sweep(func(worker record.Worker) error {
		ids, err := l.Leases(ctx, worker)
		for _, id := range ids {
			err = errors.Join(err, l.Update(ctx, id.Scope, func(tx *ledger.Tx) error {
				r, err := tx.Unsettled(id.Name)
				step := r.Open.Running()
				if err != nil || step == nil || step.Worker != worker {
					return err
				}
				if tx.Now.Before(step.Until) {
					step.Until = tx.Now
				}
				r.Settle(tx.Now)
				return tx.Put(id.Name, r)
			}))
		}
		return err
	})
}
