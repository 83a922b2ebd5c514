package workflows

import (
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

const (
	quickestPoll = 2 * time.Second
	// mostPolls keeps the history of a month's wait small.
	mostPolls = 500
)

// awaitResource holds no worker between its looks. A callback's signal brings the next look forward.
func awaitResource(ctx workflow.Context, a job.Attempt, resource record.Delegation, since time.Time) result.Verdict {
	wait := job.Wait{Attempt: a, Resource: resource.Name, Waiter: workflow.GetInfo(ctx).WorkflowExecution.ID}
	woken := workflow.GetSignalChannel(ctx, job.WakeSignal)
	for {
		status, err := activities.Await(ctx, wait)
		v, left := orFailure(status.Verdict, err), resource.Timeout-workflow.Now(ctx).Sub(since)
		switch {
		case ctx.Err() != nil:
			return result.Failed.For(result.Stopped, "The run was cancelled while it waited for %s. The request is still open.", resource.Name).Then("Run again to go on waiting.")
		case status.Stage == job.Ended:
			return v
		case left <= 0:
			return result.Blocked.For(result.TimedOut, "It has waited %s. %s", resource.Timeout, v.Reason).Then("%s Then run again: the request is still open.", v.Next)
		}
		workflow.SetCurrentDetails(ctx, "**Waiting for another system**"+block([]string{v.Reason, v.Next}))
		pause := backoff(ctx, since, quickestPoll, max(a.Run.Limits.Follow, resource.Timeout/mostPolls))
		_, _ = woken.ReceiveWithTimeout(ctx, min(pause, left), nil) // Either way, it is time for another look.
	}
}

// startFollowing starts the Target's one follower, unless it is running already.
func startFollowing(ctx workflow.Context, w job.Work) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: job.FollowID(w.ID()), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary: "Keeps the inventory true between Applies",
	})
	_ = workflow.ExecuteChildWorkflow(ctx, job.FollowWorkflow, w.Run.Limits.Following(w.ID())).GetChildWorkflowExecution().Get(ctx, nil) // It fails if there is one.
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
	return workflow.NewContinueAsNewError(ctx, job.FollowWorkflow, w)
}
