package fakebase

import (
	"net/http"
	"sync"
)

// fault stands between one request and its serving. Those of one kind take requests in the order of their injection.
type fault func(serve func() reply) reply

func (s *Server) inject(op string, f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[op] = append(s.faults[op], f)
}

func (s *Server) nextFault(op string) fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.faults[op]
	if len(waiting) == 0 {
		return func(serve func() reply) reply { return serve() }
	}
	s.faults[op] = waiting[1:]
	return waiting[0]
}

// HoldAfter serves the next request of a kind, and withholds the reply until it is released.
func (s *Server) HoldAfter(op string) (reached <-chan struct{}, release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	s.inject(op, func(serve func() reply) reply {
		answer := serve()
		close(held)
		select {
		case <-released:
		case <-s.closing:
		}
		return answer
	})
	return held, sync.OnceFunc(func() { close(released) })
}

// LoseReply serves the next request of a kind, and cuts the connection.
func (s *Server) LoseReply(op string) {
	s.inject(op, func(serve func() reply) reply {
		serve()
		panic(http.ErrAbortHandler)
	})
}

// Fail answers the next requests of a kind with these statuses, such as 429, and does not serve them.
func (s *Server) Fail(op string, statuses ...int) {
	for _, status := range statuses {
		s.inject(op, func(func() reply) reply { return refuse(status, http.StatusText(status)) })
	}
}
