// Package workflows holds the order of steps: a run fans out to one slot a Target, and a slot's children write.
package workflows

import (
	"errors"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

const slotWorkflow = "Target"

// Format numbers the shape of the histories. It rises with every change that an open workflow could not replay, and a
// worker ends the workflows of any other.
const Format = 3

// Registry is a worker, as far as it takes workflows.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register gives a worker every workflow. Read answers the queries that are put to the ledger.
func Register(r Registry, read func(job.Question) (job.Page, error)) {
	for _, op := range []result.Operation{result.Plan, result.Apply, result.Drift, result.Deploy, result.Destroy, result.Unlock} {
		r.RegisterWorkflowWithOptions(operation(op), workflow.RegisterOptions{Name: string(op)})
	}
	r.RegisterWorkflowWithOptions(promote, workflow.RegisterOptions{Name: string(result.Promote)})
	r.RegisterWorkflowWithOptions(holdSlot, workflow.RegisterOptions{Name: slotWorkflow})
	r.RegisterWorkflowWithOptions(selfhost, workflow.RegisterOptions{Name: string(result.Selfhost)})
	r.RegisterWorkflowWithOptions(serverless, workflow.RegisterOptions{Name: string(result.Serverless)})
	r.RegisterWorkflowWithOptions(delegated, workflow.RegisterOptions{Name: string(result.Delegated)})
	r.RegisterWorkflowWithOptions(follow, workflow.RegisterOptions{Name: job.FollowWorkflow})
	r.RegisterWorkflowWithOptions(stop, workflow.RegisterOptions{Name: job.StopWorkflow})
	r.RegisterWorkflowWithOptions(watch, workflow.RegisterOptions{Name: job.MainWorkflow})
	r.RegisterWorkflowWithOptions(watch, workflow.RegisterOptions{Name: job.PullWorkflow})
	// Plans and logs reach a starter through a query, since an answer to one is not kept in any history.
	r.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		return workflow.SetQueryHandler(ctx, job.ReadQuery, read)
	}, workflow.RegisterOptions{Name: job.LedgerWorkflow})
}

// end fails a workflow that did not end well, with its result attached, so that the Temporal UI shows no false green.
func end[T any](v result.Verdict, value T) (T, error) {
	if !v.Stops() {
		return value, nil
	}
	return value, temporal.NewNonRetryableApplicationError(v.Reason, string(v.Outcome), nil, value)
}

// resultOf undoes end. An error means that the child left no result.
func resultOf[T any](ctx workflow.Context, child workflow.Future) (value T, err error) {
	err = child.Get(ctx, &value)
	if ended := new(temporal.ApplicationError); errors.As(err, &ended) && ended.HasDetails() {
		err = ended.Details(&value)
	}
	return value, err
}

// cause words the innermost reason for a failure of Temporal or of an activity.
func cause(err error) string {
	var application *temporal.ApplicationError
	var timeout *temporal.TimeoutError
	switch {
	case temporal.IsCanceledError(err):
		return "it was cancelled"
	case temporal.IsTerminatedError(err):
		return "it was terminated"
	case errors.As(err, &timeout):
		return "no worker started it, or its worker stopped responding"
	case errors.As(err, &application):
		return strings.TrimSuffix(problem.Clip(application.Message(), 1000), ".")
	}
	return problem.Clip(err.Error(), 1000)
}

var cancelled = result.Failed.For(result.Stopped, "The run was cancelled before this Target wrote anything.").Then("Run again.")

// orFailure is the verdict itself, or one on the error that kept a step from giving any.
func orFailure(v result.Verdict, err error) result.Verdict {
	switch {
	case err == nil:
		return v
	case temporal.IsCanceledError(err):
		return cancelled
	}
	return result.Failed.Because("A step could not be carried out: %s.", cause(err)).Then("Run again. If it happens again, run starter doctor --worker on the worker's machine.")
}

// backoff grows with the time already waited: a short wait ends promptly, and a long one keeps its history small.
func backoff(ctx workflow.Context, since time.Time, shortest, longest time.Duration) time.Duration {
	return min(max(workflow.Now(ctx).Sub(since)/8, shortest), longest)
}

// interval is the time before another look at something that has been awaited since then.
func interval(ctx workflow.Context, since time.Time) time.Duration {
	return backoff(ctx, since, time.Second/2, 30*time.Second)
}

func pause(ctx workflow.Context, since time.Time) {
	_ = workflow.Sleep(ctx, interval(ctx, since)) // Its callers look for a cancellation, or are past one.
}
