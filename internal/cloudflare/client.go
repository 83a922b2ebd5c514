// Package cloudflare releases Workers, Pages sites and the routing Worker through Cloudflare's REST API.
package cloudflare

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
	tokenVariable   = "CLOUDFLARE_API_TOKEN"
	endpointSetting = "PINION_CLOUDFLARE_API"
	defaultEndpoint = "https://api.cloudflare.com/client/v4"

	readTimeout = 30 * time.Second
	// transferTimeout lets the largest upload or download through a slow link.
	transferTimeout = 5 * time.Minute
	// lastLook is all that a cancelled write may spend on learning what it did.
	lastLook = 5 * time.Second
	// longestPause caps Retry-After, which Cloudflare may set to five minutes.
	longestPause = time.Minute
	tries        = 4
	maxReply     = 64 << 20
)

// firstPause doubles with each try.
var firstPause = 250 * time.Millisecond

type client struct {
	endpoint, token string
	http            *http.Client
}

func newClient(site release.Site) (*client, error) {
	endpoint := cmp.Or(site.Setting(endpointSetting), defaultEndpoint)
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the worker's %s is not an HTTP address: unset it, or write it as in %s", endpointSetting, defaultEndpoint)
	}
	return &client{
		endpoint: strings.TrimSuffix(endpoint, "/"),
		token:    strings.TrimSpace(site.Env[tokenVariable]),
		http: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
			// To follow a redirect would be to send a write again, and the token with it.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

type request struct {
	// action completes "cannot …".
	action       string
	method, path string
	body         payload
	// token replaces the API token.
	token string
	// unserved marks a write that no visitor can see, so that its late arrival would be no surprise.
	unserved bool
	// info receives what a page says about its list.
	info *pageInfo
}

// apiError is an answer other than success. Status 0 is no answer.
type apiError struct {
	status, code int
	message      string
	retryAfter   time.Duration
}

func (e *apiError) Error() string {
	if e.status == 0 {
		return fmt.Sprintf("no answer came from Cloudflare (%s): check the worker's network and %s", e.message, endpointSetting)
	}
	remedy := "correct what it names"
	switch {
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden:
		remedy = "check the account, and that " + tokenVariable + " has the permission for this"
	case e.passing():
		remedy = "run again later"
	}
	return fmt.Sprintf("Cloudflare answered %d (%s): %s", e.status, e.message, remedy)
}

func (e *apiError) passing() bool {
	return e.status == 0 || e.status == http.StatusTooManyRequests || e.status >= http.StatusInternalServerError
}

// final means that the API itself has finished with the request. A gateway's error does not say so.
func (e *apiError) final() bool { return e.code != 0 || !e.passing() }

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[*apiError](err)
	return ok && failure.code == code
}

func (c *client) send(ctx context.Context, r request, timeout time.Duration, result any) error {
	if c.token == "" {
		return fmt.Errorf("%s is not set: add it to the Target's secrets, or name it with --pass-env", tokenVariable)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, r.method, c.endpoint+r.path, bytes.NewReader(r.body.data))
	if err != nil {
		return err
	}
	out.Header.Set("Authorization", "Bearer "+cmp.Or(r.token, c.token))
	if r.body.mediaType != "" {
		out.Header.Set("Content-Type", r.body.mediaType)
	}
	response, err := c.http.Do(out)
	if err != nil {
		return &apiError{message: withoutURL(err).Error()}
	}
	defer response.Body.Close()

	reply := struct {
		Success bool
		Result  json.RawMessage
		Info    json.RawMessage `json:"result_info"`
		Errors  []struct {
			Code    int
			Message string
		}
	}{}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply)
	if err == nil && reply.Success && result != nil {
		err = json.Unmarshal(reply.Result, result)
	}
	if err == nil && reply.Info != nil && r.info != nil {
		err = json.Unmarshal(reply.Info, r.info)
	}
	switch ok := response.StatusCode < http.StatusMultipleChoices; {
	case ok && err != nil:
		return &apiError{message: "its reply cannot be read"}
	case ok && reply.Success:
		return nil
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	failure := &apiError{status: response.StatusCode, message: http.StatusText(response.StatusCode), retryAfter: time.Duration(seconds) * time.Second}
	if len(reply.Errors) > 0 {
		failure.code = reply.Errors[0].Code
		failure.message = fmt.Sprintf("code %d, %s", failure.code, problem.Clip(reply.Errors[0].Message, 500))
	}
	return failure
}

func (c *client) get(ctx context.Context, action, path string, result any) error {
	return c.read(ctx, request{action: action, method: http.MethodGet, path: path}, result)
}

func (c *client) read(ctx context.Context, r request, result any) error {
	for try := 0; ; try++ {
		err := c.send(ctx, r, readTimeout, result)
		if err == nil {
			return nil
		}
		failure, ok := errors.AsType[*apiError](err)
		if !ok || !failure.passing() || try == tries-1 || !pause(ctx, try, failure.retryAfter) {
			return fmt.Errorf("cannot %s: %w", r.action, cmp.Or(ctx.Err(), err))
		}
	}
}

// evidence asks the service whether a write has taken effect.
type evidence func(context.Context) (bool, error)

// write sends a request again only if it was turned away for its rate and has left no trace. Cloudflare has no
// idempotency keys, so any other doubt is settled by looking.
func (c *client) write(ctx context.Context, r request, result any, took evidence) error {
	for try := 0; ; try++ {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped before it could %s: %w", r.action, ctx.Err())
		}
		err := c.send(ctx, r, transferTimeout, result)
		if err == nil {
			return nil
		}
		failure, ok := errors.AsType[*apiError](err)
		err = fmt.Errorf("cannot %s: %w", r.action, cmp.Or(ctx.Err(), err))
		switch {
		case !ok || !failure.passing():
			return err
		case failure.status != http.StatusTooManyRequests:
			switch done, blind := settle(ctx, took); {
			case done:
				return nil
			case r.unserved, failure.final() && blind == nil:
				return err
			}
			return fmt.Errorf("%w: %w", release.ErrUnknown, err)
		case try == tries-1 || !pause(ctx, try, failure.retryAfter):
			return err
		}
		if done, err := took(ctx); done || err != nil {
			return err
		}
	}
}

// settle looks a few times, since a write that lost its reply may still be under way.
func settle(ctx context.Context, took evidence) (bool, error) {
	for try := 0; ctx.Err() == nil; try++ {
		if done, err := took(ctx); done || ctx.Err() == nil && (err != nil || try == tries-1) {
			return done, err
		}
		pause(ctx, try, 0)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	return took(ctx)
}

// pause reports whether it waited to the end.
func pause(ctx context.Context, try int, atLeast time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(max(firstPause<<try, atLeast), longestPause)):
		return true
	}
}

// withoutURL drops the address from a transport's error, since its query may hold a signature.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func withoutQuery(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address
}
