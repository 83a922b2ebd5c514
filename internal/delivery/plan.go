package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Plan previews one Target by the rules of Apply, and returns its result in brief. It takes no slot and no lock,
// and stores nothing but that result.
func (e *Engine) Plan(ctx context.Context, w job.Work) (result.Target, error) {
	return atBench(ctx, e, w, func(ctx context.Context, b *bench) (result.Target, error) {
		p := planning{bench: b, full: b.Result(result.Verdict{}), owner: b.Item.Name}
		return p.report(ctx)
	})
}

type planning struct {
	*bench
	full result.Target
	// owner is the name under which the ledger has the Target's grants.
	owner    target.Name
	consents []string
	unknown  []string
	found    survey
}

func (p *planning) report(ctx context.Context) (result.Target, error) {
	p.full.Details = p.Scheduler.Link(p.Run.ID, string(p.Run.ID), "")
	if err := p.run(ctx); err != nil {
		return result.Target{}, err
	}
	p.addWarnings(&p.full)
	p.full = withDoubt(p.full, p.Records[p.Item.Name])
	log := p.keepLog(result.CreatePreview)
	return p.full.Brief(), p.Ledger.Update(ctx, p.Run.Scope, func(tx *ledger.Tx) (err error) {
		if p.full.Deferred || p.found.outputs != nil {
			err = ledger.Forecasts.Put(tx, p.Run.ID, p.Item.Name, p.forecast())
		}
		return errors.Join(err, log(tx), ledger.Results.Put(tx, p.Run.ID, p.Item.Name, p.full))
	})
}

func (p *planning) run(ctx context.Context) error {
	step := func(name result.StepName, do func(context.Context) error) error {
		if p.full.Stops() {
			return nil
		}
		v, err := p.verdict(ctx, do(ctx))
		p.full.Verdict, p.full.Steps = v, append(p.full.Steps, result.Step{Name: name, Outcome: cmp.Or(v.Outcome, result.Ready)})
		return err
	}
	err := errors.Join(step(result.CheckRevision, p.checkPrerequisites), step(result.PrepareInputs, p.prepareInputs))
	if len(p.unknown) > 0 {
		err = errors.Join(err, step(result.Validate, p.validate))
	} else {
		err = errors.Join(err, step(result.CreatePreview, p.preview), step(result.CheckPermission, p.checkPermission))
	}
	if len(p.consents) > 0 {
		p.full.Warnings = append(p.full.Warnings, "Apply will wait for an approval: "+strings.Join(p.consents, "; ")+".")
	}
	switch {
	case p.full.Stops():
	case p.full.Deferred:
		p.full.Verdict = result.Ready.Because("Deferred: %s is not known until its upstream is applied.", problem.Some(p.unknown, 5))
	default:
		p.full.Verdict = result.Ready.Because("%s", gate.Summary(p.found.whole(), len(p.found.playbooks)))
	}
	return err
}

func (p *planning) checkPrerequisites(context.Context) error {
	if p.Inherits() {
		heir, departed := p.Records[p.Item.Name], p.Records[p.Item.Renames]
		heir.TakeOver(&departed)
		p.Records[p.Item.Name], p.owner = heir, p.Item.Renames
	}
	identity, consents := p.Identity()
	neighbours, blockedBy := p.Neighbours(func(target.Name) bool { return false })
	if v := cmp.Or(p.Runnable(), p.Certainty(), identity); v.Stops() {
		return refuse(v)
	}
	p.consents, p.full.BlockedBy = consents, blockedBy
	return refuse(neighbours)
}

func (p *planning) prepareInputs(ctx context.Context) error {
	planned, err := p.forecasts(ctx, p.Case)
	if err != nil {
		return err
	}
	if err := p.prepare(ctx); err != nil {
		return err
	}
	if err := p.checkLocation(ctx); err != nil {
		return err
	}
	for _, source := range p.Declaration.Sources() {
		if _, looked := planned[source]; !looked && p.Item.Named && slices.Contains(p.Declaration.DependsOn, source) && p.Catalog.HoldsUp(source, p.Records, nil) != "" {
			p.full.Warnings = append(p.full.Warnings, fmt.Sprintf(
				"Its upstream %s was not planned, and is not as last applied. Its inputs may change, and that may need permission.", source))
		}
	}
	p.unknown, err = p.resolveInputs(ctx, planned)
	return err
}

// validate stands in for the plan of a consumer whose input is not known, since no placeholder is ever planned.
func (p *planning) validate(ctx context.Context) (err error) {
	for name, value := range p.inputs {
		if value == nil {
			delete(p.inputs, name)
		}
	}
	if p.target.Mode.RunsOpenTofu() {
		root, err := p.openRoot(ctx, p.target.StateKey, createNothing)
		if err != nil {
			return err
		}
		if err := root.Validate(ctx); err != nil {
			return err
		}
		p.warn(root.Warnings...)
		p.full.Resolved = p.resolvedBy(root)
	}
	p.full.Deferred = true
	p.full.Warnings = append(p.full.Warnings, fmt.Sprintf(
		"%s was validated, not planned. It may need permission after the merge, if the new value replaces or destroys an object.", p.Item.Name))
	for _, playbook := range p.target.Playbooks {
		p.full.Playbooks = append(p.full.Playbooks, result.Playbook{Path: playbook.Path})
	}
	return nil
}

func (p *planning) preview(ctx context.Context) error {
	found, err := p.survey(ctx)
	if err == nil {
		p.found = found
	}
	return err
}

func (p *planning) checkPermission(ctx context.Context) error {
	return p.Ledger.View(ctx, p.Run.Scope, func(tx *ledger.Tx) error {
		book, err := tx.Book(p.owner)
		if err != nil {
			return err
		}
		// An Apply may have ended while this plan was made, and the record must be as new as the state.
		records, err := tx.Records(p.owner)
		if err != nil {
			return err
		}
		if now := records[p.owner]; now.State == p.found.stored.Mark || now.Open.Wrote() {
			p.Records[p.Item.Name] = now
		}
		j := p.Judge(p.found.findings(book, tx.Now))
		p.found.describe(&p.full, j)
		p.consents = slices.Concat(p.consents, j.Consents)
		if v := cmp.Or(j.State, j.Permission); v.Stops() {
			return refusal{Verdict: v, fromRules: true}
		}
		return nil
	})
}

// forecast is what consumers would get: outputs and, under names that no output has, facts.
func (p *planning) forecast() map[string]change.Forecast {
	if p.full.Deferred || len(p.found.delegated.plan.Changes)+len(p.found.delegated.unwell) > 0 {
		return nil
	}
	r := p.Records[p.Item.Name]
	for name, value := range merged(p.target.Facts, p.found.facts()) {
		if _, taken := p.found.outputs[name]; !taken {
			p.found.outputs[name] = change.Forecast{Value: value, Changed: string(r.Facts[name]) != string(value)}
		}
	}
	return p.found.outputs
}
