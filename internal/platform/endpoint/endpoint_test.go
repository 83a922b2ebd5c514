package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pinion/internal/platform/endpoint"
)

func set(value string) func(string) string { return func(string) string { return value } }

func TestAddressesThatProtectTheToken(t *testing.T) {
	for value, want := range map[string]string{
		"":                        "https://usual.invalid",
		"https://api.invalid/v4/": "https://api.invalid/v4",
		"https://me@api.invalid":  "https://me@api.invalid",
		"http://localhost:8080":   "http://localhost:8080",
		"http://127.0.0.2":        "http://127.0.0.2",
		"http://[::1]:8080":       "http://[::1]:8080",
	} {
		if got, err := endpoint.Address(set(value), "API", "https://usual.invalid"); got != want || err != nil {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
}

func TestRefusedAddresses(t *testing.T) {
	for value, want := range map[string]string{
		"http://api.invalid":             "would send a credential over plain http",
		"HTTP://api.invalid":             "would send a credential over plain http",
		"http://192.0.2.1":               "would send a credential over plain http",
		"http://localhost.invalid":       "would send a credential over plain http",
		"http://127.0.0.1.invalid":       "would send a credential over plain http",
		"http://localhost@api.invalid":   "would send a credential over plain http",
		"api.invalid":                    "is not an HTTP address",
		"ftp://localhost":                "is not an HTTP address",
		"https://":                       "is not an HTTP address",
		"https://me:hunter2@[":           "is not an HTTP address",
		"https://me:hunter2@api.invalid": "holds a user or password",
	} {
		got, err := endpoint.Address(set(value), "API", "https://usual.invalid")
		if err == nil {
			got, err = endpoint.ShownAddress(set(got), "API", "https://usual.invalid")
		}
		if text := fmt.Sprint(err); got != "" || !strings.Contains(text, "API "+want) || strings.Contains(text, "hunter2") {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
}

func TestClientFollowsNoRedirect(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer server.Close()
	reply, err := endpoint.Client(http.DefaultTransport, time.Minute).Post(server.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusTemporaryRedirect || reply.Request.URL.Path != "" {
		t.Errorf("%s answered %s", reply.Request.URL, reply.Status)
	}
}

func TestWhatAStatusMeans(t *testing.T) {
	service := endpoint.Service{Name: "Acme", Setting: "ACME_API", Token: "ACME_TOKEN"}
	for status, want := range map[int]struct {
		refused, passing bool
		remedy           string
	}{
		0:   {false, true, "check the worker's network and ACME_API"},
		200: {true, false, "change the declaration or the account as that message asks, and run again"},
		302: {true, false, "check the worker's ACME_API"},
		403: {true, false, "ACME_TOKEN has the permission for this"},
		422: {true, false, "change the declaration or the account as that message asks, and run again"},
		429: {true, true, "run again later"},
		500: {false, true, "run again later"},
	} {
		f := service.Answered(status, "")
		if f.Refused() != want.refused || f.Passing() != want.passing || !strings.HasSuffix(f.Error(), want.remedy) {
			t.Errorf("%d: refused %t, passing %t: %v", status, f.Refused(), f.Passing(), f)
		}
	}
}

func TestDelayIsTheLongerOfBackoffAndRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": time.Second, "0": time.Second, "-5": time.Second, "NaN": time.Second, "soon": time.Second,
		"1.5": 1500 * time.Millisecond, "300": endpoint.LongestPause, "1e300": endpoint.LongestPause,
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat):  endpoint.LongestPause,
		time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat): time.Second,
	} {
		if got := endpoint.Usual().Delay(2, endpoint.RetryAfter(header)); got != want {
			t.Errorf("%q waits %s, want %s", header, got, want)
		}
	}
}

func TestAgainEndsWithTheTriesOrTheContext(t *testing.T) {
	b := endpoint.Backoff{Tries: 2}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if first, last, late := b.Again(t.Context(), 0, 0), b.Again(t.Context(), 1, 0), b.Again(ended, 0, time.Hour); !first || last || late {
		t.Errorf("after the first try %t, after the last %t, once cancelled %t", first, last, late)
	}
}

// network answers in place of the real one, and notes what would have been sent.
type network struct{ sent []string }

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	n.sent = append(n.sent, request.URL.Scheme+" "+request.URL.Path)
	reply := httptest.NewRecorder()
	if request.URL.Path == "/moved" {
		http.Redirect(reply, request, "http://me:hunter2@site.invalid/plain", http.StatusFound)
	}
	return reply.Result(), nil
}

func TestAWebhookOrALoginIsNeverSentInTheClear(t *testing.T) {
	n, usual := &network{}, http.DefaultTransport
	http.DefaultTransport = n
	defer func() { http.DefaultTransport = usual }()
	get := func(address string) error {
		_, err := endpoint.Get(t.Context(), address, 0, 1)
		return err
	}
	post := func(address string) error { return endpoint.Post(t.Context(), address, nil) }
	for _, err := range []error{post("http://hooks.invalid/hunter2"), get("http://me:hunter2@site.invalid/login"), get("https://site.invalid/moved")} {
		if !errors.As(err, new(*endpoint.UnprotectedError)) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
	if err := errors.Join(post("https://hooks.invalid/hook"), get("http://site.invalid/open"), get("http://me:hunter2@localhost/near")); err != nil {
		t.Error(err)
	}
	if got := strings.Join(n.sent, ", "); got != "https /moved, https /hook, http /open, http /near" {
		t.Errorf("sent %s", got)
	}
}
