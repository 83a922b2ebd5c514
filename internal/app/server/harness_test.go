package server

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/target"
)

const (
	token      = "the-right-token"
	callbackTo = "/api/resources/42/external-state"
	healthy    = `{"external_state":"Healthy"}`
)

// world is an inventory in memory, and the API over it.
type world struct {
	http.Handler
	resources []inventory.Resource
	taken     []inventory.Callback
	broken    error
	log       strings.Builder
}

func newWorld(token string) *world {
	noon := time.Date(2027, 1, 6, 12, 0, 0, 0, time.UTC)
	prod, dev := target.Scope{Project: "shop", Environment: "prod"}, target.Scope{Project: "blog", Environment: "dev"}
	w := &world{resources: []inventory.Resource{
		{ID: 1, Scope: prod, Application: "pay", Type: inventory.Native, Provider: "aws"},
		{ID: 7, Scope: dev, Application: "web", Type: inventory.External, Provider: "manual"},
		{
			ID: 42, Scope: prod, Target: "vpc", Application: "pay", Name: "vpc", Kind: "vpc", Type: inventory.Delegated,
			Provider: "manual", ExternalState: inventory.WaitingExternal, Detail: "Waiting.", Outputs: target.Values{"zone": []byte(`"a"`)},
			LastSync: noon, Created: noon, Updated: noon,
		},
		{ID: 43, Scope: dev, Application: "web", Type: inventory.Delegated, Provider: "gitops"},
	}}
	w.Handler = Handler(Config{
		Token: token, Inventory: w, Hooks: w, Log: slog.New(slog.NewTextHandler(&w.log, nil)),
		Ready:   func(context.Context) error { return w.broken },
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") }),
	})
	return w
}

// Take has the project 42, and takes any Authorization for a signature.
func (w *world) Take(project target.Project, header http.Header, _ []byte) error {
	if header.Get("Authorization") == "" {
		return forge.ErrUnsigned
	} else if project != "42" {
		return ErrNoProject
	}
	return nil
}

func (w *world) ResourcesAfter(_ context.Context, filter inventory.Filter, after inventory.ID, limit int) ([]inventory.Resource, error) {
	chosen := slices.DeleteFunc(slices.Clone(w.resources), func(r inventory.Resource) bool { return !filter.Matches(r) || r.ID <= after })
	return inventory.Page(chosen, limit), w.broken
}

func (w *world) Resource(_ context.Context, id inventory.ID) (inventory.Resource, error) {
	if i := slices.IndexFunc(w.resources, func(r inventory.Resource) bool { return r.ID == id }); i >= 0 {
		return w.resources[i], w.broken
	}
	return inventory.Resource{}, inventory.ErrNoSuchResource
}

func (w *world) Callback(_ context.Context, id inventory.ID, callback inventory.Callback) (inventory.Resource, error) {
	i := slices.IndexFunc(w.resources, func(r inventory.Resource) bool { return r.ID == id })
	switch {
	case w.broken != nil:
		return inventory.Resource{}, w.broken
	case i < 0:
		return inventory.Resource{}, fmt.Errorf("resource %d: %w", id, inventory.ErrNoSuchResource)
	case w.resources[i].Type != inventory.Delegated:
		return inventory.Resource{}, fmt.Errorf("resource %d: %w", id, inventory.ErrNotDelegated)
	}
	w.taken = append(w.taken, callback)
	if callback.ExternalState != "" {
		w.resources[i].ExternalState = callback.ExternalState
	}
	maps.Copy(w.resources[i].Outputs, callback.Outputs)
	return w.resources[i], nil
}

// ask sends a request with the right token from loopback, unless an edit says otherwise. It opens no connection.
func (w *world) ask(method, path, body string, edits ...func(*http.Request)) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.RemoteAddr, r.Host = "127.0.0.1:5000", "localhost:8081"
	r.Header.Set("Authorization", "Bearer "+token)
	for _, edit := range edits {
		edit(r)
	}
	answer := httptest.NewRecorder()
	w.ServeHTTP(answer, r)
	return answer
}

func (w *world) wantRefusal(t *testing.T, answer *httptest.ResponseRecorder, status int, says string) {
	t.Helper()
	if message := decode[refusal](t, answer, status).Message; !strings.Contains(message, says) {
		t.Errorf("the message %q does not say %q", message, says)
	}
	if len(w.taken) > 0 {
		t.Errorf("a refused request changed the inventory: %v", w.taken)
	}
}

func decode[T any](t *testing.T, answer *httptest.ResponseRecorder, status int) (document T) {
	t.Helper()
	if kind := answer.Header().Get("Content-Type"); answer.Code != status || kind != "application/json" {
		t.Fatalf("got %d as %s, want %d as JSON: %s", answer.Code, kind, status, answer.Body)
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	return document
}
