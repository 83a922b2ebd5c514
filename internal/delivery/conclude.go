package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/selection"
	"pinion/internal/target"
)

// keptRuns is how many runs of an environment keep their results and logs.
const keptRuns = 200

// Conclude stores a run's result, tells of it, and names the consumers that a --target run or a cycle left stale.
func (e *Engine) Conclude(ctx context.Context, c job.Conclusion) (concluded job.Concluded, err error) {
	var catalog *selection.Catalog
	if c.Run.Operation == result.Apply && !c.Run.Started.IsZero() {
		if catalog, err = e.Projects[c.Run.Project].catalog(ctx, c.Run.Revision, c.Run.Environment); err != nil {
			return concluded, err
		}
	}
	var took time.Duration
	c.Run.Environment = cmp.Or(c.Run.Environment, target.DefaultEnvironment)
	err = e.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) (err error) {
		switch {
		case c.Run.Started.IsZero():
			_, err = tx.Start(ledger.Run{ID: c.Run.ID, Execution: "refused", Started: tx.Now})
		case catalog != nil:
			var records record.Records
			if records, err = tx.Records(); len(c.Named) > 0 {
				concluded.Stale = catalog.StaleConsumers(c.Named, records)
			} else {
				concluded.Stale = catalog.StaleReaders(records)
				err = errors.Join(err, ledger.Unattempted.Put(tx, c.Run.ID, "", gate.Unattempted(c.Result, c.Run.Started)))
			}
		}
		c.Result.Stale, took = concluded.Stale, tx.Now.Sub(cmp.Or(c.Run.Started, tx.Now))
		return errors.Join(err, ledger.Summaries.Put(tx, c.Run.ID, "", c.Result), tx.End(c.Run.ID), tx.Prune(keptRuns))
	})
	if err != nil {
		return concluded, err
	}
	e.Log.Info("A run ended", "run", c.Run.ID, "revision", c.Run.Revision, "outcome", c.Result.Outcome, "reason", c.Result.Reason)
	e.Meter.Run(c.Run.Operation, c.Run.Scope, c.Result.Outcome, took)
	if err := e.notifyOf(ctx, c); err != nil {
		concluded.Unsent = err.Error()
	}
	return concluded, nil
}

// Handover finds an open Apply of main's head with the same selection, and starts one if there is none.
func (e *Engine) Handover(ctx context.Context, h job.Handover) (result.RunID, error) {
	p, err := e.project(h.Run.Project)
	if err != nil {
		return "", err
	}
	head, err := p.head(ctx)
	if err != nil {
		return "", err
	}
	request := job.Request{Project: h.Run.Project, Environment: h.Run.Environment, Targets: h.Request.Targets, All: h.Request.All}
	gone := map[result.RunID]bool{h.Run.ID: true}
	for {
		// The new run is entered before it is started, so that runs which are Superseded together share it. It
		// keeps this run's start, since nobody has looked at what became uncertain in between.
		heir := ledger.Run{
			ID:   result.NewRunID(result.Apply, h.Run.Scope, head.Short()+"-"+strings.ToLower(rand.Text()[:6])),
			Work: workOf(result.Apply, head, request), Started: h.Run.Started,
		}
		err := e.Ledger.Update(ctx, h.Run.Scope, func(tx *ledger.Tx) error {
			open, err := tx.OpenRuns(heir.Work)
			for _, run := range open {
				if !gone[run.ID] {
					heir = run
					return err
				}
			}
			if err == nil {
				_, err = tx.Start(heir)
			}
			return err
		})
		if err == nil && heir.Execution == "" {
			err = e.Scheduler.StartApply(ctx, heir.ID, request)
		}
		// One that this call has entered covers the work even if it has ended already.
		if err != nil || heir.Started.Equal(h.Run.Started) {
			return heir.ID, err
		}
		if running, err := e.Scheduler.Running(ctx, string(heir.ID)); running || err != nil {
			return heir.ID, err
		}
		gone[heir.ID] = true
	}
}
