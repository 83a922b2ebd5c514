package worker

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/target"
)

const (
	// visibilityLife spares the forge a request for each reload of a page, and still notices a repository that is made public.
	visibilityLife    = time.Minute
	visibilityTimeout = 5 * time.Second
)

// visibility learns whether a repository is private by asking for it as git does, with no credential.
type visibility struct {
	address string

	mu     sync.Mutex
	asked  time.Time
	closed bool
}

// private implements page.Private.
func (f *atForge) private(ctx context.Context, project target.Project) bool {
	v := f.visibilities[project]
	return v != nil && v.private(ctx, time.Now())
}

// private is true only if the forge has asked for a login. Any other answer, or none, may come from a public repository.
func (v *visibility) private(ctx context.Context, now time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.asked) < visibilityLife {
		return v.closed
	}
	v.asked, v.closed = now, false
	// Every reader shares the answer, so one who leaves must not cut it off.
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodGet, v.address+"/info/refs?service=git-upload-pack", nil)
	if err != nil {
		return false
	}
	if answer, err := endpoint.Client(nil, visibilityTimeout).Do(request); err == nil {
		v.closed = answer.StatusCode == http.StatusUnauthorized
		_ = answer.Body.Close() // Only the status matters.
	}
	return v.closed
}

// cloneAddress is a repository's address over HTTP, with no credential. Web is the forge's, or that of its API.
func cloneAddress(location, web string) string {
	at, err := transport.NewEndpoint(location)
	if err != nil {
		return ""
	}
	at.User, at.Password, at.Path = "", "", "/"+strings.TrimSuffix(strings.Trim(at.Path, "/"), ".git")+".git"
	if strings.HasPrefix(at.Protocol, "http") {
		return at.String()
	}
	web, _, _ = strings.Cut(strings.TrimRight(web, "/"), "/api/v")
	return strings.Replace(web, "://api.github.com", "://github.com", 1) + at.Path
}
