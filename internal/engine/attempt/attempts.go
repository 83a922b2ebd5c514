// Package attempt owns every transaction that a promise rests on. Nothing else changes a Target's record, spends a
// grant or starts a write.
//
// What a user must hear comes back as a verdict. An error means that the call could not be made, and may be made
// again: each is safe to repeat.
package attempt

import (
	"context"
	"log/slog"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/source"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Scheduler is what attempts ask of the workflow system.
type Scheduler interface {
	// Running reports whether a workflow with this ID is open.
	Running(ctx context.Context, workflowID string) (bool, error)
	// Link says where to read more of a run, or of one Target in it.
	Link(run result.RunID, workflowID, execution string) string
}

// Attempts is safe for concurrent use. Sweep, Stop and Callback need only its Ledger and Dir.
type Attempts struct {
	Ledger    *ledger.Ledger
	Projects  source.Projects
	Scheduler Scheduler
	Dir       datadir.Dir
	Worker    record.Worker
	Limiter   *process.Limiter
	Lease     time.Duration
	Trust     approval.Trust
	Log       *slog.Logger
}

// Recall finds a piece of work in its pinned commit, with the records that the gate looks at.
func (a *Attempts) Recall(ctx context.Context, w job.Work) (gate.Case, error) {
	c, err := a.Projects.Case(ctx, w)
	if err != nil {
		return c, err
	}
	err = a.Ledger.View(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		if err := recall(tx, &c); err != nil {
			return err
		}
		return recallDepartures(tx, &c)
	})
	return c, err
}

func recall(tx *ledger.Tx, c *gate.Case) (err error) {
	if c.Records, err = tx.Records(c.Needed()...); err != nil || !c.Run.Operation.OnlyReads() {
		return err
	}
	return tx.Borrow(c.Catalog.Registry, c.Records, append(c.Needed(), c.Item.Name)...)
}

// Record reads one Target's.
func (a *Attempts) Record(ctx context.Context, id target.ID) (r record.Record, err error) {
	err = a.Ledger.View(ctx, id.Scope, func(tx *ledger.Tx) (err error) { r, err = tx.Record(id.Name); return err })
	return r, err
}

// Going tells an open attempt that is going on from one whose slot has gone.
func (a *Attempts) Going(ctx context.Context, id target.ID, r record.Record) (bool, error) {
	switch {
	case r.Open == nil:
		return false, nil
	case r.Open.Running() != nil:
		// Should its worker have died here, the next look need not wait for the lease.
		return true, a.Sweep(ctx)
	}
	return a.Scheduler.Running(ctx, id.Slot())
}

// whileOpen changes the Target's record, unless the attempt is no longer the open one.
func (a *Attempts) whileOpen(ctx context.Context, at job.Attempt, change func(*ledger.Tx, *record.Record) error) (result.Verdict, error) {
	return result.Refused(a.Ledger.Update(ctx, at.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Record(at.Item.Name)
		if err != nil {
			return err
		} else if !at.IsOpen(r) {
			return gate.Over(at.Number).Err()
		}
		if err := change(tx, &r); err != nil {
			return err
		}
		return tx.Put(at.Item.Name, r)
	}))
}
