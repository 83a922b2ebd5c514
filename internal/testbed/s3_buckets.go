package testbed

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
)

// NewBucket returns the same server with another empty bucket.
func (s S3Server) NewBucket(t testing.TB) S3Server {
	t.Helper()
	s.Bucket = "b" + strings.ToLower(rand.Text())
	check(t, await(context.Background(), s.ready))
	return s
}

// Settings are the lines of Backend but for its bucket. They also fit a file for -backend-config, and the config
// of a terraform_remote_state.
func (s S3Server) Settings() string {
	lines := strings.Split(strings.TrimSpace(s.Backend()), "\n")
	return strings.Join(lines[2:len(lines)-1], "\n")
}
