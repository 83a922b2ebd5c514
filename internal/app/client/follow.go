package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/temporal"

	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const (
	// outage is how long a run is awaited while the server cannot be reached.
	outage = 5 * time.Minute
	// slotsPerLook bounds the queries that one look at a large run costs.
	slotsPerLook = 8
)

// Watcher hears how a run goes. Its methods are called one at a time.
type Watcher interface {
	Progress(job.Progress)
	// Slot gets a zero Writing unless the slot is at a write that has lasted a moment.
	Slot(job.SlotStatus, job.Writing)
}

// Follow waits for a run's result, and tells w what happens meanwhile, at the given interval.
func (c *Client) Follow(ctx context.Context, op result.Operation, id result.RunID, every time.Duration, w Watcher) (result.Run, error) {
	f := follower{Client: c, op: op, id: id, watcher: w}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-watching.Done():
				return
			case <-time.After(every):
				// Of many slots, one that ends within an interval is never asked. That spares a large run most queries.
				earlier := slices.Clone(f.running)
				f.look(watching)
				f.lookAtSlots(watching, earlier)
			}
		}
	})
	run, cause, err := c.await(ctx, id)
	stop()
	watcher.Wait()
	if err != nil {
		return run, err
	}
	if cause != nil {
		f.look(ctx)
		return f.lost(cause), nil
	}
	// An ended workflow is asked only for what no result holds: a worker replays its whole history for each answer.
	if run = c.whole(ctx, run); run.TargetsOmitted > 0 {
		f.look(ctx)
	}
	w.Progress(job.Progress{Scope: run.Scope, Revision: run.Revision, Updates: job.Unheard(f.seen.Updates, run.Targets)})
	return run, nil
}

// whole is the ledger's copy of a result. If the ledger cannot be asked, the brief one is still true.
func (c *Client) whole(ctx context.Context, brief result.Run) result.Run {
	if len(brief.Targets)+len(brief.Environments) == 0 {
		return brief
	}
	full, _ := Ask[*result.Run](ctx, c.Read, job.Question{Topic: job.RunTopic, Scope: brief.Scope, RunKey: brief.RunKey})
	if full == nil || full.Verdict != brief.Verdict {
		return brief
	}
	full.Warnings = brief.Warnings
	return *full
}

// await returns a cause for a workflow that ended with no result, and an error if its end could not be learnt.
func (c *Client) await(ctx context.Context, id result.RunID) (run result.Run, cause, err error) {
	for heard := time.Now(); ; {
		execution := c.GetWorkflow(ctx, string(id), "")
		awaited := execution.GetRunID()
		err := execution.Get(ctx, &run)
		var ended *temporal.WorkflowExecutionError
		var failed *temporal.ApplicationError
		switch {
		case err == nil, errors.As(err, &failed) && failed.HasDetails() && failed.Details(&run) == nil:
			return run, nil, nil
		case errors.As(err, &ended):
			// A reset terminates the execution, and goes on in a new one.
			described, _ := c.describe(ctx, string(id))
			if described == nil || described.GetExecution().GetRunId() == awaited {
				return run, errors.Unwrap(ended), nil
			}
		case awaited != "" && ctx.Err() == nil:
			heard = time.Now()
			time.Sleep(time.Second)
		case ctx.Err() != nil || notFound(err) || time.Since(heard) > outage:
			return run, nil, fmt.Errorf("the end of %s was not seen: %w", id, cmp.Or(context.Cause(ctx), err))
		default:
			time.Sleep(time.Second)
		}
	}
}

type follower struct {
	*Client
	op      result.Operation
	id      result.RunID
	watcher Watcher

	seen job.Progress
	// running are the Targets whose slots are worth a look, least recently seen first.
	running []target.Name
}

func (f *follower) look(ctx context.Context) {
	var progress job.Progress
	if f.query(ctx, string(f.id), job.ProgressQuery, &progress, len(f.seen.Updates)) != nil || progress.Revision == "" {
		return // The next look catches up, and the result does not depend on it.
	}
	f.seen.Scope, f.seen.Revision, f.seen.Updates = progress.Scope, progress.Revision, append(f.seen.Updates, progress.Updates...)
	for _, u := range progress.Updates {
		f.running = slices.DeleteFunc(f.running, func(name target.Name) bool { return name == u.Target })
		if u.Outcome == result.Running && !f.op.OnlyReads() {
			f.running = append(f.running, u.Target)
		}
	}
	if f.watcher.Progress(progress); len(progress.Updates) == job.UpdatesPerAnswer {
		f.look(ctx)
	}
}

func (f *follower) lookAtSlots(ctx context.Context, earlier []target.Name) {
	writings := sync.OnceValue(func() map[target.Name]job.Writing {
		all, _ := Ask[map[target.Name]job.Writing](ctx, f.Read, job.Question{Topic: job.WritingTopic, Scope: f.seen.Scope, RunKey: result.RunKey{Run: f.id}})
		return all // Without them, the slot's step is still shown.
	})
	for range min(len(f.running), slotsPerLook) {
		name := f.running[0]
		f.running = append(f.running[1:], name)
		if len(f.running) > 1 && !slices.Contains(earlier, name) {
			continue
		}
		switch status, err := f.SlotStatus(ctx, f.seen.ID(name)); {
		case err != nil || status.Run != f.id:
		case status.Step == result.Selfhost || status.Step == result.Serverless:
			f.watcher.Slot(status, writings()[name])
		default:
			f.watcher.Slot(status, job.Writing{})
		}
	}
}

// lost is the result of a run that left none. Whatever was not seen to end has Failed.
func (f *follower) lost(cause error) result.Run {
	run := result.Run{
		Operation: f.op, Scope: f.seen.Scope, RunKey: result.RunKey{Run: f.id}, Revision: f.seen.Revision, Targets: job.Latest(f.seen.Updates),
		Details: f.Link(f.id, string(f.id), ""),
		Verdict: result.Failed.Because("The run ended without a result: %s.", cause).
			Then("A Target that had begun to write finishes by itself. starter status shows each Target's status."),
	}
	run.Verdict = f.op.Says(run.Verdict)
	for i, t := range run.Targets {
		if !t.Outcome.Final() {
			run.Targets[i].Verdict, run.Targets[i].Uncertain = f.op.Says(result.Failed.Because("It has no result.")), t.Outcome == result.Running && !f.op.OnlyReads()
		}
	}
	return run
}
