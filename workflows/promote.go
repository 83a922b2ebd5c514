package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const (
	// looksPerPromotion is how long a promotion that only waits goes on before it starts a fresh history.
	looksPerPromotion = 100
	// crowdedEvents is the length at which one that cannot, since an Apply is going on, looks only every crowdedPause.
	crowdedEvents = 10_000
	crowdedPause  = time.Hour
	// retryPause follows a look or a check that could not be made.
	retryPause = 30 * time.Second
	// partingLooks bounds how long a cancelled promotion tries to record that.
	partingLooks = 5
)

// promote carries one commit through the environments. The ledger says what is due, and so a promotion that is forged,
// reset or woken early gets no further than any other. Only a fresh history of the same promotion is given resumed.
func promote(ctx workflow.Context, in input, resumed *job.Run) (result.Run, error) {
	p := newPromotion(ctx, job.Request(in))
	if err := p.pin(ctx, resumed); err != nil {
		return p.failed(err)
	}
	for {
		move, err := p.nextMove(ctx)
		switch {
		case err != nil && ctx.Err() != nil && p.failures >= partingLooks:
			return p.failed(err)
		case move.Result != nil:
			label(ctx, p.run, "", move.Result.Outcome)
			return end(move.Result.Verdict, *move.Result)
		}
		for _, due := range move.Apply {
			p.apply(ctx, due, move.By)
		}
		for _, env := range move.Check {
			p.repeatChecks(ctx, env)
		}
		p.wait(ctx, move.Sleep)
		if p.idle() && ctx.Err() == nil && p.looks >= looksPerPromotion {
			return result.Run{}, workflow.NewContinueAsNewError(ctx, string(result.Promote), job.Request(in), &p.run)
		}
	}
}

// promotion is what promote knows as it goes along.
type promotion struct {
	start job.Start
	run   job.Run
	// applying and checking are the work that is going on, and ended has the Applies that the ledger has yet to hear of.
	applying map[result.RunID]bool
	checking map[target.Environment]bool
	ended    map[result.RunID]string
	// news means that something has happened since the last look began.
	news            bool
	looks, failures int
	verdict         result.Verdict
}

func newPromotion(ctx workflow.Context, request job.Request) *promotion {
	info := workflow.GetInfo(ctx)
	p := &promotion{
		start:    job.Start{Request: request, Operation: result.Promote},
		applying: map[result.RunID]bool{}, checking: map[target.Environment]bool{}, ended: map[result.RunID]string{},
		verdict: result.Verdict{Outcome: result.Running},
	}
	p.start.RunKey = result.RunKey{Run: result.RunID(info.WorkflowExecution.ID), Execution: result.Execution(info.OriginalRunID)}
	_ = workflow.SetQueryHandler(ctx, job.StatusQuery, func() (result.Run, error) { return p.result(p.verdict), nil }) // It has the right shape.
	workflow.Go(ctx, func(ctx workflow.Context) {
		for woken := workflow.GetSignalChannel(ctx, job.WakeSignal); woken.Receive(ctx, nil); {
			p.news = true
		}
	})
	return p
}

func (p *promotion) pin(ctx workflow.Context, resumed *job.Run) (err error) {
	if resumed != nil && resumed.ID == p.start.Run {
		p.run = *resumed
		return nil
	}
	// Once it is in the ledger, its end has to be too.
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	if p.run, err = activities.PinPromotion(lasting, p.start); err == nil {
		label(ctx, p.run, "", result.Running)
	}
	return err
}

func (p *promotion) result(v result.Verdict) result.Run {
	return result.Run{
		Operation: result.Promote, Scope: target.Scope{Project: p.start.Project}, RunKey: p.start.RunKey, Revision: p.run.Revision, Verdict: v, Targets: []result.Target{},
	}
}

func (p *promotion) failed(err error) (result.Run, error) {
	v := orFailure(result.Verdict{}, err)
	return end(v, p.result(v))
}

// nextMove outlasts a Git host or a ledger that is down: the move is then to ask again.
func (p *promotion) nextMove(ctx workflow.Context) (job.Move, error) {
	asked := job.Advance{Run: p.run, Lost: p.ended, Cancelled: ctx.Err() != nil}
	p.news, p.ended = false, map[result.RunID]string{}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	move, err := activities.Advance(lasting, asked)
	if p.looks++; err != nil {
		//workflowcheck:ignore The order of a map's entries does not matter to another map.
		for run, why := range asked.Lost {
			p.ended[run] = why
		}
		p.failures++
		workflow.SetCurrentDetails(ctx, "**Waiting to look at main and the ledger**"+block([]string{cause(err)}))
		return job.Move{Sleep: retryPause}, err
	}
	p.failures, p.verdict = 0, move.Verdict
	p.news = p.news || ctx.Err() != nil && !asked.Cancelled
	workflow.SetCurrentDetails(ctx, "**"+string(move.Verdict.Outcome)+"**"+block([]string{move.Verdict.Reason, move.Verdict.Next}))
	return move, nil
}

// apply starts an environment's Apply, unless that is going on or has just ended.
func (p *promotion) apply(ctx workflow.Context, due job.StageApply, by string) {
	if _, ended := p.ended[due.Run]; ended || p.applying[due.Run] {
		return
	}
	p.applying[due.Run] = true
	workflow.Go(ctx, func(ctx workflow.Context) {
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: string(due.Run), TaskQueue: string(job.MainQueue), StaticSummary: fmt.Sprintf("Apply %s in %s", p.run.Revision.Short(), due.Environment),
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL, WaitForCancellation: true, Memo: map[string]any{job.StarterMemo: by},
		})
		request := job.Request{Project: p.run.Project, Environment: due.Environment, Ref: string(p.run.Revision), Promoted: true}
		applied, err := resultOf[result.Run](ctx, workflow.ExecuteChildWorkflow(ctx, string(result.Apply), request))
		delete(p.applying, due.Run)
		// After a reset, the earlier execution's Apply may still be going on. A later look finds its result.
		if taken := new(temporal.ChildWorkflowExecutionAlreadyStartedError); errors.As(err, &taken) {
			return
		}
		if p.ended[due.Run], p.news = "the ledger does not have it ("+applied.Reason+")", true; err != nil {
			p.ended[due.Run] = cause(err)
		}
	})
}

// repeatChecks leaves it to the worker to tell the ledger how they went.
func (p *promotion) repeatChecks(ctx workflow.Context, env target.Environment) {
	if p.checking[env] {
		return
	}
	p.checking[env] = true
	workflow.Go(ctx, func(ctx workflow.Context) {
		if unchecked, err := activities.Recheck(ctx, job.Recheck{Run: p.run, Environment: env}); unchecked || err != nil {
			_ = workflow.Sleep(ctx, retryPause) // A cancellation is news too.
		}
		delete(p.checking, env)
		p.news = true
	})
}

// wait holds no worker. It ends early when an Apply or a round of checks does, or at a signal or a cancellation.
func (p *promotion) wait(ctx workflow.Context, longest time.Duration) {
	if workflow.GetInfo(ctx).GetCurrentHistoryLength() > crowdedEvents {
		longest = max(longest, crowdedPause)
	}
	if ctx.Err() != nil {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		longest = max(longest, retryPause)
	}
	options := workflow.AwaitOptions{Timeout: max(longest, time.Second/10), TimerOptions: workflow.TimerOptions{Summary: "Wait before checking again"}}
	_, _ = workflow.AwaitWithOptions(ctx, options, func() bool { return p.news }) // The next look sees a cancellation.
}

func (p *promotion) idle() bool { return len(p.applying)+len(p.checking)+len(p.ended) == 0 }
