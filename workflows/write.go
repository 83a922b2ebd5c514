package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/job"
	"pinion/internal/result"
)

// delivery is a child workflow's result as it grows.
type delivery struct{ job.Delivered }

// step is taken unless an earlier one has stopped the child.
func (d *delivery) step(ctx workflow.Context, name result.StepName, do func() result.Verdict) {
	if d.Verdict.Stops() {
		return
	}
	workflow.SetCurrentDetails(ctx, string(name))
	v := do()
	if d.Steps = append(d.Steps, result.NewStep(name, v)); !v.Outcome.Good() {
		d.Verdict = v
	}
}

type writer func(workflow.Context, job.Write) (result.Verdict, error)

// startOrObserve never repeats a write. If the activity is lost, the ledger says what became of its step: ended,
// uncertain or, with no verdict, never begun.
func startOrObserve(ctx workflow.Context, w job.Write, write writer) result.Verdict {
	v, err := write(ctx, w)
	if err != nil {
		v, err = activities.Observe(ctx, w)
	}
	for since := workflow.Now(ctx); err == nil && v.Outcome == result.Running; v, err = activities.Observe(ctx, w) {
		pause(ctx, since)
	}
	return orFailure(v, err)
}

// startTries bounds how often a step is offered to a worker that then never begins it.
const startTries = 3

// startAnywhere is startOrObserve for a step that any worker can take.
func startAnywhere(ctx workflow.Context, w job.Write, write writer) result.Verdict {
	for range startTries {
		if v := startOrObserve(ctx, w, write); v.Stops() {
			return v
		}
	}
	return result.Failed.Because("No worker began the step %q.", w.Step).Then("Check the workers and the ledger, and run again.")
}

// startOrAsk is startAnywhere for a service that can say what became of a step that was lost from sight.
func startOrAsk(ctx workflow.Context, w job.Write, write writer) result.Verdict {
	v := startAnywhere(ctx, w, write)
	if v.Outcome != result.Failed {
		return v
	}
	if answer, err := activities.AskService(ctx, w); err == nil && answer.Outcome.Good() {
		return answer
	}
	return v
}
