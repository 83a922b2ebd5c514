package attempt

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
)

var errLeaseLost = errors.New("the worker could not reach the ledger to report that the write was still running")

// lease is that of a step which this worker has begun.
type lease struct {
	// ctx ends when the write must stop: the lease is about to lapse, or the worker is interrupted.
	ctx      context.Context
	inFlight atomic.Pointer[[]change.Address]
	release  func()
}

func (l *lease) report(inFlight []change.Address) { l.inFlight.Store(&inFlight) }

// holdLease renews a lease until it is released. It counts from before the step was asked for.
func (a *Attempts) holdLease(step job.Step, asked time.Time) *lease {
	ctx, interrupt := context.WithCancelCause(a.Limiter.Interrupted())
	kept, stop := context.WithCancel(context.Background())
	l := &lease{ctx: ctx, release: func() { stop(); interrupt(nil) }}
	go a.renew(kept, step, asked, l, func() { interrupt(errLeaseLost) })
	return l
}

// renew interrupts the write if two thirds of the lease pass unrenewed, which leaves a third for stopping. It counts
// from before each request, so a slow ledger cannot stretch the lease.
func (a *Attempts) renew(ctx context.Context, step job.Step, renewed time.Time, l *lease, interrupt func()) {
	watchdog := time.AfterFunc(time.Until(renewed.Add(a.Lease*2/3)), interrupt)
	defer watchdog.Stop()
	var stored *[]change.Address
	for endpoint.Sleep(ctx, min(a.Lease/6, time.Second/2)) == nil {
		asked, latest := time.Now(), l.inFlight.Load()
		if latest == stored && asked.Sub(renewed) < a.Lease/8 {
			continue
		}
		var held bool
		once, cancel := context.WithTimeout(ctx, a.Lease/3)
		err := a.Ledger.Update(once, step.Run.Scope, func(tx *ledger.Tx) (err error) {
			held, err = tx.Renew(step.Item.Name, step.StepID(), tx.Now.Add(a.Lease), *cmp.Or(latest, new([]change.Address)))
			return err
		})
		if cancel(); err != nil {
			continue
		} else if !held {
			interrupt()
			return
		}
		renewed, stored = asked, latest
		watchdog.Reset(time.Until(renewed.Add(a.Lease * 2 / 3)))
	}
}

// lapse ends the leases of a dead worker, none of whose programs is left.
func (a *Attempts) lapse(ctx context.Context, worker record.Worker) error {
	ids, err := a.Ledger.Leases(ctx, worker)
	for _, id := range ids {
		err = errors.Join(err, a.Ledger.Update(ctx, id.Scope, func(tx *ledger.Tx) error {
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
}
