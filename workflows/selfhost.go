package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/job"
	"pinion/internal/result"
)

// selfhost applies the saved plan, records the hosts' facts and runs the playbooks, until one of them fails.
func selfhost(ctx workflow.Context, w job.Write) (job.Delivered, error) {
	// Whoever cancels it, what has begun to write finishes.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	var d job.Delivered
	do := func(name result.StepName, step func() result.Verdict) {
		if w.Step = name; d.Verdict.Stops() {
			return
		}
		workflow.SetCurrentDetails(ctx, string(name))
		v := step()
		if d.Steps = append(d.Steps, result.NewStep(name, v)); !v.Outcome.Good() {
			d.Verdict = v
		}
	}

	if w.Saved != nil {
		do(result.ApplyPlan, func() (v result.Verdict) {
			v, d.PlanLost = applyPlan(ctx, w)
			return v
		})
	}
	do(result.RecordFacts, func() result.Verdict { return orFailure(activities.RecordFacts(ctx, w.Attempt)) })
	for _, playbook := range w.Declaration.Playbooks {
		if w.Playbook = playbook.Path; !w.TearsDown() {
			do(result.RunPlaybook(playbook.Path), func() result.Verdict { return runPlaybook(ctx, w) })
		}
	}
	return end(d.Verdict, d)
}

func applyPlan(ctx workflow.Context, w job.Write) (_ result.Verdict, lost bool) {
	write := activities.ApplyPlan
	if w.Saved.Queue == "" {
		write = activities.Observe
	}
	if v := startOrObserve(ctx, w, write); v.Stops() {
		return v, false
	}
	return result.Failed.Because("The worker that held the saved plan was gone before it wrote anything.").
		Then("Check the workers, and run again."), true
}

// startTries bounds how often a playbook is offered to a worker that then never begins it.
const startTries = 3

func runPlaybook(ctx workflow.Context, w job.Write) result.Verdict {
	for range startTries {
		if v := startOrObserve(ctx, w, activities.RunPlaybook); v.Stops() {
			return v
		}
	}
	return result.Failed.Because("No worker began the playbook %s.", w.Playbook).Then("Check the workers and the ledger, and run again.")
}

// startOrObserve never repeats a write. If the activity is lost, the ledger says what became of its step: ended,
// uncertain or, with no verdict, never begun.
func startOrObserve(ctx workflow.Context, w job.Write, write func(workflow.Context, job.Write) (result.Verdict, error)) result.Verdict {
	v, err := write(ctx, w)
	if err != nil {
		v, err = activities.Observe(ctx, w)
	}
	for since := workflow.Now(ctx); err == nil && v.Outcome == result.Running; v, err = activities.Observe(ctx, w) {
		pause(ctx, since)
	}
	return orFailure(v, err)
}
