package fakeflare

import "sync"

// fault befalls one request. The faults of one kind of request are used up in the order given.
type fault struct {
	status            int
	drop, lose        bool
	reached, released chan struct{}
}

func (s *Server) inject(op string, f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[op] = append(s.faults[op], f)
}

// HoldAfter lets the next write of this kind take effect, and withholds its reply until release is called.
func (s *Server) HoldAfter(op string) (reached <-chan struct{}, release func()) {
	f := fault{reached: make(chan struct{}), released: make(chan struct{})}
	s.inject(op, f)
	return f.reached, sync.OnceFunc(func() { close(f.released) })
}

// LoseReply lets the next write of this kind take effect, and then cuts the connection.
func (s *Server) LoseReply(op string) { s.inject(op, fault{lose: true}) }

// Drop cuts the connection of the next request of this kind, which has no effect.
func (s *Server) Drop(op string) { s.inject(op, fault{drop: true}) }

// Fail answers the next requests of this kind with a status, such as 429. They have no effect.
func (s *Server) Fail(op string, status, times int) {
	for range times {
		s.inject(op, fault{status: status})
	}
}

// FailDeployment makes the next Pages deployment start, and end in failure.
func (s *Server) FailDeployment() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doomed = true
}
