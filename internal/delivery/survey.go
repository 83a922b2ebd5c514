package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"time"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/grant"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
)

// survey is what Plan and Apply both find out before anything is written.
type survey struct {
	// root holds the saved plan. It is nil if none was made.
	root       *tofu.Root
	plan       change.Plan
	stored     state.State
	key        target.StateKey
	location   target.Location
	resolved   *result.Resolved
	outputs    map[string]change.Forecast
	playbooks  []result.Playbook
	delegated  delegated
	services   services
	rescueLost bool
}

func (s survey) whole() change.Plan { return s.plan.And(s.delegated.plan).And(s.services.plan) }

func (s survey) findings(book grant.Book, today time.Time) gate.Findings {
	return gate.Findings{
		Plan: s.plan.And(s.delegated.plan), Services: s.services.plan, Stored: s.stored, Location: s.location,
		Book: book, RescueLost: s.rescueLost, Today: today,
	}
}

// clearance lists the writes in their order. Services are released after what they stand on, and removed before it.
func (s survey) clearance(c gate.Case, inputs digest.Digest) *record.Clearance {
	cleared := &record.Clearance{
		Inputs: inputs, Cycle: c.Records.Cycle(c.Declaration), Releases: s.services.steps, Delegations: s.delegated.waits, Facts: s.facts(),
	}
	if s.root != nil && c.MustApply(s.plan) {
		cleared.Plan, cleared.Writes = record.PlanID(rand.Text()), []result.StepName{result.ApplyPlan}
	}
	for _, p := range s.playbooks {
		cleared.Writes = append(cleared.Writes, result.RunPlaybook(p.Path))
	}
	for _, d := range cleared.Delegations {
		if d.Step != "" {
			cleared.Writes = append(cleared.Writes, d.Step)
		}
	}
	if c.TearsDown() {
		cleared.Writes = slices.Concat(stepsOf(cleared), cleared.Writes)
	} else {
		cleared.Writes = slices.Concat(cleared.Writes, stepsOf(cleared))
	}
	return cleared
}

// facts are what services and other systems have said so far.
func (s survey) facts() target.Values { return merged(s.delegated.facts, s.services.facts) }

func stepsOf(cleared *record.Clearance) (names []result.StepName) {
	for _, r := range cleared.Releases {
		names = append(names, r.Step)
	}
	return names
}

func (s survey) describe(t *result.Target, j gate.Judgement) {
	t.Changes, t.OutputChanges, t.Playbooks, t.Permission = s.whole().Changes, s.plan.Outputs, s.playbooks, j.Draft
	t.StateKey, t.Resolved = cmp.Or(s.key, t.StateKey), s.resolved
	j.Warnings = slices.Concat(j.Warnings, s.services.warnings)
	for _, warning := range j.Warnings {
		if !slices.Contains(t.Warnings, warning) {
			t.Warnings = append(t.Warnings, warning)
		}
	}
}

// survey makes the plan and previews the release steps.
func (b *bench) survey(ctx context.Context) (s survey, err error) {
	s.outputs = map[string]change.Forecast{}
	if b.target.Mode.RunsOpenTofu() {
		if err := b.plan(ctx, &s); err != nil {
			return s, err
		}
	}
	outputs := b.forecastOutputs(s)
	if !b.TearsDown() {
		if s.playbooks, err = b.previewPlaybooks(ctx, s.plan); err != nil {
			return s, err
		}
		if s.delegated, err = b.previewDelegations(ctx, outputs); err != nil {
			return s, err
		}
	}
	s.services, err = b.previewServices(ctx, outputs)
	return s, err
}

// forecastOutputs are the Target's own outputs as they will be, with nil for those that only the apply will tell.
func (b *bench) forecastOutputs(s survey) target.Values {
	outputs := target.Values{}
	for name, forecast := range s.outputs {
		if outputs[name] = forecast.Value; forecast.Value == nil && !forecast.Changed {
			outputs[name] = s.stored.Outputs[name].Value
		}
	}
	return b.withFacts(outputs)
}

func (b *bench) plan(ctx context.Context, s *survey) (err error) {
	if rescue := b.Records[b.Item.Name].Rescued; rescue != nil {
		_, missing := os.Stat(rescue.File)
		s.rescueLost = missing != nil || rescue.State == state.Mark{}
	}
	key, err := b.keyInUse(ctx)
	if err != nil {
		return err
	}
	b.maskFormer(ctx)
	root, err := b.initRoot(ctx, key, b.creation())
	if err == nil {
		err = b.copyReadStates()
	}
	if err != nil {
		return err
	}
	s.key, s.location, s.resolved = b.target.StateKey, b.target.State.Location, b.resolvedBy(root)
	// With nothing to destroy, a plan could only fail, on the inputs of upstreams that are gone too.
	if b.TearsDown() {
		if s.stored, err = b.pull(ctx, root); err != nil || len(s.stored.Objects)+len(s.stored.Outputs) == 0 {
			return err
		}
	}
	// The state is read after the plan, so that work done by hand in between is noticed. It is read after a
	// failure too: the complaint may quote one of its secrets.
	raw, failure := root.Plan(ctx, b.TearsDown())
	b.warn(root.Warnings...)
	s.stored, err = b.pull(ctx, root)
	if err = cmp.Or(failure, err); err == nil {
		s.plan, err = change.Classify(raw, b.secrets)
	}
	if errors.Is(err, change.ErrUnsupported) {
		return refuse(result.Blocked.Because("Nothing was changed: %s.", err).Then("Upgrade Pinion, or use an older release of %s.", b.target.Engine.Title()))
	}
	if err := cmp.Or(err, b.refuseSecretKeys(s.plan)); err != nil {
		return err
	}
	s.stored.Conceal(b.secrets)
	s.root, s.outputs = root, change.Forecasts(raw, b.secrets)
	b.warnOfCheckout(raw)
	b.warnOfHiddenReads(s.stored)
	if r := b.Records[b.Item.Name]; len(s.stored.Objects) == 0 && len(s.plan.Changes) > 0 && r.Wrote == "" && !r.Holds() {
		return b.lookElsewhere(ctx, root, s.plan)
	}
	return nil
}
