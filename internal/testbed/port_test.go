package testbed

import (
	"net"
	"testing"
)

func TestAGivenPortIsKeptFromOtherTestsAndOpenToItsServer(t *testing.T) {
	port := FreePort(t)
	if reserve(t, port) {
		t.Errorf("port %d could be given twice", port)
	}
	server, err := net.Listen("tcp", address(port))
	if err != nil {
		t.Fatal(err)
	}
	_ = server.Close()
}
