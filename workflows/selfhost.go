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
	var d delivery
	if w.Step = result.ApplyPlan; w.Saved != nil {
		d.step(ctx, w.Step, func() (v result.Verdict) {
			v, d.PlanLost = applyPlan(ctx, w)
			return v
		})
	}
	d.step(ctx, result.RecordFacts, func() result.Verdict { return orFailure(activities.RecordFacts(ctx, w.Attempt)) })
	for _, playbook := range w.Declaration.Playbooks {
		if w.Step, w.Playbook = result.RunPlaybook(playbook.Path), playbook.Path; !w.TearsDown() {
			d.step(ctx, w.Step, func() result.Verdict { return startAnywhere(ctx, w, activities.RunPlaybook) })
		}
	}
	return end(d.Verdict, d.Delivered)
}

func applyPlan(ctx workflow.Context, w job.Write) (_ result.Verdict, lost bool) {
	write := activities.ApplyPlan
	if w.Saved.Queue == "" {
		write = activities.Observe
	}
	if v := startOrObserve(ctx, w, write); v.Stops() {
		return v, false
	}
	return result.Failed.Because("The worker that held the saved plan was gone before it applied any of it.").
		Then("Check the workers, and run again."), true
}
