package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

// Temporal terminates a workflow at 51,200 events or 50 MiB, and refuses a workflow task's message of 4 MiB.
const (
	// What is left above these two is for the Targets that have started, job.MaxParallel of them at most.
	fullEvents = 45_000
	fullBytes  = 40 << 20

	fullMessage = 1 << 20
	// markerBytes is what a look adds to the message, apart from its answer.
	markerBytes = 400

	// briskWaiters is how many waiting Targets look again at the usual pace. More share that many looks.
	briskWaiters = 8
)

// budget keeps a run of any size inside Temporal's limits.
type budget struct {
	// unsent is the bytes that looks have added to the workflow task which began at this event.
	unsent, event int
	waiters       int
}

var historyFull = result.Blocked.Because("It was not started, since this run's history has no room left.").
	Then("Run again to continue with the remaining Targets.")

func (*budget) full(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() > fullEvents || info.GetCurrentHistorySize() > fullBytes
}

func (b *budget) count(ctx workflow.Context, look job.Look) {
	encoded, _ := json.Marshal(look) // It has just been decoded.
	b.catchUp(ctx)
	b.unsent += markerBytes + len(encoded)
}

func (b *budget) catchUp(ctx workflow.Context) {
	if event := workflow.GetInfo(ctx).GetCurrentHistoryLength(); event != b.event {
		b.unsent, b.event = 0, event
	}
}

// flush ends a workflow task that has grown large. Targets that are held up or need no work never wait for the
// server, so all of their looks would otherwise go in one message.
func (b *budget) flush(ctx workflow.Context) {
	if b.catchUp(ctx); b.unsent > fullMessage {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		_ = workflow.Sleep(ctx, time.Millisecond) // Nothing can cancel it.
	}
}

// pause waits before a Target's next look. The more Targets wait, the longer each does.
func (b *budget) pause(ctx workflow.Context, since time.Time) {
	b.waiters++
	_ = workflow.Sleep(ctx, interval(ctx, since)*time.Duration(1+(b.waiters-1)/briskWaiters)) // The caller looks for a cancellation.
	b.waiters--
}
