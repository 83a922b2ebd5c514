package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"pinion/activities"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/problem"
	"pinion/internal/result"
)

// While an approval is awaited, main is fetched again at intervals between these two.
const (
	firstRecheck   = 2 * time.Second
	slowestRecheck = 5 * time.Minute
)

// awaitApproval holds no worker and no saved plan. After an approval, the plan is made afresh.
func (s *slot) awaitApproval(ctx workflow.Context) result.Verdict {
	limits, because := s.attempt.Run.Limits, strings.Join(s.preview.Consents, "; ")
	if limits.Unattended {
		return result.Blocked.Because("It needs an approval, and nobody is there to ask: %s.", because).
			Then("Run it in a terminal, or on a standing worker, where starter approve can reach it.")
	}
	since := workflow.Now(ctx)
	awaited := result.Awaited{Digest: s.preview.Digest, Because: s.preview.Consents, Plan: s.preview.Tally, Until: since.Add(limits.ApprovalWait)}
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("Waiting for an approval of %s:\n\n    %s", awaited.Plan, gate.Approve(s.attempt.ID(), awaited.Digest)))

	s.result.Awaiting = &awaited
	if failure, _ := activities.Announce(ctx, job.Announcement{Work: s.attempt.Work, Awaited: awaited}); failure != "" {
		s.result.Warnings = append(s.result.Warnings, unsent(failure))
	}
	v := s.awaitDecision(ctx, since)
	if s.result.Awaiting = nil; v.Stops() {
		return v
	}
	if !s.result.Approval.Approved {
		return result.Blocked.Because("%s rejected the plan.", s.result.Approval.By).Then("Change the commit, or run again to ask anew.")
	}
	s.attempt.Approved = awaited.Digest
	return s.planAgain(ctx)
}

// awaitDecision returns no verdict once there is a decision.
func (s *slot) awaitDecision(ctx workflow.Context, since time.Time) result.Verdict {
	until := s.result.Awaiting.Until
	for {
		s.listen(ctx, min(backoff(ctx, since, firstRecheck, slowestRecheck), until.Sub(workflow.Now(ctx))))
		switch {
		case ctx.Err() != nil:
			return cancelled
		case s.result.Approval != nil:
			return result.Verdict{}
		case !workflow.Now(ctx).Before(until):
			return result.Blocked.Because("Nobody approved the plan within %s.", s.attempt.Run.Limits.ApprovalWait).Then("Run again to ask anew.")
		}
		// A Git host that is down for a moment does not end the wait: the check is repeated after the approval.
		if admission, err := activities.CheckRevision(ctx, s.attempt); err == nil && admission.Verdict.Stops() {
			s.result.BlockedBy = admission.BlockedBy
			return admission.Verdict
		}
	}
}

// listen takes signals until one decides, or the time is up. Of two that arrive together, a rejection wins.
func (s *slot) listen(ctx workflow.Context, d time.Duration) {
	ctx, stopTimer := workflow.WithCancel(ctx)
	defer stopTimer()
	timer := workflow.NewTimerWithOptions(ctx, d, workflow.TimerOptions{Summary: string(result.AwaitApproval)})
	selector := workflow.NewSelector(ctx)
	for _, signal := range []string{job.RejectSignal, job.ApproveSignal} {
		selector.AddReceive(workflow.GetSignalChannel(ctx, signal), func(c workflow.ReceiveChannel, _ bool) {
			// A body that cannot be decoded is dropped, and leaves the decision empty.
			var decision job.Decision
			c.ReceiveAsync(&decision)
			s.decide(ctx, decision, signal == job.ApproveSignal)
		})
	}
	selector.AddFuture(timer, func(workflow.Future) {})
	for s.result.Approval == nil && (!timer.IsReady() || selector.HasPending()) {
		selector.Select(ctx)
	}
}

func (s *slot) decide(ctx workflow.Context, d job.Decision, approved bool) {
	switch awaited := s.result.Awaiting; {
	case d.Digest == "" || strings.TrimSpace(d.By) == "":
		s.ignored = `Its body was not {"digest": "…", "by": "…"}.`
	case d.Digest != awaited.Digest:
		s.ignored = "Its digest was not the one awaited."
	default:
		s.result.Approval = &result.Approval{
			Digest: d.Digest, By: problem.Clip(d.By, 200), Approved: approved, At: workflow.Now(ctx).UTC(), Because: awaited.Because,
		}
	}
}
