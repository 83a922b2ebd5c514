package tofu

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/events"
)

func (r *Root) events() *events.Log { return &events.Log{Root: r.Dir, Text: r.Log} }

// explained prefers the log's diagnostics to a bare exit status.
func explained(log *events.Log, err error) error {
	if len(log.Errors) == 0 {
		return err
	}
	return errors.New(strings.Join(log.Errors, "\n"))
}

func (r *Root) savedPlan() string { return filepath.Join(r.Scratch, "saved.tfplan") }

// Plan saves a plan and returns it, with its sensitive values in clear.
//
// It takes no lock, so a killed plan leaves none behind. Apply takes the lock, and refuses the plan if the state
// has changed since.
func (r *Root) Plan(ctx context.Context, destroy bool) (*tfjson.Plan, error) {
	files, err := r.varFiles()
	if err != nil {
		return nil, err
	}
	options := []tfexec.PlanOption{tfexec.Out(r.savedPlan()), tfexec.Lock(false), tfexec.Destroy(destroy)}
	for _, file := range files {
		options = append(options, tfexec.VarFile(file))
	}
	log := r.events()
	err = r.run(ctx, nil, nil, func() error {
		_, err := r.tf.PlanJSON(ctx, log, options...)
		return err
	})
	if err != nil {
		return nil, failed("plan", explained(log, err))
	}
	var plan *tfjson.Plan
	err = r.run(ctx, nil, r.earlyVariables(), func() (err error) {
		plan, err = r.tf.ShowPlanFile(ctx, r.savedPlan(), tfexec.JSONNumber(true))
		return err
	})
	return plan, failed("show", err)
}
