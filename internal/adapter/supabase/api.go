package supabase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

const (
	tokenVariable   = "SUPABASE_ACCESS_TOKEN"
	endpointSetting = "PINION_SUPABASE_API"
	defaultEndpoint = "https://api.supabase.com"

	// writeTimeout covers the bundling, in which the service fetches the function's dependencies.
	writeTimeout = 5 * time.Minute
	// maxReply leaves room for the files of a bundle of 20 MB, the most that the CLI may deploy.
	maxReply = 64 << 20
)

var (
	remote  = endpoint.Service{Name: "Supabase", Setting: endpointSetting, Token: tokenVariable}
	backoff = endpoint.Usual()
)

// api is the management API, for one project's functions.
type api struct {
	base, token string
	client      *http.Client
}

func newAPI(site release.Site, project string) (api, error) {
	address, err := endpoint.Address(site.Setting, endpointSetting, defaultEndpoint)
	if err != nil {
		return api{}, err
	}
	return api{
		base:  address + "/v1/projects/" + url.PathEscape(project) + "/functions",
		token: strings.TrimSpace(site.Env[tokenVariable]),
		// Without idle connections, the transport never sends a request again by itself.
		client: endpoint.Client(&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}, 0),
	}, nil
}

// deployment is a function as the service describes it.
type deployment struct {
	ID         string `json:"id"`
	Slug       string `json:"slug"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Version    int    `json:"version"`
	VerifyJWT  *bool  `json:"verify_jwt"`
	Entrypoint string `json:"entrypoint_path"`
	ImportMap  string `json:"import_map_path"`
}

// verifies gives the service's default for a function that has no setting.
func (d deployment) verifies() bool { return d.VerifyJWT == nil || *d.VerifyJWT }

// find gives nil for a function that does not exist. It reads the list, where a 404 cannot be mistaken for that.
func (a api) find(ctx context.Context, slug string) (*deployment, error) {
	list, err := a.read(ctx, request{})
	if err != nil {
		return nil, err
	}
	var all []deployment
	if err := json.Unmarshal(list.body, &all); err != nil {
		return nil, fmt.Errorf("the reply is not a list of functions: check the worker's %s", endpointSetting)
	}
	for _, d := range all {
		if d.Slug == slug && d.Status != "REMOVED" {
			return &d, nil
		}
	}
	return nil, nil
}

func (a api) read(ctx context.Context, r request) (answer, error) {
	if err := remote.Require(a.token); err != nil {
		return answer{}, err
	}
	r.method = http.MethodGet
	for try := 0; ; try++ {
		got, failure := a.send(ctx, queryTimeout, r)
		if failure == nil {
			return got, nil
		}
		if !failure.Passing() || !again(ctx, try, failure) {
			return answer{}, failure
		}
	}
}

type request struct {
	method, path, contentType, accept string
	body                              []byte
}

type answer struct {
	contentType string
	body        []byte
}

func (a api) send(ctx context.Context, timeout time.Duration, r request) (answer, *endpoint.Failure) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, a.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return answer{}, remote.Unanswered(err)
	}
	req.Header.Set("Authorization", "Bearer "+a.token)
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if r.accept != "" {
		req.Header.Set("Accept", r.accept)
	}
	reply, err := a.client.Do(req)
	if err != nil {
		return answer{}, remote.Unanswered(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	switch {
	case reply.StatusCode >= http.StatusMultipleChoices:
		return answer{}, explain(reply, body)
	case err != nil:
		return answer{}, remote.Unanswered(err)
	}
	return answer{reply.Header.Get("Content-Type"), body}, nil
}

func explain(reply *http.Response, body []byte) *endpoint.Failure {
	var said struct{ Message string }
	_ = json.Unmarshal(body, &said) // A gateway's page has no message.
	failure := remote.Answered(reply.StatusCode, problem.Clip(said.Message, 1000))
	failure.Wait = endpoint.RetryAfter(cmp.Or(reply.Header.Get("Retry-After"), reply.Header.Get("X-RateLimit-Reset")))
	switch reply.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		failure.Remedy = "give a " + tokenVariable + " that may do this in the project"
	case http.StatusNotFound:
		failure.Remedy = "check the project's reference"
	case http.StatusPaymentRequired:
		failure.Remedy = "remove a function, or change the project's plan"
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		if reply.Request.Method == http.MethodPost {
			failure.Remedy = "fix the function as that message asks, and commit the files that it imports; with dir, list each folder that it imports from under shared"
		}
	}
	return failure
}

// again gives up at once if the service asks for a longer pause than its rate limit explains.
func again(ctx context.Context, try int, cause *endpoint.Failure) bool {
	return cause.Wait <= endpoint.LongestPause && backoff.Again(ctx, try, cause.Wait)
}
