package forges

import (
	"context"
	"net/http"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"pinion/internal/platform/endpoint"
)

// visibilityTimeout is short because the reader of a page waits for the answer.
const visibilityTimeout = 5 * time.Second

// IsPrivate asks for a repository as git does, with no credential. It is true only if the forge asks for a login: any
// other answer, or none, may come from a public repository.
func (s *Settings) IsPrivate(ctx context.Context, location string) bool {
	at, err := transport.NewEndpoint(location)
	if err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.cloneAddress(*at)+"/info/refs?service=git-upload-pack", nil)
	if err != nil {
		return false
	}
	answer, err := endpoint.Client(nil, visibilityTimeout).Do(request)
	if err != nil {
		return false
	}
	_ = answer.Body.Close() // Only the status matters.
	return answer.StatusCode == http.StatusUnauthorized
}

// cloneAddress is a repository's address over HTTP, with no credential.
func (s *Settings) cloneAddress(at transport.Endpoint) string {
	at.User, at.Password, at.Path = "", "", "/"+repoPath(&at)+".git"
	if overHTTP(&at) {
		return at.String()
	}
	return s.web.String() + at.Path
}
