package tfe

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
	tokenVariable  = "TFE_TOKEN"
	addressSetting = "PINION_TFE_ADDRESS"
	defaultAddress = "https://app.terraform.io"

	requestTimeout = 30 * time.Second
	// longestPause covers the window of the limit on listing runs.
	longestPause = time.Minute
	tries        = 4
	maxReply     = 32 << 20
)

// firstPause doubles with each try.
var firstPause = 250 * time.Millisecond

var httpClient = &http.Client{
	Timeout: requestTimeout,
	// To follow a redirect would be to send a write again, and the token with it.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type client struct{ address, token string }

func newClient(site release.Site) (client, error) {
	address := strings.TrimSuffix(cmp.Or(site.Setting(addressSetting), defaultAddress), "/")
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return client{}, fmt.Errorf("the worker's %s is not a plain HTTP address: unset it, or write it as in %s", addressSetting, defaultAddress)
	}
	return client{address, strings.TrimSpace(site.Env[tokenVariable])}, nil
}

func (c client) credential() error {
	if c.token == "" {
		return fmt.Errorf("%s is not set: add it to the Target's secrets, or name it with --pass-env", tokenVariable)
	}
	return nil
}

// resource is JSON:API's envelope round one object's attributes.
type resource[A any] struct {
	Type          string              `json:"type"`
	ID            string              `json:"id,omitempty"`
	Attributes    A                   `json:"attributes"`
	Relationships map[string]relation `json:"relationships,omitempty"`
}

// relation stays unread until it is needed, since it may hold one object, a list or null.
type relation struct {
	Data json.RawMessage `json:"data"`
}

func relate(kind, id string) relation {
	data, _ := json.Marshal(map[string]string{"type": kind, "id": id}) // Strings can always be.
	return relation{data}
}

func (r relation) id() string {
	var one struct{ ID string }
	_ = json.Unmarshal(r.Data, &one) // Anything else has no ID.
	return one.ID
}

type document[D any] struct {
	Data *D
	Meta struct {
		Pagination struct {
			Next int `json:"next-page"`
		}
	}
}

// apiError is an answer other than success. Status 0 is no answer.
type apiError struct {
	status  int
	message string
	wait    time.Duration
}

func (e *apiError) Error() string {
	remedy := "correct what it names"
	switch {
	case e.status == 0:
		return fmt.Sprintf("no answer came from Terraform Enterprise (%s): check the worker's network and %s", e.message, addressSetting)
	case e.passing():
		remedy = "run again later"
	case e.status < http.StatusBadRequest:
		remedy = "check the worker's " + addressSetting
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden, e.status == http.StatusNotFound:
		remedy = "check the name, and that " + tokenVariable + " has the permission for this"
	}
	return fmt.Sprintf("Terraform Enterprise answered %d (%s): %s", e.status, e.message, remedy)
}

// refused means that the request has had no effect.
func (e *apiError) refused() bool { return e.status != 0 && e.status < http.StatusInternalServerError }

func (e *apiError) passing() bool { return !e.refused() || e.status == http.StatusTooManyRequests }

func send[D any](ctx context.Context, c client, method, path string, body io.Reader) (reply document[D], failure *apiError) {
	request, err := http.NewRequestWithContext(ctx, method, c.address+"/api/v2"+path, body)
	if err != nil {
		return reply, &apiError{message: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/vnd.api+json")
	response, err := httpClient.Do(request)
	if err != nil {
		return reply, &apiError{message: cmp.Or(errors.Unwrap(err), err).Error()}
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode < http.StatusMultipleChoices {
		if decoder.Decode(&reply) != nil || reply.Data == nil {
			return reply, &apiError{message: "its reply cannot be read"}
		}
		return reply, nil
	}
	failure = &apiError{status: response.StatusCode, message: http.StatusText(response.StatusCode)}
	var refusal struct {
		Errors []struct{ Title, Detail string }
	}
	if decoder.Decode(&refusal) == nil && len(refusal.Errors) > 0 {
		failure.message = problem.Clip(cmp.Or(refusal.Errors[0].Detail, refusal.Errors[0].Title), 500)
	}
	if failure.status == http.StatusTooManyRequests {
		seconds, _ := strconv.ParseFloat(response.Header.Get("X-RateLimit-Reset"), 64)
		failure.wait = time.Duration(seconds * float64(time.Second))
	}
	return reply, failure
}

// get reads one document. The action completes "cannot …".
func get[D any](ctx context.Context, c client, action, path string) (document[D], error) {
	if err := c.credential(); err != nil {
		return document[D]{}, err
	}
	for try := 0; ; try++ {
		reply, failure := send[D](ctx, c, http.MethodGet, path, nil)
		if failure == nil {
			return reply, nil
		}
		if !failure.passing() || !pause(ctx, try, failure.wait) {
			return reply, fmt.Errorf("cannot %s: %w", action, cmp.Or[error](ctx.Err(), failure))
		}
	}
}

// each visits a list, page by page, until visit returns false.
func each[A any](ctx context.Context, c client, action, path string, visit func(resource[A]) bool) error {
	for page := 1; ; page++ {
		query := url.Values{"page[number]": {strconv.Itoa(page)}, "page[size]": {"100"}}
		reply, err := get[[]resource[A]](ctx, c, action, path+"?"+query.Encode())
		if err != nil {
			return err
		}
		for _, item := range *reply.Data {
			if !visit(item) {
				return nil
			}
		}
		if reply.Meta.Pagination.Next == 0 {
			return nil
		}
	}
}

// write sends a request again only if it was turned away for its rate. It gives the object's ID.
func write[A any](ctx context.Context, c client, method, path string, object resource[A]) (string, *apiError) {
	body, _ := json.Marshal(map[string]resource[A]{"data": object}) // Attributes are plain data.
	for try := 0; ; try++ {
		reply, failure := send[struct{ ID string }](ctx, c, method, path, bytes.NewReader(body))
		if failure == nil {
			return reply.Data.ID, nil
		}
		if failure.status != http.StatusTooManyRequests || !pause(ctx, try, failure.wait) {
			return "", failure
		}
	}
}

// pause reports whether there is a try left, and it has waited for it.
func pause(ctx context.Context, try int, atLeast time.Duration) bool {
	if try >= tries-1 {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(max(firstPause<<try, atLeast), longestPause)):
		return true
	}
}
