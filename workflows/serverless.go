package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/job"
	"pinion/internal/result"
)

// serverless takes the steps that the preview named, in order, until one fails: migrations, services, routing,
// and then what is removed.
func serverless(ctx workflow.Context, w job.Write) (job.Delivered, error) {
	// Whoever cancels it, what has begun to write finishes.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	var d delivery
	for _, w.Step = range w.Releases {
		d.step(ctx, w.Step, func() result.Verdict { return startOrAsk(ctx, w, activities.Release) })
	}
	return end(d.Verdict, d.Delivered)
}
