package pulls

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/result"
)

var unchecked = result.Pending.Because("This Plan may be out of date. Pinion cannot check it now and keeps trying; the worker's log says why.")

// outdated reports whether main has changed, or a run has worked on, anything that an ended Plan rests on.
func (p pullLook) outdated(ctx context.Context, plan *forge.Round) (bool, error) {
	if worked, err := p.workedOn(ctx, *plan); worked || err != nil || !p.mainMoved(*plan) {
		return worked, err
	}
	// Main's own workflow may be ahead of this Plan, or behind it.
	main, err := p.project.Head(ctx)
	if err != nil {
		return false, err
	}
	for _, run := range covering(*plan) {
		if same, err := p.project.Agree(ctx, plan.Main, main, run.Environment, run.Covers); !same || err != nil {
			return true, err
		}
	}
	plan.Main = main
	return false, nil
}

// covering are the runs that have ended, and have previewed a Target.
func covering(plan forge.Round) []forge.Run {
	return slices.DeleteFunc(slices.Clone(plan.Runs), func(run forge.Run) bool { return len(run.Covers) == 0 })
}

// mainMoved reports whether a Plan has to be compared with main again. It does not need Git.
func (p pullLook) mainMoved(plan forge.Round) bool {
	head := cmp.Or(p.main.Unread, p.main.Newest().Revision)
	return head != "" && head != plan.Main && len(covering(plan)) > 0
}

// workedOn reports whether an attempt has ended, since a Plan began, on a Target that it rests on.
func (p pullLook) workedOn(ctx context.Context, plan forge.Round) (worked bool, err error) {
	for _, run := range covering(plan) {
		err = errors.Join(err, p.Reader.Ledger.View(ctx, p.scope(run.Environment), func(tx *ledger.Tx) error {
			records, err := tx.Records(run.Covers...)
			for _, r := range records {
				worked = worked || r.Latest != nil && r.Latest.At.After(plan.Began)
			}
			return err
		}))
	}
	return worked, err
}

// markUnchecked ends a look that has failed. If the Plan may be outdated, its status is pending until a later look can tell.
func (p pullLook) markUnchecked(ctx context.Context) error {
	// What this look has noted is dropped, so that the next one carries out the same commands.
	notes, err := read(ctx, p.look, p.notes.subject)
	plan := &notes.now.Plan
	if err != nil || notes.stored != p.notes.stored || p.pull.State != forge.Open || plan.Revision != p.pull.Head {
		return err
	}
	if worked, err := p.workedOn(ctx, *plan); !worked && !p.mainMoved(*plan) {
		return err
	}
	p.notePipeline(&notes.now)
	report := forge.Report{Operation: result.Plan, Revision: plan.Revision, Verdict: unchecked}
	if plan.Ended = false; plan.Told != report.Gist() {
		plan.Told = ""
	}
	if err := notes.keep(ctx); err != nil {
		return err
	}
	return errors.Join(p.setStatus(ctx, plan, report), notes.keep(ctx))
}
