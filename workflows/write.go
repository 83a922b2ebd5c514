package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// child is what one of a slot's children knows as it goes along.
type child struct {
	job.Delivery
	result job.Delivered
}

// step is taken unless an earlier one has stopped the child.
func (c *child) step(ctx workflow.Context, name result.StepName, do func() result.Verdict) {
	if c.result.Verdict.Stops() {
		return
	}
	workflow.SetCurrentDetails(ctx, string(name))
	v := do()
	if c.result.Steps = append(c.result.Steps, result.NewStep(name, v)); v.Stops() {
		c.result.Verdict = v
	}
}

// write takes the cleared steps of some kinds.
func (c *child) write(ctx workflow.Context, kinds ...record.Kind) {
	for _, w := range c.Of(kinds...) {
		c.step(ctx, w.Name, func() result.Verdict { return take(ctx, c.Step(w)) })
	}
}

func (c *child) end() (job.Delivered, error) { return end(c.result.Verdict, c.result) }

// startTries bounds how often a step is offered to a worker that then never begins it.
const startTries = 3

// take never repeats a write. It offers a step again only where the ledger shows that nobody has begun it.
func take(ctx workflow.Context, step job.Step) result.Verdict {
	for range startTries {
		status, err := startOrObserve(ctx, step)
		switch {
		case err != nil || status.Stage == job.Ended:
			return orFailure(status.Verdict, err)
		case step.Saved.ID != "":
			return result.Failed.For(result.PlanLost, "The worker that held the saved plan was gone before it applied any of it.").Then("Check with starter doctor that an apply worker is running, and run again.")
		}
	}
	return result.Failed.Because("No worker began the step %q.", step.Write.Name).Then("Check the workers and the ledger with starter doctor, and run again.")
}

// startOrObserve returns once the step is not under way. If its activity is lost, the ledger says what became of it
// and, where that is uncertain, its service is asked.
func startOrObserve(ctx workflow.Context, step job.Step) (job.StepStatus, error) {
	start := activities.Take
	if step.Saved.ID != "" && step.Saved.Queue == "" {
		start = activities.Observe
	}
	status, err := start(ctx, step)
	if err != nil {
		status, err = activities.Observe(ctx, step)
	}
	for since := workflow.Now(ctx); err == nil && status.Stage == job.UnderWay; status, err = activities.Observe(ctx, step) {
		pause(ctx, since)
	}
	if err == nil && status.Verdict.Cause == result.Uncertain && step.Write.Kind.Confirmable() {
		if confirmed, err := activities.Confirm(ctx, step); err == nil {
			return confirmed, nil
		}
	}
	return status, err
}
