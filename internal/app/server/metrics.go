package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

var (
	// A run takes from a second, when all is current, to hours, when it awaits an approval.
	runBuckets = []float64{1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600}
	// A wait for another team can take days.
	waitBuckets = []float64{10, 60, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600}
)

// Metrics is what one worker measures. It is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry
	runs     *prometheus.CounterVec
	runTimes *prometheus.HistogramVec
	waits    *prometheus.HistogramVec
	temporal *families
}

// NewMetrics makes a registry of its own. Each scrape calls count.
func NewMetrics(count func(context.Context) (inventory.Counts, error)) *Metrics {
	registry := prometheus.NewRegistry()
	temporal := &families{byName: map[string]prometheus.Collector{}}
	registry.MustRegister(census(count), temporal,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	in := promauto.With(registry)
	return &Metrics{
		registry: registry,
		temporal: temporal,
		runs: in.NewCounterVec(prometheus.CounterOpts{
			Name: "pinion_runs_total", Help: "Runs that ended.",
		}, []string{"operation", "project", "environment", "outcome"}),
		runTimes: in.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pinion_run_duration_seconds", Help: "How long runs took.", Buckets: runBuckets,
		}, []string{"operation", "project", "environment"}),
		waits: in.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pinion_gitops_wait_duration_seconds", Help: "How long waits for delegated resources took.", Buckets: waitBuckets,
		}, []string{"provider", "external_state"}),
	}
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: m.registry})
}

// Run records a run that has ended.
func (m *Metrics) Run(op result.Operation, scope target.Scope, outcome result.Outcome, took time.Duration) {
	operation, project, environment := label(op), label(scope.Project), label(scope.Environment)
	m.runs.WithLabelValues(operation, project, environment, label(outcome)).Inc()
	m.runTimes.WithLabelValues(operation, project, environment).Observe(took.Seconds())
}

// Wait records a wait for a delegated resource that has ended in state.
func (m *Metrics) Wait(provider string, state inventory.ExternalState, took time.Duration) {
	m.waits.WithLabelValues(label(provider), label(state)).Observe(took.Seconds())
}

// Temporal is the handler for the options of a Temporal client.
func (m *Metrics) Temporal() client.MetricsHandler { return tagged{families: m.temporal} }

// label replaces bytes that are not UTF-8, at which the Prometheus client panics.
func label[T ~string](value T) string { return strings.ToValidUTF8(string(value), "\uFFFD") }
