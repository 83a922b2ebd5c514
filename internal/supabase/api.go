package supabase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"pinion/internal/problem"
	"pinion/internal/release"
)

const (
	tokenVariable   = "SUPABASE_ACCESS_TOKEN"
	endpointSetting = "PINION_SUPABASE_API"
	defaultEndpoint = "https://api.supabase.com"

	// writeTimeout covers the bundling, in which the service fetches the function's dependencies.
	writeTimeout = 5 * time.Minute
	maxTries     = 4
	firstPause   = 250 * time.Millisecond
	// maxPause is the window of the service's rate limit.
	maxPause = time.Minute
	maxReply = 8 << 20
)

// api is the management API, for one project's functions.
type api struct {
	base, token string
	client      *http.Client
}

func newAPI(site release.Site, project string) (api, error) {
	endpoint := strings.TrimRight(cmp.Or(site.Setting(endpointSetting), defaultEndpoint), "/")
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !loopback(u.Hostname())) {
		return api{}, fmt.Errorf("the worker's %s would not protect the token: set it to an https address, or an http one on loopback", endpointSetting)
	}
	return api{
		base:  endpoint + "/v1/projects/" + url.PathEscape(project) + "/functions",
		token: strings.TrimSpace(site.Env[tokenVariable]),
		client: &http.Client{
			// Without idle connections, the transport never sends a request again by itself.
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// deployment is a function as the service describes it.
type deployment struct {
	ID         string `json:"id"`
	Slug       string `json:"slug"`
	Status     string `json:"status"`
	VerifyJWT  bool   `json:"verify_jwt"`
	Entrypoint string `json:"entrypoint_path"`
}

// find gives nil for a function that does not exist. It reads the list, where a 404 cannot be mistaken for that.
func (a api) find(ctx context.Context, slug string) (*deployment, error) {
	if a.token == "" {
		return nil, fmt.Errorf("%s is not set: name it under the Target's secrets", tokenVariable)
	}
	for try := 1; ; try++ {
		body, err := a.send(ctx, queryTimeout, request{method: http.MethodGet})
		if err != nil {
			if rejected(err) && status(err) != http.StatusTooManyRequests || !pause(ctx, try, err) {
				return nil, err
			}
			continue
		}
		var all []deployment
		if err := json.Unmarshal(body, &all); err != nil {
			return nil, fmt.Errorf("the reply is not a list of functions: check the worker's %s", endpointSetting)
		}
		for _, d := range all {
			if d.Slug == slug && d.Status != "REMOVED" {
				return &d, nil
			}
		}
		return nil, nil
	}
}

type request struct {
	method, path, contentType string
	body                      []byte
}

func (a api) send(ctx context.Context, timeout time.Duration, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, a.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.token)
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	reply, err := a.client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no reply came from Supabase (%w): check the worker's network, and run again", err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if reply.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	failure := &answer{status: reply.StatusCode}
	_ = json.Unmarshal(body, failure) // A gateway's page has no message.
	if seconds, err := strconv.Atoi(cmp.Or(reply.Header.Get("Retry-After"), reply.Header.Get("X-RateLimit-Reset"))); err == nil {
		failure.wait = new(time.Duration(seconds) * time.Second)
	}
	return nil, failure
}

// answer is a reply other than success.
type answer struct {
	Message string `json:"message"`
	status  int
	wait    *time.Duration
}

func (a *answer) Error() string {
	remedy := "run again later"
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		remedy = "give a " + tokenVariable + " that may do this in the project"
	case http.StatusNotFound:
		remedy = "check the project's reference"
	case http.StatusPaymentRequired:
		remedy = "remove a function, or change the project's plan"
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		remedy = "correct the function, and list each folder that it imports from under shared"
	}
	return fmt.Sprintf("the service answered %d (%s): %s", a.status, problem.Clip(cmp.Or(a.Message, http.StatusText(a.status)), 1000), remedy)
}

// status is 0 if there was no answer.
func status(err error) int {
	if a, ok := errors.AsType[*answer](err); ok {
		return a.status
	}
	return 0
}

// rejected reports whether the service turned a request down, so that it has had no effect and will have none.
func rejected(err error) bool {
	return status(err) != 0 && status(err) < http.StatusInternalServerError
}

// pause waits before the next try, and reports whether there is to be one.
func pause(ctx context.Context, try int, cause error) bool {
	wait := firstPause << (try - 1)
	if a, ok := errors.AsType[*answer](cause); ok && a.wait != nil {
		wait = *a.wait
	}
	if try >= maxTries || wait > maxPause {
		return false
	}
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}
