package tofu

import (
	"context"
	"fmt"
	"path/filepath"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/change"
)

func (r *Root) savedPlan() string { return filepath.Join(r.Scratch, "saved.tfplan") }

// Plan saves a plan and returns it, with its sensitive values in clear.
//
// It takes no lock, so a killed plan leaves none behind. Apply takes the lock, and refuses the plan if the state
// has changed since.
func (r *Root) Plan(ctx context.Context, destroy bool) (*tfjson.Plan, error) {
	log := r.events()
	err := r.run(ctx, command{
		name: "plan", variables: true, startsPrograms: r.Scan.PlansWithPrograms, output: log,
		options: []string{"-json", "-no-color", "-input=false", "-lock=false", fmt.Sprint("-destroy=", destroy), "-out=" + r.savedPlan()},
	})
	if err != nil {
		return nil, failed("plan", explained(log, err))
	}
	shown := &capped{limit: change.MaxPlanSize}
	err = r.run(ctx, command{name: "show", options: []string{"-json", "-no-color"}, variables: true, operands: []string{r.savedPlan()}, output: shown})
	if err != nil {
		return nil, failed("show", err)
	} else if shown.over {
		return nil, fmt.Errorf("the plan of %s cannot be read: %w", r.Dir, change.ErrPlanTooLarge)
	}
	plan, err := change.Parse(shown.kept.Bytes())
	if err == nil {
		r.version = plan.TerraformVersion
	}
	return plan, err
}
