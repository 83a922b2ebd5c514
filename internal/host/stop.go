package host

import (
	"context"
	"sync"
	"time"
)

const (
	// linger lets the slots whose writes have just ended report, in case no other worker is there to do it.
	linger = 2 * time.Second
	// farewell bounds the wait for Temporal to take the last results. The ledger has them already.
	farewell = 5 * time.Second
)

// Interrupt asks every running program to stop, once.
func (h *Host) Interrupt() { h.engine.Interrupt() }

// Drain takes no more work, and lets what is running finish. When ctx ends, that is interrupted.
func (h *Host) Drain(ctx context.Context) {
	defer context.AfterFunc(ctx, h.Interrupt)()
	busy := h.engine.Busy()
	h.engine.Drain()
	var stopping sync.WaitGroup
	for _, w := range h.working {
		stopping.Go(w.Stop)
	}
	h.engine.Wait()
	within(farewell, stopping.Wait)
	if h.deciding != nil {
		if busy {
			time.Sleep(linger)
		}
		within(farewell, h.deciding.Stop)
	}
}

// Abandon is Drain for a worker whose Temporal server is about to go, or has gone.
func (h *Host) Abandon() {
	h.engine.Drain()
	h.engine.Wait()
}

func within(limit time.Duration, wait func()) {
	done := make(chan struct{})
	go func() { wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
