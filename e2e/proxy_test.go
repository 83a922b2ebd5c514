package e2e

import (
	"io"
	"net"
	"net/url"
	"sync"
)

// proxy stands between Pinion and one of the test's own servers, so that the test can cut the line or stall it.
type proxy struct {
	// URL is the server's, with the proxy's port.
	URL string

	mu              sync.Mutex
	changed         *sync.Cond
	cutOff, stalled bool
	waiting         bool
	open            []net.Conn
}

func (w *world) proxy(to string) *proxy {
	address, err := url.Parse(to)
	w.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	server := address.Host
	address.Host = listener.Addr().String()
	p := &proxy{URL: address.String()}
	p.changed = sync.NewCond(&p.mu)
	w.t.Cleanup(func() { _ = listener.Close(); p.set(true, false) })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client, server)
		}
	}()
	return p
}

func (p *proxy) carry(client net.Conn, to string) {
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	p.open = append(p.open, client, server)
	p.mu.Unlock()
	go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := client.Read(buffer)
		if err != nil || !p.passes() {
			return
		}
		_, _ = server.Write(buffer[:n])
	}
}

func (p *proxy) passes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.stalled {
		p.waiting = true
		p.changed.Wait()
	}
	return !p.cutOff
}

func (p *proxy) set(cutOff, stalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cutOff, p.stalled, p.waiting = cutOff, stalled, false; cutOff {
		for _, c := range p.open {
			_ = c.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *proxy) holdsARequest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting
}
