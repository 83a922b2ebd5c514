// Package faults lets a test disturb the requests to a fake HTTP service, and count its writes.
package faults

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Read stands for every request that is no write, where a fault is injected.
const Read = "read"

// Injector is embedded in a fake.
type Injector struct {
	// Mu guards Journal, and the fake's own state.
	Mu      sync.Mutex
	Journal []string
	// Refuse writes an error in the service's own form.
	Refuse func(w http.ResponseWriter, status int, message string)

	faults map[string][]fault
	// closing frees every held reply.
	closing chan struct{}
}

// Serve listens on loopback until the test ends, and gives the URL.
func (s *Injector) Serve(t testing.TB, handler http.Handler) string {
	s.closing = make(chan struct{})
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	return server.URL
}

// fault befalls one request. The faults of one kind of request are used up in the order given.
type fault struct {
	status            int
	drop, lose        bool
	reached, released chan struct{}
}

func (s *Injector) inject(op string, f fault) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	if s.faults == nil {
		s.faults = map[string][]fault{}
	}
	s.faults[op] = append(s.faults[op], f)
}

// HoldAfter lets the next write of this kind take effect, and withholds its reply until release is called.
func (s *Injector) HoldAfter(op string) (reached <-chan struct{}, release func()) {
	f := fault{reached: make(chan struct{}), released: make(chan struct{})}
	s.inject(op, f)
	return f.reached, sync.OnceFunc(func() { close(f.released) })
}

// LoseReply lets the next write of this kind take effect, and then cuts the connection.
func (s *Injector) LoseReply(op string) { s.inject(op, fault{lose: true}) }

// Drop cuts the connection of the next request of this kind, which has no effect.
func (s *Injector) Drop(op string) { s.inject(op, fault{drop: true}) }

// Fail answers the next requests of this kind with a status, such as 429. They have no effect.
func (s *Injector) Fail(op string, status, times int) {
	for range times {
		s.inject(op, fault{status: status})
	}
}

// Writes is the journal of the writes that clients have made.
func (s *Injector) Writes() []string {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	return slices.Clone(s.Journal)
}

// WithFaults runs a handler under the lock, and lets the next fault of its kind befall it.
func (s *Injector) WithFaults(op string, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		f := s.attempt(op, func() { handle(reply, r) })
		if f.reached != nil {
			close(f.reached)
			select {
			case <-f.released:
			case <-s.closing:
			}
		}
		switch {
		case f.drop, f.lose:
			panic(http.ErrAbortHandler)
		case f.status != 0:
			s.Refuse(w, f.status, http.StatusText(f.status))
		default:
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		}
	}
}

func (s *Injector) attempt(op string, handle func()) (f fault) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	if queued := s.faults[op]; len(queued) > 0 {
		f, s.faults[op] = queued[0], queued[1:]
	}
	if f.status == 0 && !f.drop {
		handle()
	}
	return f
}
