package preview

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/steps"
	"pinion/internal/rules/change"
	"pinion/internal/rules/discovery"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Drift compares one Target with its services, and returns its result in brief. It takes no slot and no lock, and
// writes only to the ledger.
func (p *Previewer) Drift(ctx context.Context, work job.Work) (result.Target, error) {
	ctx, w, leave, err := p.enter(ctx, work, result.Drift)
	if err != nil {
		return result.Target{}, err
	}
	defer leave()
	defer w.Close()
	going, err := p.Attempts.Going(ctx, w.ID(), w.Record())
	o := outcome{Preview: &steps.Preview{}, verdict: w.Runnable()}
	if err == nil && !o.verdict.Stops() {
		o, err = p.pipeline(ctx, w, nil)
	}
	if err != nil {
		return result.Target{}, err
	} else if len(o.unknown) > 0 {
		o.verdict = result.Failed.For(result.UpstreamNotReady, "Its input %s is not known yet.", problem.Some(o.unknown, 5)).Then("Apply its upstream first.")
	}
	ctx = context.WithoutCancel(ctx)
	full, notes := p.begin(w), w.Notes()
	o.Describe(&full, gate.Judgement{Warnings: append(notes.Warnings, gate.PolicyWarnings(o.Policy)...)})
	if !going {
		err = p.Attempts.RecordDrift(ctx, w.Case, differing(o.Findings, w.Item.Name), !o.verdict.Stops())
	}
	err = errors.Join(err, p.Ledger.Update(ctx, w.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Record(w.Item.Name)
		full = w.Compared(full, gate.Comparison{Record: r, Overlapped: going || r.Attempts != w.Record().Attempts, Failure: o.verdict, Waiting: o.Unhealthy, At: tx.Now})
		if o.Stored.Lineage != "" || !o.verdict.Stops() {
			err = errors.Join(err, ledger.Holdings.Put(tx, w.Run.Key(), w.Item.Name, holdings(o.Findings)))
		}
		return errors.Join(err, store(tx, w, full, o.JSON, result.Compare, notes))
	}))
	return full.Brief(), err
}

// differing names the resources of the inventory that differ.
func differing(f gate.Findings, own target.Name) (names []string) {
	if !f.Plan.Empty() || slices.ContainsFunc(f.Playbooks, result.Playbook.Changes) {
		names = append(names, string(own))
	}
	for _, address := range f.Services.All() {
		names = append(names, string(address))
	}
	return names
}

func holdings(f gate.Findings) ledger.Holding {
	h := ledger.Holding{Owned: f.Stored.IDs, Importing: slices.Clone(f.Plan.Imports)}
	for _, u := range f.Existing {
		if object, ok := discovery.ObjectOf(u); ok {
			h.Importing = append(h.Importing, change.Identifier{Type: object.Type, ID: object.ID, Account: discovery.AccountOf(u)})
		}
	}
	return h
}
