package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
)

// survey is what Plan and Apply both find out before anything is written.
type survey struct {
	// root holds the saved plan. It is nil if none was made.
	root      *tofu.Root
	plan      change.Plan
	stored    state.State
	outputs   map[string]change.Forecast
	playbooks []result.Playbook
	// from is the old key, while the state still lies there.
	from target.StateKey
}

func (s survey) describe(t *result.Target, j gate.Judgement) {
	t.Changes, t.OutputChanges, t.Playbooks, t.Permission = s.plan.Changes, s.plan.Outputs, s.playbooks, j.Draft
	if s.from != "" {
		j.Warnings = append(j.Warnings, fmt.Sprintf("Once approved, Apply copies the state from %s, and leaves the old one there.", s.from))
	}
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
	if !b.TearsDown() {
		s.playbooks, err = b.previewPlaybooks(ctx, s.plan)
	}
	return s, err
}

func (b *bench) plan(ctx context.Context, s *survey) (err error) {
	key := b.target.StateKey
	if s.from, err = b.formerKey(ctx); err != nil {
		return err
	} else if s.from != "" {
		key = s.from
	}
	root, err := b.initRoot(ctx, key)
	if err != nil {
		return err
	}
	// With nothing to destroy, a plan could only fail, on the inputs of upstreams that are gone too.
	if b.TearsDown() {
		if s.stored, err = b.pull(ctx, root); err != nil || len(s.stored.Objects)+len(s.stored.Outputs) == 0 {
			return err
		}
	}
	// The state is read after the plan, so that work done by hand in between is noticed. It is read after a
	// failure too: the complaint may quote one of its secrets.
	raw, failure := root.Plan(ctx, b.TearsDown())
	if s.stored, err = b.pull(ctx, root); failure != nil {
		return failure
	} else if err != nil {
		return err
	}
	if s.plan, err = change.Classify(raw, b.secrets); errors.Is(err, change.ErrUnsupported) {
		return refuse(result.Blocked.Because("Nothing was changed: %s.", err).Then("Upgrade Pinion, or use the OpenTofu version that it pins."))
	}
	s.stored.Conceal(b.secrets)
	s.root, s.outputs = root, change.Forecasts(raw, b.secrets)
	return err
}
