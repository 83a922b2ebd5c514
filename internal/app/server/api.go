// Package server serves the inventory, the callbacks of other systems, and a worker's health and metrics over HTTP.
package server

import (
	"cmp"
	"context"
	_ "embed" // For the OpenAPI file.
	"io"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"pinion/internal/rules/inventory"
)

// requestTimeout keeps a stuck ledger or a slow sender from holding a request open.
const requestTimeout = 30 * time.Second

//go:embed openapi.yaml
var openAPI []byte

// Inventory is what the API reads and changes.
type Inventory interface {
	// ResourcesAfter lists the first few chosen resources whose ID is above after, by ID.
	ResourcesAfter(ctx context.Context, f inventory.Filter, after inventory.ID, limit int) ([]inventory.Resource, error)
	// Resource refuses with inventory.ErrNoSuchResource.
	Resource(context.Context, inventory.ID) (inventory.Resource, error)
	// Callback wakes whatever waits for the resource. It refuses with inventory.ErrNoSuchResource or ErrNotDelegated.
	Callback(context.Context, inventory.ID, inventory.Callback) (inventory.Resource, error)
}

// Config is what the API is made of. Only Token, Pages, Hooks and Log may be left out.
type Config struct {
	// Token guards /api. Without one, /api only reads, and only for this machine.
	Token     string
	Inventory Inventory
	// Ready's error is shown to anyone who asks, so it must hold no secret.
	Ready   func(context.Context) error
	Metrics http.Handler
	// Pages serves the page of a run, and checks its link.
	Pages http.Handler
	Hooks Hooks
	Log   *slog.Logger
}

type api struct{ Config }

// route is the one method of a path.
type route struct {
	method, path string
	serve        func(http.ResponseWriter, *http.Request) error
}

func (s api) routes() []route {
	return []route{
		{http.MethodGet, "/api/resources", s.list},
		{http.MethodGet, "/api/resources/{id}", s.show},
		{http.MethodPost, "/api/resources/{id}/external-state", s.callback},
		{http.MethodPost, "/hooks/{project}", s.hook},
		{http.MethodGet, "/api/openapi.yaml", describe},
		{http.MethodGet, "/healthz", alive},
		{http.MethodGet, "/readyz", s.ready},
		{http.MethodGet, "/metrics", s.metrics},
	}
}

// Handler serves every route.
func Handler(config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := api{config}
	mux := http.NewServeMux()
	mux.Handle("/", s.answer(noRoute))
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, s.answer(route.serve))
		mux.Handle(route.path, s.answer(route.wrongMethod))
	}
	if s.Pages != nil {
		mux.Handle("/runs/{link}", s.Pages)
	}
	return s.answer(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// The mux would redirect such a path, and curl takes a redirected callback for a success.
		if r.URL.Path != path.Clean(r.URL.Path) || !path.IsAbs(r.URL.Path) {
			return noRoute(w, r)
		}
		if strings.HasPrefix(r.URL.Path, "/api/") {
			if err := s.admit(w, r); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
		return nil
	})
}

func noRoute(http.ResponseWriter, *http.Request) error {
	return refuse(http.StatusNotFound, "there is no such route: /api/openapi.yaml lists them")
}

func (r route) wrongMethod(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Allow", strings.Replace(r.method, http.MethodGet, "GET, HEAD", 1))
	return refuse(http.StatusMethodNotAllowed, "%s does not take this method: use %s", r.path, r.method)
}

func describe(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI)
	return nil
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok")
	return nil
}

func (s api) ready(w http.ResponseWriter, r *http.Request) error {
	if err := s.Ready(r.Context()); err != nil {
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	return alive(w, r)
}

func (s api) metrics(w http.ResponseWriter, r *http.Request) error {
	s.Metrics.ServeHTTP(w, r)
	return nil
}
