package fakebase

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes connections on to a PostgreSQL that speaks without TLS, and can interfere with the next COMMIT.
type Relay struct {
	// URL is the database's, by way of the relay.
	URL string

	listener net.Listener
	closing  chan struct{}
	next     atomic.Pointer[commitFault]
}

// commitFault runs once the server has answered the COMMIT, and says whether to pass that on. A nil one cuts the
// connection before the server sees the COMMIT.
type commitFault func() (pass bool)

// StartRelay relays to the database at a URL until the test ends.
func StartRelay(t testing.TB, database string) *Relay {
	t.Helper()
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	upstream := u.Host
	u.Host = listener.Addr().String()
	r := &Relay{URL: u.String(), listener: listener, closing: make(chan struct{})}
	t.Cleanup(func() {
		r.Refuse()
		close(r.closing)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, upstream)
		}
	}()
	return r
}

// HoldAfterCommit lets the next COMMIT take effect, and withholds the reply until it is released.
func (r *Relay) HoldAfterCommit() (reached <-chan struct{}, release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	r.next.Store(new(commitFault(func() bool {
		close(held)
		select {
		case <-released:
		case <-r.closing:
		}
		return true
	})))
	return held, sync.OnceFunc(func() { close(released) })
}

// LoseReply lets the next COMMIT take effect, and cuts the connection.
func (r *Relay) LoseReply() { r.next.Store(new(commitFault(func() bool { return false }))) }

// LoseCommit cuts the connection in place of the next COMMIT.
func (r *Relay) LoseCommit() { r.next.Store(new(commitFault)) }

// Refuse turns away every later connection.
func (r *Relay) Refuse() { _ = r.listener.Close() }

func (r *Relay) serve(client net.Conn, upstream string) {
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		_ = client.Close()
		return
	}
	var due atomic.Pointer[commitFault]
	go pump(client, server, func([]byte) bool {
		f := due.Swap(nil)
		return f == nil || (*f)()
	})
	pump(server, client, func(message []byte) bool {
		if !bytes.Equal(message, []byte("Q\x00\x00\x00\x0bCOMMIT\x00")) {
			return true
		}
		f := r.next.Swap(nil)
		if f != nil && *f == nil {
			return false
		}
		due.Store(f)
		return true
	})
}

// pump copies for as long as pass agrees, and then closes both ends.
func pump(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
