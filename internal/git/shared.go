package git

import (
	"context"
	"sync"
)

// sharedCall runs do one at a time. Callers share a run, but never one that began before they called: its answer
// could be older than a push that they know of.
type sharedCall struct {
	do func(context.Context) error

	running sync.Mutex
	mu      sync.Mutex
	// next is the run that has not begun.
	next *sharedRun
}

type sharedRun struct {
	waiting int
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

func (s *sharedCall) call(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run := s.join(ctx)
	defer s.leave(run)
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sharedCall) join(ctx context.Context) *sharedRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &sharedRun{done: make(chan struct{})}
		ctx, s.next.cancel = context.WithCancel(context.WithoutCancel(ctx))
		go s.execute(ctx, s.next)
	}
	s.next.waiting++
	return s.next
}

// leave ends a run once nobody waits for it.
func (s *sharedCall) leave(run *sharedRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if run.waiting--; run.waiting == 0 {
		s.closeToCallers(run)
		run.cancel()
	}
}

func (s *sharedCall) execute(ctx context.Context, run *sharedRun) {
	defer close(run.done)
	s.running.Lock()
	defer s.running.Unlock()
	s.mu.Lock()
	s.closeToCallers(run)
	s.mu.Unlock()
	if run.err = ctx.Err(); run.err == nil {
		run.err = s.do(ctx)
	}
}

func (s *sharedCall) closeToCallers(run *sharedRun) {
	if s.next == run {
		s.next = nil
	}
}
