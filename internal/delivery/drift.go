package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pinion/internal/change"
	"pinion/internal/discovery"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/result"
)

// Drift compares one Target with its services, and returns its result in brief. It takes no slot and no lock, and
// writes only to the ledger.
func (e *Engine) Drift(ctx context.Context, w job.Work) (result.Target, error) {
	return atBench(ctx, e, w, func(ctx context.Context, b *bench) (result.Target, error) { return b.drift(ctx) })
}

func (b *bench) drift(ctx context.Context) (result.Target, error) {
	name, before := b.Item.Name, b.Records[b.Item.Name]
	going, err := b.busyNow(ctx, b.ID(), before)
	if err != nil {
		return result.Target{}, err
	}
	s, err := b.compare(ctx)
	failure, err := b.verdict(ctx, err)
	if err != nil {
		return result.Target{}, err
	}
	full, log := b.Result(result.Verdict{}), b.keepLog(result.Compare)
	full.Details = b.Scheduler.Link(b.Run.ID, string(b.Run.ID), "")
	s.describe(&full, gate.Judgement{})
	b.addWarnings(&full)
	err = b.Ledger.Update(ctx, b.Run.Scope, func(tx *ledger.Tx) error {
		records, err := tx.Records(name)
		if err != nil {
			return err
		}
		r := records[name]
		overlapped := going || r.Attempts != before.Attempts
		full = b.Compared(full, gate.Comparison{Record: r, Overlapped: overlapped, Failure: failure, Waiting: s.delegated.unwell, At: tx.Now})
		// Where main has changes that were never applied, a difference says nothing of the resource's health.
		if applied := r.Applied; !overlapped && applied != nil && applied.Print.Equal(b.Catalog.Coverage[name].Print) {
			r.NoteDrift(s.differing(string(name), full), !failure.Stops(), tx.Now)
			err = tx.Put(name, r)
		}
		if s.stored.Lineage != "" || !failure.Stops() {
			err = errors.Join(err, ledger.Holdings.Put(tx, b.Run.ID, name, s.holdings()))
		}
		return errors.Join(err, log(tx), ledger.Results.Put(tx, b.Run.ID, name, full))
	})
	return full.Brief(), err
}

// compare returns what it had found beside an error.
func (b *bench) compare(ctx context.Context) (survey, error) {
	err := refuse(b.Runnable())
	if err == nil {
		err = b.prepare(ctx)
	}
	if err == nil {
		err = b.checkLocation(ctx)
	}
	if err != nil {
		return survey{}, err
	}
	unknown, err := b.resolveInputs(ctx, nil)
	if err != nil {
		return survey{}, err
	} else if len(unknown) > 0 {
		return survey{}, refuse(result.Failed.Because("Its input %s is not known yet.", problem.Some(unknown, 5)).Then("Apply its upstream first."))
	}
	return b.survey(ctx)
}

// differing names the resources of the inventory that differ.
func (s survey) differing(own string, t result.Target) (names []string) {
	if !s.plan.Empty() || slices.ContainsFunc(t.Playbooks, result.Playbook.Changes) {
		names = append(names, own)
	}
	for _, address := range s.services.plan.All() {
		names = append(names, fmt.Sprint(address))
	}
	return names
}

func (s survey) holdings() ledger.Holding {
	h := ledger.Holding{Owned: s.stored.IDs, Importing: slices.Clone(s.plan.Imports)}
	for _, u := range s.services.found {
		if object, ok := discovery.ObjectOf(u); ok {
			h.Importing = append(h.Importing, change.Identifier(object))
		}
	}
	return h
}
