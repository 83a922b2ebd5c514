package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// These ports lie below the range that the system hands out, so no connection takes one before its server does.
const (
	firstPort = 12000
	lastPort  = 32000
)

// FreePort returns a loopback port that nothing listens on. Until the test ends no other call returns it, in any
// process. The port after it is free as well, since Vault takes both.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + 2*rand.IntN((lastPort-firstPort)/2)
		if reserve(t, port) && free(port) && free(port+1) {
			return port
		}
	}
	t.Fatalf("found no free port from %d to %d: stop the servers that hold them", firstPort, lastPort)
	return 0
}

// reserve holds the UDP port of the same number, which is in no server's way.
func reserve(t testing.TB, port int) bool {
	held, err := net.ListenPacket("udp", address(port))
	if err == nil {
		t.Cleanup(func() { _ = held.Close() })
	}
	return err == nil
}

func free(port int) bool {
	listener, err := net.Listen("tcp", address(port))
	return err == nil && listener.Close() == nil
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
