// Package activities puts the engine's calls on Temporal: where each runs, how long it may take, and whether it
// is tried again. Workflows call the functions here, and workers call Register.
package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"pinion/internal/delivery"
	"pinion/internal/job"
)

// name is an activity's type. It stands in histories, so it never changes.
type name string

const (
	pin           name = "Pin commit and select Targets"
	look          name = "Look at Target"
	open          name = "Open attempt"
	checkRevision name = "Check revision and prerequisites"
	observe       name = "Observe step"
	recordFacts   name = "Record host facts"
	report        name = "Report result"
	salvage       name = "Salvage result"
	handover      name = "Find replacement"
	announce      name = "Announce approval"
	conclude      name = "Conclude run"

	plan        name = "Create preview plan"
	drift       name = "Compare with main"
	discover    name = "Discover unmanaged objects"
	request     name = "Request"
	await       name = "Look at delegated resource"
	follow      name = "Follow delegated resources"
	preview     name = "Create saved plan"
	applyPlan   name = "Apply saved plan"
	runPlaybook name = "Run playbook"
	releaseUnit name = "Release"
	askService  name = "Ask the service"
	verify      name = "Verify result"
)

// Register gives a worker every activity.
func Register(r worker.ActivityRegistry, e *delivery.Engine) {
	register(r, pin, e.Pin)
	register(r, look, e.Look)
	register(r, open, e.Open)
	register(r, checkRevision, e.CheckRevision)
	register(r, observe, e.Observe)
	register(r, recordFacts, e.RecordFacts)
	register(r, report, e.Report)
	register(r, salvage, e.Salvage)
	register(r, handover, e.Handover)
	register(r, announce, e.Announce)
	register(r, conclude, e.Conclude)

	register(r, plan, beating(e.Limits, e.Plan))
	register(r, drift, beating(e.Limits, e.Drift))
	register(r, discover, beating(e.Limits, e.Discover))
	register(r, request, beating(e.Limits, e.Request))
	register(r, await, beating(e.Limits, e.Await))
	register(r, follow, beating(e.Limits, e.Follow))
	register(r, preview, beating(e.Limits, e.Preview))
	register(r, applyPlan, beating(e.Limits, e.ApplyPlan))
	register(r, runPlaybook, beating(e.Limits, e.RunPlaybook))
	register(r, releaseUnit, beating(e.Limits, e.Release))
	register(r, askService, beating(e.Limits, e.AskService))
	register(r, verify, beating(e.Limits, e.Verify))
}

type call[In, Out any] = func(context.Context, In) (Out, error)

func register[In, Out any](r worker.ActivityRegistry, n name, c call[In, Out]) {
	r.RegisterActivityWithOptions(c, activity.RegisterOptions{Name: string(n)})
}

// beating sends heartbeats for as long as a call lasts.
func beating[In, Out any](limits job.Limits, c call[In, Out]) call[In, Out] {
	return func(ctx context.Context, in In) (Out, error) {
		ended := make(chan struct{})
		defer close(ended)
		go func() {
			for {
				select {
				case <-ended:
					return
				case <-time.After(limits.Beat()):
					activity.RecordHeartbeat(ctx)
				}
			}
		}()
		return c(ctx, in)
	}
}

// patience is how often bookkeeping is tried.
type patience int32

const (
	// brief gives up within seconds, while nothing has been written and a person is waiting to hear why.
	brief patience = 4
	// lasting sits out about an hour without the ledger, since what was written must be recorded.
	lasting patience = 130

	// bookTimeout allows for the first fetch of a large repository.
	bookTimeout = 11 * time.Minute
)

// book runs bookkeeping as a local activity, which costs the server almost nothing. It is short, so it runs to
// its end even in a cancelled workflow.
func book[Out, In any](ctx workflow.Context, n name, p patience, in In) (out Out, err error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: bookTimeout, ScheduleToCloseTimeout: longest, Summary: string(n),
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second / 2, MaximumInterval: 30 * time.Second, MaximumAttempts: int32(p)},
	})
	err = workflow.ExecuteLocalActivity(ctx, string(n), in).Get(ctx, &out)
	return out, err
}

const (
	// longest is no real limit: heartbeats find a dead worker, and a live one may take as long as a cloud does.
	longest = 7 * 24 * time.Hour
	// readTries lets work that only reads move on from two dead workers. Its own failures are verdicts.
	readTries = 3
	// driftTries is one: a look that lost its worker is Incomplete, and the next schedule makes another.
	driftTries = 1
	// writeTries is one: after a failure, the workflow asks the ledger what happened.
	writeTries = 1
)

// placement says where an activity that runs programs goes.
type placement struct {
	queue job.Queue
	// wait is how long it may stay in the queue.
	wait  time.Duration
	tries int32
}

func execute[Out, In any](ctx workflow.Context, n name, summary string, w job.Work, p placement, in In) (out Out, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: string(p.queue), ScheduleToStartTimeout: p.wait, StartToCloseTimeout: longest, HeartbeatTimeout: w.Run.Limits.Silence(),
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumAttempts: p.tries}, Summary: string(n) + ": " + summary,
	})
	err = workflow.ExecuteActivity(ctx, string(n), in).Get(ctx, &out)
	return out, err
}
