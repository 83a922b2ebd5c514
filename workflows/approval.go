package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

// While an approval is awaited, main is fetched again at intervals between these two.
const (
	firstRecheck   = 2 * time.Second
	slowestRecheck = 5 * time.Minute
)

// awaitApproval holds no worker and no saved plan. After an approval, the plan is made afresh.
func (s *slot) awaitApproval(ctx workflow.Context) result.Verdict {
	limits, asking := s.attempt.Run.Limits, job.Asking{Attempt: s.attempt, Awaited: *s.preview.Needs}
	if limits.Unattended {
		return result.Blocked.For(result.NotApproved, "It needs an approval, and nobody is there to ask: %s.", strings.Join(asking.Awaited.Because, "; ")).
			Then("Run it in a terminal, or without --local on a running worker, where starter approve can reach it.")
	}
	asking.Awaited.Until = workflow.Now(ctx).Add(limits.ApprovalWait)
	if v := orFailure(activities.Ask(ctx, asking)); v.Stops() {
		return v
	}
	s.await(ctx, &asking.Awaited)
	label(ctx, s.attempt.Run, s.attempt.Item.Name, result.Pending)
	if s.attempt.Run.Notifies {
		s.result.Warn(unsent(activities.Announce(ctx, asking))...)
	}
	v := s.awaitDecision(ctx, asking.Awaited)
	if s.result.Awaiting = nil; v.Stops() {
		return v
	} else if !s.result.Approval.Approved {
		return result.Blocked.For(result.NotApproved, "%s rejected the plan%s.", s.result.Approval.By, map[bool]string{false: ", without a signature"}[s.result.Approval.Proven]).
			Then("Commit a different change, or run again to ask for a new approval.")
	}
	label(ctx, s.attempt.Run, s.attempt.Item.Name, result.Running)
	s.tell(ctx, "Approved, and planning again")
	// The approval outlasts a Git host that is down, for as long as one could have been waited for.
	s.patientUntil = workflow.Now(ctx).Add(limits.ApprovalWait)
	return s.planAgain(ctx)
}

func (s *slot) await(ctx workflow.Context, awaited *result.Awaited) {
	s.result.Awaiting = awaited
	waiting := gate.AwaitingApproval(s.attempt.ID(), s.attempt.Run.ID, *awaited)
	s.tell(ctx, "Waiting for an approval", waiting.Reason, waiting.Next)
}

// awaitDecision takes signals until the ledger has a decision, while main is watched beside it. Of two that arrive
// together, a rejection wins.
func (s *slot) awaitDecision(ctx workflow.Context, awaited result.Awaited) (v result.Verdict) {
	waiting, stopWaiting := workflow.WithCancel(ctx)
	defer stopWaiting()
	selector := workflow.NewSelector(ctx)
	for _, signal := range []string{job.RejectSignal, job.ApproveSignal} {
		selector.AddReceive(workflow.GetSignalChannel(ctx, signal), func(c workflow.ReceiveChannel, _ bool) {
			// A body that cannot be decoded is dropped, and leaves the decision empty.
			var d job.Decision
			c.ReceiveAsync(&d)
			v = s.hear(ctx, job.Answer{Attempt: s.attempt, Decision: d, Approved: signal == job.ApproveSignal})
		})
	}
	objected := workflow.NewBufferedChannel(ctx, 1)
	workflow.Go(waiting, func(ctx workflow.Context) { objected.Send(ctx, s.watchMain(ctx)) })
	selector.AddReceive(objected, func(c workflow.ReceiveChannel, _ bool) { c.ReceiveAsync(&v) })
	timer := workflow.NewTimerWithOptions(waiting, awaited.Until.Sub(workflow.Now(ctx)), workflow.TimerOptions{Summary: string(result.AwaitApproval)})
	selector.AddFuture(timer, func(workflow.Future) {
		v = result.Blocked.For(result.NotApproved, "Nobody approved the plan within %s.", s.attempt.Run.Limits.ApprovalWait).Then("Run again to ask for a new approval.")
		if len(s.result.Awaiting.ApprovedBy) > 0 {
			v.Reason = fmt.Sprintf("Too few approved the plan within %s. %s", s.attempt.Run.Limits.ApprovalWait, s.result.Awaiting.Who())
		}
	})
	for s.result.Approval == nil && !v.Stops() {
		selector.Select(ctx)
	}
	if ctx.Err() != nil {
		return cancelled
	}
	return v
}

const (
	keptReceipts = 20
	// maxDecision is far above a name and a signature, and far below what a history could not hold.
	maxDecision = 16 << 10
)

// hear has the ledger judge one signal. One that does not count breaks nothing.
func (s *slot) hear(ctx workflow.Context, answer job.Answer) result.Verdict {
	var answered job.Answered
	switch {
	case answer.Digest == "" || strings.TrimSpace(answer.By) == "" && answer.Signature == "" || len(answer.By)+len(answer.Signature) > maxDecision:
		answered.Ignored = `Its body was not {"digest": "…", "by": "…", "signature": "…"}.`
	case answer.Digest != s.result.Awaiting.Digest:
		answered.Ignored = "Its digest was not the one awaited."
	default:
		var err error
		if answered, err = activities.Decide(ctx, answer); err != nil || answered == (job.Answered{}) {
			return orFailure(gate.Over(s.attempt.Number), err)
		} else if s.result.Approval = answered.Decided; answered.Awaiting != nil {
			s.await(ctx, answered.Awaiting)
		}
	}
	//workflowcheck:ignore A digest of three strings is always the same.
	s.receipts = append(s.receipts[max(len(s.receipts)-keptReceipts+1, 0):], job.Receipt{Signal: digest.Of(answer.Decision), Ignored: answered.Ignored})
	return result.Verdict{}
}

// watchMain repeats the check of the revision until that objects. A Git host that is down does not end the wait: the
// check is made again after the approval.
func (s *slot) watchMain(ctx workflow.Context) result.Verdict {
	woken := workflow.GetSignalChannel(ctx, job.WakeSignal)
	for since := workflow.Now(ctx); ; {
		if _, _ = woken.ReceiveWithTimeout(ctx, backoff(ctx, since, firstRecheck, slowestRecheck), nil); ctx.Err() != nil {
			return cancelled
		}
		if admission, err := activities.CheckRevision(ctx, s.attempt); err == nil && admission.Verdict.Stops() {
			s.result.BlockedBy = admission.BlockedBy
			return admission.Verdict
		}
	}
}
