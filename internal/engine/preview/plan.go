package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/steps"
	"pinion/internal/engine/workdir"
	"pinion/internal/rules/change"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Plan previews one Target by the rules of Apply, and returns its result in brief. It takes no slot and no lock,
// and stores nothing but that result and, for a branch, what its reviewers will see.
func (p *Previewer) Plan(ctx context.Context, work job.Work) (result.Target, error) {
	ctx, w, leave, err := p.enter(ctx, work, result.Plan)
	if err != nil {
		return result.Target{}, err
	}
	defer leave()
	defer w.Close()
	plan := planning{previewer: p, w: w, result: p.begin(w), owner: w.Item.Name}
	if err := plan.run(ctx); err != nil {
		return result.Target{}, err
	}
	notes := w.Notes()
	plan.result.Warn(notes.Warnings...)
	full := gate.WithDoubt(plan.result, w.Record())
	return full.Brief(), p.Ledger.Update(context.WithoutCancel(ctx), w.Run.Scope, func(tx *ledger.Tx) (err error) {
		if full.Deferred || plan.found != nil {
			err = ledger.Forecasts.Put(tx, w.Run.Key(), w.Item.Name, plan.forecast())
		}
		var export job.PlanJSON
		if plan.found != nil {
			export = plan.found.JSON
		}
		return errors.Join(err, plan.keepReview(tx), store(tx, w, full, export, result.CreatePreview, notes))
	})
}

// keepReview lets an Apply be compared only with a plan that people were shown. Whoever starts a Plan gets its result. A
// worker's own Plan of a pull request reaches them only with the comment, and that of a merge queue comes after the review.
func (p *planning) keepReview(tx *ledger.Tx) error {
	run, name := p.w.Run, p.w.Item.Name
	if p.found == nil || !run.Branch || run.Queued {
		return nil
	}
	fingerprint, review := p.w.Catalog.Coverage[name].Sum(), gate.Review{Run: run.ID, Plan: p.found.Whole().Seen()}
	if forge.PlansAPull(run.Scope, run.ID) {
		return tx.KeepUnshown(run.Key(), name, fingerprint, review)
	}
	return tx.KeepReview(name, fingerprint, review)
}

type planning struct {
	previewer *Previewer
	w         *workdir.Workdir
	result    result.Target
	// owner is the name under which the ledger has the Target's grants.
	owner   target.Name
	reasons []string
	// found is nil unless a whole preview was made.
	found *steps.Preview
}

// passes records how a step ended, and reports whether the next may follow.
func (p *planning) passes(name result.StepName, v result.Verdict) bool {
	p.result.Verdict, p.result.Steps = v, append(p.result.Steps, result.Step{Name: name, Outcome: cmp.Or(v.Outcome, result.Ready)})
	return !v.Stops()
}

func (p *planning) run(ctx context.Context) error {
	if !p.passes(result.CheckRevision, p.checkPrerequisites()) {
		return nil
	}
	former, err := p.w.Project.FormerGuard(ctx, p.w.Case)
	if err != nil {
		return err
	}
	p.reasons = append(p.reasons, p.w.Loosening(p.w.Target.Guard, former)...)
	defer func() {
		if len(p.reasons) > 0 {
			p.result.Warn("Apply will wait for an approval: " + strings.Join(p.reasons, "; ") + ".")
		}
	}()
	planned, err := Forecasts(ctx, p.previewer.Ledger, p.w.Case)
	if err != nil {
		return err
	}
	p.warnOfUnplanned(planned)
	o, err := p.previewer.pipeline(ctx, p.w, planned)
	if err != nil || o.stage == result.PrepareInputs && !p.passes(o.stage, o.verdict) {
		return err
	} else if len(o.unknown) > 0 {
		return p.validate(ctx, o.unknown)
	}
	if p.passes(result.PrepareInputs, result.Verdict{}); !p.passes(result.CreatePreview, o.verdict) {
		return nil
	}
	p.found = o.Preview
	v, err := p.checkPermission(ctx)
	if p.passes(result.CheckPermission, v) {
		p.result.Verdict = result.Ready.Because("%s", gate.Summary(o.Whole(), len(o.Playbooks)))
	}
	return err
}

func (p *planning) checkPrerequisites() result.Verdict {
	w := p.w
	if w.Inherits() {
		heir, departed := w.Record(), w.Records[w.Item.Renames]
		heir.TakeOver(&departed)
		w.Records[w.Item.Name], p.owner = heir, w.Item.Renames
	}
	admission, reasons := w.Prerequisites(func(target.Name) bool { return false })
	p.reasons, p.result.BlockedBy = reasons, admission.BlockedBy
	return admission.Verdict
}

func (p *planning) warnOfUnplanned(planned gate.Forecasts) {
	w := p.w
	for _, source := range w.Declaration.Sources() {
		if _, looked := planned[source]; !looked && w.Item.Named && slices.Contains(w.Declaration.DependsOn, source) && w.Catalog.HoldsUp(source, w.Records, nil) != "" {
			p.result.Warn(fmt.Sprintf("Its upstream %s was not planned, and is not as last applied. Its inputs may change, and that may need permission.", source))
		}
	}
}

// validate stands in for the plan of a consumer whose input is not known, since no placeholder is ever planned.
func (p *planning) validate(ctx context.Context, unknown []string) error {
	v, err := p.w.Verdict(ctx, p.validateRoot(ctx))
	if err != nil || !p.passes(result.Validate, v) {
		return err
	}
	p.result.Deferred, p.result.Verdict = true, result.Ready.Because("Deferred: %s is not known until its upstream is applied.", problem.Some(unknown, 5))
	p.result.Warn(fmt.Sprintf("%s was validated, not planned. It may need permission after the merge, if the new value replaces or destroys an object.", p.w.Item.Name))
	for _, playbook := range p.w.Target.Playbooks {
		p.result.Playbooks = append(p.result.Playbooks, result.Playbook{Path: playbook.Path})
	}
	return nil
}

func (p *planning) validateRoot(ctx context.Context) error {
	w := p.w
	if !w.Target.Mode.RunsOpenTofu() {
		return nil
	}
	maps.DeleteFunc(w.Inputs, func(_ string, value json.RawMessage) bool { return value == nil })
	root, err := w.OpenRoot(ctx, w.Target.StateKey, workdir.CreateNothing)
	if err == nil {
		err = root.Validate(ctx)
	}
	if err == nil {
		w.Warn(root.Warnings...)
		p.result.Resolved = w.ResolvedBy(root)
	}
	return err
}

func (p *planning) checkPermission(ctx context.Context) (v result.Verdict, err error) {
	w, f := p.w, p.found.Findings
	err = p.previewer.Ledger.View(ctx, w.Run.Scope, func(tx *ledger.Tx) (err error) {
		home, err := tx.Home(w.Catalog.Registry, p.owner)
		if err != nil {
			return err
		}
		w.Pipeline.Rules = w.Catalog.Promotion
		if w.Pipeline.Kept, err = tx.Kept(); err != nil {
			return err
		}
		if f.Grants, err = home.Grants(p.owner); err != nil {
			return err
		}
		// An Apply may have ended while this plan was made, and the record must be as new as the state.
		now, err := tx.Record(p.owner)
		if home == tx && (now.State == f.Stored.Mark || now.Open.Wrote()) {
			w.Records[w.Item.Name] = now
		}
		f.Today = tx.Now
		return err
	})
	j := w.Judge(f)
	f.Describe(&p.result, j)
	p.reasons = slices.Concat(p.reasons, j.ApprovalReasons, w.Escapes(w.Changes(f)))
	return cmp.Or(j.State, j.Permission), err
}

// forecast is what consumers would get: outputs and, under names that no output has, facts.
func (p *planning) forecast() map[string]change.Forecast {
	if p.result.Deferred || len(p.found.Requests.Changes)+len(p.found.Unhealthy) > 0 {
		return nil
	}
	for name, value := range target.Merged(p.w.Target.Facts, p.found.Facts) {
		if _, taken := p.found.Forecasts[name]; !taken {
			p.found.Forecasts[name] = change.Forecast{Value: value, Changed: string(p.w.Record().Facts[name]) != string(value)}
		}
	}
	return p.found.Forecasts
}

// Forecasts reads what this Plan has found of a Target's sources.
func Forecasts(ctx context.Context, l *ledger.Ledger, c gate.Case) (gate.Forecasts, error) {
	found := gate.Forecasts{}
	return found, l.View(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		for _, source := range c.Declaration.Sources() {
			if !c.Item.Consumer && !slices.Contains(c.Declaration.DependsOn, source) {
				continue // It is read in a cycle, and is being planned beside this Target.
			}
			outputs, planned, err := ledger.Forecasts.Get(tx, c.Run.Key(), source)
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
