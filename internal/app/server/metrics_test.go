package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

var prod = target.Scope{Project: "shop", Environment: "prod"}

func empty(context.Context) (inventory.Counts, error) { return nil, nil }

func scrape(t *testing.T, m *Metrics) string {
	t.Helper()
	if _, err := m.registry.Gather(); err != nil {
		t.Fatal(err)
	}
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if answer.Code != http.StatusOK {
		t.Fatalf("the scrape gives %d: %s", answer.Code, answer.Body)
	}
	return answer.Body.String()
}

// wantLines reads a scrape as Prometheus does, without its empty labels.
func wantLines(t *testing.T, scraped string, lines ...string) {
	t.Helper()
	scraped = strings.NewReplacer(",}", "}", "{}", "").Replace(regexp.MustCompile(`\w+="",?`).ReplaceAllString(scraped, ""))
	for _, line := range lines {
		if !strings.Contains(scraped, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestInventoryIsReadAtEachScrape(t *testing.T) {
	resources := []inventory.Resource{
		{Type: inventory.Native, State: inventory.Active},
		{Type: inventory.Native, State: inventory.Failed},
		{Type: inventory.Native, State: inventory.Terminated},
		{Type: inventory.Delegated, ExternalState: inventory.Healthy},
		{Type: inventory.Delegated, ExternalState: inventory.Healthy},
		{Type: inventory.Delegated, ExternalState: inventory.Error},
		{Type: inventory.Delegated, ExternalState: inventory.Unknown},
		{Type: inventory.Delegated, ExternalState: inventory.Error, State: inventory.Terminated},
	}
	var broken error
	m := NewMetrics(func(ctx context.Context) (inventory.Counts, error) {
		if _, ok := ctx.Deadline(); !ok {
			t.Error("the read has no time-out")
		}
		counts := inventory.Counts{}
		for _, r := range resources {
			counts.Add(r, 1)
		}
		return counts, broken
	})
	wantLines(t, scrape(t, m), "pinion_inventory_up 1",
		`pinion_resources{type="native"} 2`, `pinion_resources{type="delegated"} 4`, `pinion_resources{type="external"} 0`,
		"pinion_resources_external_healthy 2", "pinion_resources_external_failed 1",
		`pinion_resources_external{external_state="Unknown"} 1`, `pinion_resources_external{external_state="WaitingExternal"} 0`)

	resources, broken = nil, errors.New("the ledger is down")
	scraped := scrape(t, m)
	wantLines(t, scraped, "pinion_inventory_up 0")
	if strings.Contains(scraped, "pinion_resources") {
		t.Error("a failed read still counts resources")
	}
}

func TestRunsAndWaits(t *testing.T) {
	m := NewMetrics(empty)
	m.Run(result.Apply, prod, result.Succeeded, 2*time.Second)
	m.Run(result.Apply, prod, result.Succeeded, 3*time.Second)
	m.Run(result.Apply, prod, result.Failed, time.Minute)
	m.Wait("gitops", inventory.Healthy, 20*time.Minute)
	m.Wait("\xff", inventory.Error, time.Second)
	wantLines(t, scrape(t, m),
		`pinion_runs_total{environment="prod",operation="Apply",outcome="Succeeded",project="shop"} 2`,
		`pinion_runs_total{environment="prod",operation="Apply",outcome="Failed",project="shop"} 1`,
		`pinion_run_duration_seconds_sum{environment="prod",operation="Apply",project="shop"} 65`,
		`pinion_gitops_wait_duration_seconds_bucket{external_state="Healthy",provider="gitops",le="600"} 0`,
		`pinion_gitops_wait_duration_seconds_bucket{external_state="Healthy",provider="gitops",le="1800"} 1`)
}

func TestTemporalsTagsVary(t *testing.T) {
	m := NewMetrics(empty)
	root := m.Temporal().WithTags(map[string]string{"namespace": "default", "task_queue": "none"})
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() {
			root.WithTags(map[string]string{"task_queue": fmt.Sprint("pinion@host:", i%2), "new-tag": "x"}).Counter("temporal_request").Inc(2)
		})
	}
	workers.Wait()
	root.Counter("temporal_request").Inc(1)
	root.Counter("temporal_request").Inc(-1)
	m.Temporal().Counter("temporal_local_activity_total").Inc(1)
	m.Temporal().Gauge("temporal_num_pollers").Update(5)
	m.Temporal().Gauge("temporal_num_pollers").Update(3)
	m.Temporal().Timer("temporal_request_latency").Record(1500 * time.Millisecond)
	m.Temporal().Gauge("odd.name").Update(1)
	root.Gauge("temporal_request_total").Update(99)
	wantLines(t, scrape(t, m),
		`temporal_request_total{namespace="default",task_queue="pinion@host:0"} 8`,
		`temporal_request_total{namespace="default",task_queue="pinion@host:1"} 8`,
		`temporal_request_total{namespace="default",task_queue="none"} 1`,
		"temporal_local_activity_total 1", "temporal_num_pollers 3", "temporal_request_latency_seconds_sum 1.5", "odd_name 1")
}
