package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"pinion/internal/adapter/git"
	"pinion/internal/app/client"
	"pinion/internal/app/render"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// follower shows a run as it goes, asks for its approvals in local mode, and stops it on a signal.
type follower struct {
	*operation
	conn *client.Client
	live *render.Live

	scope     target.Scope
	announced map[digest.Digest]bool
	prompting *sync.Mutex

	// cancelled ends at the first signal, and insisted at the second.
	cancelled, insisted context.Context
}

func (o *operation) newFollower() *follower {
	width := 0
	if os.Getenv("TERM") != "dumb" && !inActions() {
		width, _, _ = term.GetSize(int(os.Stderr.Fd())) // It is 0 for anything but a terminal.
	}
	return &follower{operation: o, live: render.NewLive(o.page(os.Stderr), width), announced: map[digest.Digest]bool{}, prompting: &sync.Mutex{}}
}

func (f *follower) say(format string, args ...any) {
	f.live.Say(func(p render.Page) { fmt.Fprintf(p, format+"\n", args...) })
}

// heedSignals returns a context that ends at the first signal.
func (f *follower) heedSignals(ctx context.Context) (_ context.Context, stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must not end a local worker in the middle of a write.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var cancel, insist func()
	f.cancelled, cancel = context.WithCancel(ctx)
	f.insisted, insist = context.WithCancel(ctx)
	go func() {
		<-signals
		cancel()
		<-signals
		insist()
	}()
	return f.cancelled, func() { signal.Stop(signals) }
}

// follow waits for a run and, where the exit status or a local server's life depends on it, for its replacement.
// It outlasts the first signal, which only cancels the run.
func (f *follower) follow(ctx context.Context, id result.RunID) (result.Run, error) {
	if f.local {
		return f.await(ctx, id, true)
	}
	waiting, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	defer leave(nil)
	defer context.AfterFunc(f.insisted, func() { leave(errors.New("the run continues without this command: starter status shows its progress")) })()
	return f.await(waiting, id, true)
}

func (f *follower) await(ctx context.Context, id result.RunID, own bool) (result.Run, error) {
	f.say("%s: %s", f.kind, id)
	every := time.Second
	if f.live.Width > 0 {
		every = time.Second / 4
	}
	attend := f.attend
	if f.kind == result.Promote {
		attend = f.attendPromotion
	}
	run, err := attend(ctx, id, own, every)
	f.live.Clear()
	f.say("")
	if err != nil || run.SupersededBy == "" || run.Outcome != result.Superseded && !f.local {
		return run, err
	}
	replacement, err := f.await(ctx, run.SupersededBy, f.local)
	run.Replacement = &replacement
	return run, err
}

func (f *follower) cancel(ctx context.Context, id result.RunID, own bool) {
	again := "exits, and leaves the run going"
	if f.local {
		again = "interrupts it"
	}
	if !own {
		f.say("%s may be someone else's run, so it is not cancelled. A second signal %s.", id, again)
	} else if err := f.conn.CancelWorkflow(ctx, string(id), ""); err != nil {
		f.say("The run could not be cancelled: %v", err)
	} else {
		f.say("Cancelling: no further Target starts, and a write that has begun finishes. A second signal %s.", again)
	}
}

// Progress implements client.Watcher.
func (f *follower) Progress(p job.Progress) {
	f.scope = p.Scope
	for _, u := range p.Updates {
		f.live.Update(u)
	}
}

// Slot implements client.Watcher.
func (f *follower) Slot(s job.SlotStatus, w job.Writing) {
	f.live.Step(s.Target.Target, s.Step, w)
	if key := digest.Of(s.Target.Target); s.Step == result.Delegated && !f.announced[key] {
		f.announced[key] = true
		f.say("%s waits for another system. For what, and where: %s", s.Target.Target, result.Call{Command: result.StatusCommand}.Line(f.reaching()))
	}
	if s.Awaiting == nil || f.announced[s.Digest] {
		return
	}
	f.announced[s.Digest] = true
	if limit, limited := f.waitLimit(); limited && limit < briefWait && f.kind != result.Promote {
		f.say("%s needs an approval. The result will say how to give it.", s.Target.Target)
		return
	}
	id := f.scope.ID(s.Target.Target)
	if s = withPlan(f.cancelled, f.conn, id, s); f.local {
		go f.prompt(id, s)
		return
	}
	f.live.Say(func(p render.Page) {
		p.Awaited(id, s)
		fmt.Fprintf(p, "  To approve: %s\n", result.Approve(id, s.Digest).Line(f.reaching()))
	})
}

func (f *follower) prompt(id target.ID, s job.SlotStatus) {
	f.prompting.Lock()
	defer f.prompting.Unlock()
	release := f.live.Hold()
	yes := f.confirm(f.cancelled, id, s, "Approve")
	release()
	if f.cancelled.Err() != nil {
		return
	}
	signal := map[bool]string{true: job.ApproveSignal, false: job.RejectSignal}[yes]
	if err := f.conn.Decide(f.cancelled, id, signal, job.Decision{Digest: s.Digest, By: client.Whoami()}); err != nil {
		f.say("%s is no longer waiting: %v", id.Name, err)
	}
}

// inspectCheckout warns of what a run will not see, and returns the checkout. That is zero if --repo is none, or the
// project was named without it.
func (f *follower) inspectCheckout(ctx context.Context, looking *sync.WaitGroup) checkout {
	top, err := f.top()
	if err != nil || f.project != "" && !f.local && !f.flags.Changed("repo") {
		return checkout{}
	}
	repo, err := git.Open(ctx, git.Source{Location: top})
	if err != nil {
		return checkout{}
	}
	// This looks at every file, and the run need not wait for it.
	looking.Go(func() {
		if f.ref == "" && repo.Edited(ctx) {
			f.say("Warning: the working tree has changes that are not committed, and this run will not see them.")
		}
	})
	settings, _ := registry.ReadSettings(git.WorkingTree(top)) // The run reports what is wrong with them.
	if f.local && repo.Behind(ctx, settings.MainBranch) {
		fmt.Fprintf(os.Stderr, "Warning: this checkout's %s is behind origin's, and the run uses this checkout's. Pull first.\n", settings.MainBranch)
	}
	head, _ := repo.Head(ctx) // Without a commit, the run says what is missing.
	return checkout{repo, head, settings.MainBranch}
}
