package activities

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"pinion/internal/discovery"
	"pinion/internal/job"
	"pinion/internal/result"
)

// Pin fixes the run's commit and selects its Targets.
func Pin(ctx workflow.Context, s job.Start) (job.Selection, error) {
	return book[job.Selection](ctx, pin, brief, s)
}

// Look says whether a Target needs work, and whether it must wait.
func Look(ctx workflow.Context, w job.Work) (job.Look, error) {
	return book[job.Look](ctx, look, brief, w)
}

// Open opens the Target's next attempt.
func Open(ctx workflow.Context, a job.Attempt) (job.Opening, error) {
	return book[job.Opening](ctx, open, brief, a)
}

// CheckRevision fetches main again, and checks the prerequisites.
func CheckRevision(ctx workflow.Context, a job.Attempt) (job.Admission, error) {
	return book[job.Admission](ctx, checkRevision, brief, a)
}

// Observe says how a step stands.
func Observe(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return book[result.Verdict](ctx, observe, lasting, w)
}

// RecordFacts stores the Target's hosts.
func RecordFacts(ctx workflow.Context, a job.Attempt) (result.Verdict, error) {
	return book[result.Verdict](ctx, recordFacts, lasting, a)
}

// Report closes the attempt.
func Report(ctx workflow.Context, e job.Ending) (result.Target, error) {
	return book[result.Target](ctx, report, lasting, e)
}

// Salvage finds what can be said of a Target whose workflow ended without a result.
func Salvage(ctx workflow.Context, l job.Loss) (result.Target, error) {
	return book[result.Target](ctx, salvage, brief, l)
}

// Handover names the Apply that takes over from a Superseded one.
func Handover(ctx workflow.Context, h job.Handover) (result.RunID, error) {
	return book[result.RunID](ctx, handover, brief, h)
}

// Conclude stores the run's result.
func Conclude(ctx workflow.Context, c job.Conclusion) (job.Concluded, error) {
	return book[job.Concluded](ctx, conclude, brief, c)
}

// Plan previews one Target, on the pool that has only read-only credentials.
func Plan(ctx workflow.Context, w job.Work) (result.Target, error) {
	return execute[result.Target](ctx, plan, string(w.Item.Name), w, placement{job.PlanQueue, w.Run.Limits.Queued(), readTries}, w)
}

// Preview prepares the inputs, saves a plan and judges it.
func Preview(ctx workflow.Context, a job.Attempt) (job.Preview, error) {
	return execute[job.Preview](ctx, preview, string(a.Item.Name), a.Work, placement{job.MainQueue, a.Run.Limits.Queued(), readTries}, a)
}

// ApplyPlan goes to the worker that holds the saved plan. If nobody takes it, that worker is gone.
func ApplyPlan(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, applyPlan, string(w.Item.Name), w.Work, placement{w.Saved.Queue, w.Run.Limits.Silence(), writeTries}, w)
}

// RunPlaybook runs one playbook on any worker.
func RunPlaybook(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, runPlaybook, w.Playbook, w.Work, placement{job.MainQueue, w.Run.Limits.Queued(), writeTries}, w)
}

// Release releases or removes one serverless unit, on any worker.
func Release(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, releaseUnit, strings.TrimPrefix(string(w.Step), "Release "), w.Work, placement{job.MainQueue, w.Run.Limits.Queued(), writeTries}, w)
}

// AskService says how a release stands, after asking its service about one that is uncertain.
func AskService(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, askService, string(w.Step), w.Work, placement{job.MainQueue, w.Run.Limits.Queued(), readTries}, w)
}

// Verify runs the Target's checks.
func Verify(ctx workflow.Context, a job.Attempt) (result.Verdict, error) {
	return execute[result.Verdict](ctx, verify, string(a.Item.Name), a.Work, placement{job.MainQueue, a.Run.Limits.Queued(), readTries}, a)
}

// Announce tells the webhook of an awaited approval, and returns why it could not, or "".
func Announce(ctx workflow.Context, a job.Announcement) (string, error) {
	return book[string](ctx, announce, brief, a)
}

// Drift compares one Target with its services, on the pool that has only read-only credentials.
func Drift(ctx workflow.Context, w job.Work) (result.Target, error) {
	return execute[result.Target](ctx, drift, string(w.Item.Name), w, placement{job.PlanQueue, w.Run.Limits.Queued(), driftTries}, w)
}

// Discover finds the objects that no Target owns.
func Discover(ctx workflow.Context, run job.Run) (discovery.Findings, error) {
	return execute[discovery.Findings](ctx, discover, "Every scope", job.Work{Run: run}, placement{job.PlanQueue, run.Limits.Queued(), driftTries}, run)
}

// Request asks another system for a resource.
func Request(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, request, w.Resource, w.Work, placement{job.MainQueue, w.Run.Limits.Queued(), writeTries}, w)
}

// Await looks once at a delegated resource.
func Await(ctx workflow.Context, w job.Write) (result.Verdict, error) {
	return execute[result.Verdict](ctx, await, w.Resource, w.Work, placement{job.MainQueue, w.Run.Limits.Queued(), readTries}, w)
}

// Follow looks once at a Target's delegated resources, and reports whether it has any.
func Follow(ctx workflow.Context, w job.Work) (bool, error) {
	return execute[bool](ctx, follow, string(w.Item.Name), w, placement{job.PlanQueue, w.Run.Limits.Queued(), driftTries}, w)
}
