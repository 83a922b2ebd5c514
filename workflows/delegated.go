package workflows

import (
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/job"
	"pinion/internal/record"
	"pinion/internal/result"
)

// delegated makes every request, so that the other systems work side by side, and then waits for each.
// A cancellation ends the wait, and leaves the requests as they are.
func delegated(ctx workflow.Context, w job.Write) (job.Delivered, error) {
	writing, _ := workflow.NewDisconnectedContext(ctx)
	var d delivery
	follow := false
	for _, resource := range w.Delegations {
		if w.Step, w.Resource, follow = resource.Step, resource.Name, follow || resource.Polled; w.Step != "" {
			d.step(writing, w.Step, func() result.Verdict { return startOrAsk(writing, w, activities.Request) })
		}
	}
	if follow {
		startFollowing(writing, w.Work)
	}
	since := workflow.Now(ctx)
	for _, resource := range w.Delegations {
		d.step(ctx, result.Await(resource.Name), func() result.Verdict { return awaitResource(ctx, w, resource, since) })
	}
	return end(d.Verdict, d.Delivered)
}

const (
	quickestPoll = 2 * time.Second
	// mostPolls keeps the history of a month's wait small.
	mostPolls = 500
)

// awaitResource holds no worker between its looks. A callback's signal brings the next look forward.
func awaitResource(ctx workflow.Context, w job.Write, resource record.Delegation, since time.Time) result.Verdict {
	w.Resource, w.Waiter = resource.Name, workflow.GetInfo(ctx).WorkflowExecution.ID
	woken := workflow.GetSignalChannel(ctx, job.WakeSignal)
	for {
		v, err := activities.Await(ctx, w)
		left := resource.Timeout - workflow.Now(ctx).Sub(since)
		switch {
		case ctx.Err() != nil:
			return result.Failed.Because("The run was cancelled while it waited for %s. The request stands.", resource.Name).Then("Run again to go on waiting.")
		case err == nil && v.Outcome != result.Running:
			return v
		case left <= 0:
			v = orFailure(v, err)
			return result.Blocked.Because("It has waited %s. %s", resource.Timeout, v.Reason).Then("%s Then run again: the request stands.", v.Next)
		}
		workflow.SetCurrentDetails(ctx, v.Reason)
		pause := backoff(ctx, since, quickestPoll, max(w.Run.Limits.Follow, resource.Timeout/mostPolls))
		_, _ = woken.ReceiveWithTimeout(ctx, min(pause, left), nil) // Either way, it is time for another look.
	}
}

// startFollowing starts the Target's one follower, unless it is running already.
func startFollowing(ctx workflow.Context, w job.Work) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: "follow/" + w.ID().String(), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary: "Keeps the inventory true between Applies",
	})
	w = job.Work{Run: job.Run{Scope: w.Run.Scope, Limits: w.Run.Limits}, Item: job.Item{Name: w.Item.Name}}
	_ = workflow.ExecuteChildWorkflow(ctx, followWorkflow, w).GetChildWorkflowExecution().Get(ctx, nil) // It fails if there is one.
}

// looksPerHistory is how long a follower goes on before it starts a fresh history.
const looksPerHistory = 200

// follow looks at a Target's delegated resources for as long as it has any. A look that fails is simply missed.
func follow(ctx workflow.Context, w job.Work) error {
	for range looksPerHistory {
		if err := workflow.Sleep(ctx, w.Run.Limits.Follow); err != nil {
			return err
		}
		if more, err := activities.Follow(ctx, w); err == nil && !more {
			return nil
		}
	}
	return workflow.NewContinueAsNewError(ctx, followWorkflow, w)
}
