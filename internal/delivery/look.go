package delivery

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// caseOf finds a piece of work in its pinned commit. The declaration comes from there too: anyone who can start
// a workflow can write its input.
func (e *Engine) caseOf(ctx context.Context, w job.Work) (gate.Case, error) {
	p, err := e.project(w.Run.Project)
	if err != nil {
		return gate.Case{}, err
	}
	catalog, err := p.catalog(ctx, w.Run.Revision, w.Run.Environment)
	if err != nil {
		return gate.Case{}, err
	}
	t, declared := catalog.Target(w.Item.Name)
	if !declared {
		return gate.Case{}, fmt.Errorf("there is no Target %s at %s", w.Item.Name, w.Run.Revision.Short())
	}
	w.Declaration = t.Declaration
	return gate.Case{Work: w, Catalog: catalog}, nil
}

// recall fills in the records that the gate looks at.
func recall(tx *ledger.Tx, c *gate.Case) (err error) {
	var names []target.Name
	if !c.TearsDown() {
		names = slices.Concat([]target.Name{c.Item.Name, c.Item.Renames}, c.Catalog.Upstreams(c.Item.Name), c.Declaration.Sources(), c.Run.Departed)
	}
	c.Records, err = tx.Records(names...)
	return err
}

func (e *Engine) recalled(ctx context.Context, w job.Work) (gate.Case, error) {
	c, err := e.caseOf(ctx, w)
	if err != nil {
		return c, err
	}
	return c, e.Ledger.View(ctx, c.Run.Scope, func(tx *ledger.Tx) error { return recall(tx, &c) })
}

// Look says, once a Target's turn has come, whether it needs work and whether it must wait.
func (e *Engine) Look(ctx context.Context, w job.Work) (job.Look, error) {
	look, err := e.look(ctx, w)
	if look.Because == "" && !look.Wait.Stops() {
		look.Declaration = target.Declaration{} // It would only take room in the history.
	}
	return look, err
}

func (e *Engine) look(ctx context.Context, w job.Work) (job.Look, error) {
	c, err := e.recalled(ctx, w)
	if err != nil {
		return job.Look{}, err
	}
	look := job.Look{Because: c.Item.Because, Declaration: c.Declaration}
	if c.Run.Operation.OnlyReads() {
		if look.Because == "" {
			look.Because, err = e.consumes(ctx, c)
		}
		return look, err
	}
	for _, name := range append([]target.Name{c.Item.Name, c.Item.Renames}, c.Follows()...) {
		if busy, err := e.busyNow(ctx, c.Run.Scope.ID(name), c.Records[name]); busy || err != nil {
			look.Wait = gate.Busy(name, c.Records[name].Open)
			return look, err
		}
	}
	if c.Run.Operation == result.Apply && !c.Item.Forced && c.Records[c.Item.Name].Open == nil {
		outstanding := c.Catalog.Outstanding(c.Item.Name, c.Records, nil)
		if look.Current = outstanding == ""; look.Because == "" {
			look.Because = outstanding
		}
	} else if look.Because == "" {
		look.Because = "its last attempt never ended"
	}
	return look, nil
}

// busyNow tells an open attempt that is going on from one whose slot has gone.
func (e *Engine) busyNow(ctx context.Context, id target.ID, r record.Record) (bool, error) {
	switch {
	case r.Open == nil:
		return false, nil
	case r.Open.Running() != nil:
		// Should its worker have died here, the next look need not wait for the lease.
		return true, Sweep(ctx, e.Dir, e.Ledger)
	}
	return e.Scheduler.Running(ctx, id.Slot())
}

// forecasts are what this Plan has found of upstreams' outputs. A deferred upstream has nil.
type forecasts map[target.Name]map[string]change.Forecast

func (e *Engine) forecasts(ctx context.Context, c gate.Case) (forecasts, error) {
	found := forecasts{}
	return found, e.Ledger.View(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		for _, source := range c.Declaration.Sources() {
			if !c.Item.Consumer && !slices.Contains(c.Declaration.DependsOn, source) {
				continue // It is read in a cycle, and is being planned beside this Target.
			}
			outputs, planned, err := ledger.Forecasts.Get(tx, c.Run.ID, source)
			if err != nil {
				return err
			}
			if planned {
				found[source] = outputs
			}
		}
		return nil
	})
}

// consumes says which changing output makes a Plan look at a consumer, or "".
func (e *Engine) consumes(ctx context.Context, c gate.Case) (string, error) {
	known, err := e.forecasts(ctx, c)
	for _, variable := range slices.Sorted(maps.Keys(c.Declaration.Inputs)) {
		switch ref := c.Declaration.Inputs[variable]; {
		case c.Declaration.Retire:
		case known[ref.Target][ref.Output].Changed:
			return fmt.Sprintf("its input %s would change", ref), err
		case known.deferred(ref.Target):
			return fmt.Sprintf("its input %s may change", ref), err
		}
	}
	for _, read := range c.Declaration.Reads {
		upstream, _ := c.Catalog.Target(read.Target)
		if changing := known.changingRead(read, upstream, c.Records[read.Target]); changing != "" && !c.Declaration.Retire {
			return fmt.Sprintf("it reads %s, which would change", changing), err
		}
	}
	return "", err
}

func (f forecasts) deferred(name target.Name) bool {
	outputs, planned := f[name]
	return planned && outputs == nil
}
