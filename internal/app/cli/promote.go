package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/app/render"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const (
	promoteWaitFlag = "wait"
	// slowestLook is the longest time between two questions about a promotion that only waits.
	slowestLook = 15 * time.Second
)

func (s *starter) promote() *cobra.Command {
	o := &operation{starter: s, kind: result.Promote}
	cmd := &cobra.Command{
		Use: "promote", Short: "Apply main to each environment in order", Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			if s.env != "" || len(s.targets) > 0 {
				return o.report(result.Run{}, wrongCallf("a promotion carries a whole commit, so it takes no --env or --target: --to names its last environment"))
			}
			return o.perform(ctx)
		}),
	}
	cmd.Flags().StringVar(&o.to, "to", "", "stop at this `environment`, and apply only those that lead to it (default: all)")
	cmd.Flags().StringVar(&o.ref, "ref", "", "the commit (default: main's head)")
	cmd.Flags().DurationVar(&o.wait, promoteWaitFlag, 0,
		"how long to follow a promotion that is only waiting; the command then exits, and the promotion continues (default: 10m in GitHub Actions, and elsewhere no limit)")
	cmd.Flags().BoolVar(&o.detach, "detach", false, "print the run's ID, and do not wait")
	s.reach(cmd, true)
	_, _ = cmd.Flags().MarkHidden("env"), cmd.Flags().MarkHidden("target") // They fail only for an unknown flag.
	return cmd
}

// promotionFollower shows each environment's turn, and each of their Applies as any other is shown.
type promotionFollower struct {
	*follower
	id      result.RunID
	project target.Project
	said    map[target.Environment]result.Verdict
	watches sync.WaitGroup

	mu sync.Mutex
	// soFar is the ledger's latest word, and applies has an observer for each Apply that it has named.
	soFar   *result.Run
	applies map[result.RunID]*observer
}

// attendPromotion follows one until it ends, or until it is left to wait by itself.
func (f *follower) attendPromotion(ctx context.Context, id result.RunID, own bool, every time.Duration) (result.Run, error) {
	p := &promotionFollower{follower: f, id: id, project: f.scope.Project, said: map[target.Environment]result.Verdict{}, applies: map[result.RunID]*observer{}}
	following, leave := context.WithCancelCause(ctx)
	defer p.watches.Wait()
	defer leave(nil)
	defer context.AfterFunc(f.cancelled, func() {
		if waits, _ := p.onlyWaits(); waits && f.inJob() {
			leave(errLeft)
		} else {
			f.cancel(ctx, id, own)
		}
	})()
	p.watches.Go(func() { leave(p.watch(following, every)) })
	run, err := f.conn.Promoted(following, p.project, id)
	if !errors.Is(err, errLeft) {
		leave(nil)
		p.watches.Wait()
		p.finish(run)
		return run, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	run = *p.soFar
	run.Verdict = result.Pending.For(run.Cause, "%s The promotion is not cancelled: it goes on as %s.", run.Reason, id).
		ThenRun(result.Call{Command: result.StatusCommand}, "To follow it:")
	return run, nil
}

// finish gives its last line to each Target and environment that has had one. The watching must have ended.
func (p *promotionFollower) finish(run result.Run) {
	for _, env := range run.Environments {
		if seen := p.applies[env.Run]; seen != nil {
			seen.Progress(job.Progress{Scope: env.Scope, Revision: env.Revision, Updates: job.Unheard(seen.progress.Updates, env.Targets)})
		}
		if said, began := p.said[env.Environment]; began && said != env.Verdict {
			p.live.Say(func(page render.Page) { page.Stage(env) })
		}
	}
}

// watch returns errLeft once the promotion has only waited for the limit, or is known to wait beyond it.
func (p *promotionFollower) watch(ctx context.Context, every time.Duration) error {
	limit, limited := p.waitLimit()
	for since := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(since)/8, every), slowestLook)):
		}
		run, _ := client.Ask[*result.Run](ctx, p.conn.Read, job.Question{Topic: job.RunTopic, Scope: target.Scope{Project: p.project}, RunKey: result.RunKey{Run: p.id}})
		if run == nil || run.Outcome.Final() {
			continue // The next look catches up, and the result does not depend on it.
		}
		p.show(ctx, run, every)
		if waits, until := p.onlyWaits(); !waits {
			since = time.Now()
		} else if limited && (time.Since(since) >= limit || until.After(since.Add(limit))) {
			return errLeft
		}
	}
}

func (p *promotionFollower) show(ctx context.Context, run *result.Run, every time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.soFar = run
	for _, env := range run.Environments {
		if env.Verdict != p.said[env.Environment] && (env.Outcome != result.Pending || env.Cause != "") {
			p.said[env.Environment] = env.Verdict
			p.live.Say(func(page render.Page) { page.Stage(env) })
		}
		if env.Outcome != result.Running || p.applies[env.Run] != nil {
			continue
		}
		// Two environments may have a Target of one name, so each Apply has plain lines of its own.
		apply := &follower{
			operation: p.operation, conn: p.conn, live: render.NewLive(p.page(os.Stderr), 0), announced: map[digest.Digest]bool{},
			prompting: p.prompting, cancelled: p.cancelled, insisted: p.insisted,
		}
		seen := &observer{Watcher: apply, slots: map[target.Name]job.SlotStatus{}}
		p.applies[env.Run] = seen
		p.watches.Go(func() { p.conn.Watch(ctx, result.Apply, env.Run, every, seen) })
	}
}

// onlyWaits reports whether no Target is at work. Until is the earliest known end of a wait, if all have one.
func (p *promotionFollower) onlyWaits() (waits bool, until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.soFar == nil {
		return false, until
	}
	var ends []time.Time
	for _, env := range p.soFar.Environments {
		switch {
		case env.Outcome == result.Running:
			if s := p.applies[env.Run].standing(); len(s.awaiting) == 0 || s.works() {
				return false, until
			}
			ends = append(ends, time.Time{})
		case env.Cause == result.Soaking || env.Cause == result.Frozen || env.Outcome == result.Pending && env.Cause == result.CheckFailed:
			ends = append(ends, env.Until)
		}
	}
	if len(ends) == 0 {
		return false, until
	}
	return true, slices.MinFunc(ends, time.Time.Compare)
}
