package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

const (
	waitFlag = "wait-for-approval"
	// jobWait is enough for an approver who is at hand. A job is billed for each minute of it.
	jobWait = 10 * time.Minute
	// briefWait is too short for anyone to approve before the result gives the same commands.
	briefWait = 10 * time.Second
	// partingTimeout leaves time for the report: GitHub kills a job's step ten seconds after its first signal.
	partingTimeout = 3 * time.Second
)

// errLeft ends the following of a run that awaits an approval.
var errLeft = errors.New("it awaits an approval")

func (o *operation) addWaitFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&o.wait, waitFlag, 0,
		"how long to wait once a run needs only approvals; the command then exits, and the run continues (default: 10m in GitHub Actions, and elsewhere no limit)")
}

func (o *operation) waitFlag() string {
	if o.kind == result.Promote {
		return promoteWaitFlag
	}
	return waitFlag
}

func (o *operation) checkWait() error {
	waitFlag := o.waitFlag()
	switch {
	case o.wait < 0:
		return wrongCallf("--%s cannot be less than 0", waitFlag)
	case o.local && o.flags.Changed(waitFlag):
		return wrongCallf("a run with --local ends with this command, so it cannot be used with --%s", waitFlag)
	}
	return nil
}

// inJob is false with --local, whose run cannot outlive the job, and for a run that never asks for an approval.
func (o *operation) inJob() bool { return inActions() && !o.local && !o.kind.OnlyReads() }

func (o *operation) waitLimit() (_ time.Duration, limited bool) {
	if o.flags.Changed(o.waitFlag()) {
		return o.wait, true
	}
	return jobWait, o.inJob()
}

// attend follows one run until it ends, or until it is left to await an approval by itself.
func (f *follower) attend(ctx context.Context, id result.RunID, own bool, every time.Duration) (result.Run, error) {
	seen := &observer{Watcher: f, slots: map[target.Name]job.SlotStatus{}}
	following, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	defer context.AfterFunc(f.cancelled, func() {
		// GitHub sends the same signals to a job that is cancelled and to one that times out.
		switch s := seen.standing(); {
		case f.inJob() && len(s.awaiting) > 0:
			leave(errLeft)
		case s.revision == "" && f.caller().Attempt > 1 && f.holdsSlots(ctx, id):
			leave(errors.New("no worker has said whether it awaits an approval, so it is not cancelled, and starter status shows its progress"))
		default:
			f.cancel(ctx, id, own)
		}
	})()
	if limit, limited := f.waitLimit(); limited {
		go func() { leave(seen.outwait(following, limit, f.conn.SlotStatus)) }()
	}
	run, err := f.conn.Follow(following, f.kind, id, every, seen)
	if errors.Is(err, errLeft) {
		return f.parting(ctx, id, seen.standing()), nil
	}
	return run, err
}

// holdsSlots needs no worker.
func (f *follower) holdsSlots(ctx context.Context, id result.RunID) bool {
	described, err := f.conn.DescribeWorkflow(ctx, string(id), "") // Cancelling reports a server that is away.
	return err == nil && len(described.RawResponse.GetPendingChildren()) > 0
}

// parting is the result so far of a run that is left.
func (f *follower) parting(ctx context.Context, id result.RunID, s standing) result.Run {
	ctx, cancel := context.WithTimeout(ctx, partingTimeout)
	defer cancel()
	run := result.Run{
		Operation: f.kind, Scope: s.scope, RunKey: result.RunKey{Run: id}, Revision: s.revision, Details: f.conn.Link(id, string(id), ""),
		Targets: []result.Target{},
	}
	var names []target.Name
	for _, t := range s.targets {
		t.Revision = s.revision
		if slot, waits := s.awaiting[t.Target]; waits {
			if slot.Run == id {
				t = withPlan(ctx, f.conn, s.scope.ID(t.Target), slot).Filled()
			}
			t.Verdict, names = gate.AwaitingApproval(s.scope.ID(t.Target), slot.Run, *slot.Awaiting), append(names, t.Target)
		} else if t.Outcome.Final() {
			stored, _ := client.Ask[*job.Detail](ctx, f.conn.Read, job.Question{Topic: job.DetailTopic, Scope: s.scope, RunKey: run.RunKey, Target: t.Target})
			if stored != nil && stored.Outcome == t.Outcome {
				t = stored.Target
			} else if t.Outcome.Good() { // Without its changes, it would seem to have made none.
				run.TargetsOmitted++
				continue
			}
		}
		run.Targets = append(run.Targets, t)
	}
	run.Verdict = result.Pending.For(result.NotApproved, "It awaits an approval (%s). The run is not cancelled: it goes on as %s.", problem.Some(names, 10), id)
	advice := "To follow it:"
	if inActions() {
		advice = "After the approval, run this job again for the result. " + advice
	}
	run.Verdict = run.ThenRun(result.StatusCommand.On(s.scope.ID("")), "%s", advice)
	return run
}

// observer remembers how a run stood when it was last heard of, so that a signal need not wait for a worker's answer.
type observer struct {
	client.Watcher

	mu       sync.Mutex
	progress job.Progress
	slots    map[target.Name]job.SlotStatus
}

// standing is what an observer knows at one moment.
type standing struct {
	scope    target.Scope
	revision tree.Revision
	targets  []result.Target
	awaiting map[target.Name]job.SlotStatus
}

// Progress implements client.Watcher.
func (o *observer) Progress(p job.Progress) {
	o.mu.Lock()
	o.progress = job.Progress{Scope: p.Scope, Revision: p.Revision, Updates: append(o.progress.Updates, p.Updates...)}
	for _, u := range p.Updates {
		delete(o.slots, u.Target)
	}
	o.mu.Unlock()
	o.Watcher.Progress(p)
}

// Slot implements client.Watcher.
func (o *observer) Slot(s job.SlotStatus, w job.Writing) {
	o.note(s)
	o.Watcher.Slot(s, w)
}

func (o *observer) note(s job.SlotStatus) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.slots[s.Target.Target] = s
}

func (o *observer) standing() standing {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := standing{o.progress.Scope, o.progress.Revision, job.Latest(o.progress.Updates), map[target.Name]job.SlotStatus{}}
	for name, slot := range o.slots {
		if slot.Awaiting != nil {
			s.awaiting[name] = slot
		}
	}
	return s
}

func (s standing) works() bool {
	return slices.ContainsFunc(s.targets, func(t result.Target) bool {
		_, waits := s.awaiting[t.Target]
		return t.Outcome == result.Running && !waits
	})
}

// outwait returns errLeft once no Target has been at work for so long, and an approval is what the run lacks. That may be
// the approval of another run, which holds a Target's slot.
func (o *observer) outwait(ctx context.Context, limit time.Duration, slotOf func(context.Context, target.ID) (job.SlotStatus, error)) error {
	for since := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		s := o.standing()
		if s.works() {
			since = time.Now()
			continue
		}
		if time.Since(since) < limit {
			continue
		}
		for _, t := range s.targets {
			// One without a reason has not had its turn yet.
			if t.Outcome == result.Pending && t.Reason != "" {
				if holder, err := slotOf(ctx, s.scope.ID(t.Target)); err == nil {
					o.note(holder)
				}
			}
		}
		if s = o.standing(); len(s.awaiting) > 0 && !s.works() {
			return errLeft
		}
		since = time.Now()
	}
}
