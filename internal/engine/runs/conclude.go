package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Stale names the consumers that an Apply has left behind, by naming its Targets or through a read that sets no order.
func (r *Runs) Stale(ctx context.Context, s job.Summary) (stale []target.Name, err error) {
	catalog, err := r.Projects.Catalog(ctx, s.Run)
	if err != nil {
		return nil, err
	}
	err = r.Ledger.View(ctx, s.Run.Scope, func(tx *ledger.Tx) error {
		unfollowing, err := tx.Unfollowing()
		if err != nil {
			return err
		}
		records, err := tx.Only(catalog.StaleNeeds(s.Named, unfollowing))
		if stale = catalog.StaleReaders(records); len(s.Named) > 0 {
			stale = catalog.StaleConsumers(s.Named, records)
		}
		return err
	})
	return stale, err
}

// Conclude stores a run's result.
func (r *Runs) Conclude(ctx context.Context, c job.Conclusion) (took time.Duration, err error) {
	c.Run.Environment = cmp.Or(c.Run.Environment, target.DefaultEnvironment)
	if took, err = r.Attempts.EndRun(ctx, c); err == nil {
		r.Log.Info("A run ended", "run", c.Run.ID, "revision", c.Run.Revision, "outcome", c.Result.Outcome, "reason", c.Result.Reason)
		r.Meter.Run(c.Run.Operation, c.Run.Scope, c.Result.Outcome, took)
	}
	return took, err
}

// Handover finds an open Apply, or promotion, of main's head with the same selection, and starts one if there is none.
func (r *Runs) Handover(ctx context.Context, h job.Handover) (result.RunID, error) {
	p, err := r.Projects.Get(h.Run.Project)
	if err != nil {
		return "", err
	}
	head, err := p.Head(ctx)
	if err != nil {
		return "", err
	}
	by, err := r.Scheduler.Starter(ctx, h.Run.ID)
	if err != nil {
		return "", err
	}
	request := job.Request{Project: h.Run.Project, Environment: h.Run.Environment, Targets: h.Request.Targets, All: h.Request.All, To: h.Request.To}
	op := result.Apply
	if h.Run.Operation == result.Promote {
		op = result.Promote
	}
	for gone := (map[result.RunID]bool{h.Run.ID: true}); ; {
		// A new run keeps this one's start, since nobody has looked at what became uncertain in between.
		id := result.NewRunID(op, h.Run.Scope, head.Short()+"-"+strings.ToLower(rand.Text()[:6]))
		next, err := r.Attempts.Successor(ctx, h.Run.Scope, ledger.Run{RunKey: result.RunKey{Run: id}, Work: request.Work(op, head), Started: h.Run.AskedAt()}, gone)
		if err == nil && next.Execution == "" {
			err = r.Scheduler.StartOnce(ctx, op, next.Run, request, by)
		}
		// One that this call has entered covers the work even if it has ended already.
		if err != nil || next.Run == id {
			return next.Run, err
		}
		if running, err := r.Scheduler.Running(ctx, string(next.Run)); running || err != nil {
			return next.Run, err
		}
		gone[next.Run] = true
	}
}
