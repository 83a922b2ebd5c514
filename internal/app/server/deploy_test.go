package server

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/result"
)

const (
	alerts     = "../../../deploy/prometheus/alerts.yml"
	alertTests = "../../../deploy/prometheus/alerts_test.yml"
	dashboard  = "../../../deploy/grafana/pinion.json"
	manual     = "../../../docs/reference/api.md"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// busy is the scrape of a worker that has done everything once. The SDK keeps its names in an internal package.
func busy(t *testing.T) string {
	m := NewMetrics(empty)
	m.Run(result.Apply, prod, result.Succeeded, time.Second)
	m.Wait("manual", inventory.Healthy, time.Second)
	sdk := m.Temporal().WithTags(map[string]string{"namespace": "default"})
	sdk.Counter("temporal_request_failure").Inc(1)
	sdk.Counter("temporal_workflow_task_execution_failed").Inc(1)
	sdk.Gauge("temporal_worker_task_slots_used").Update(1)
	sdk.Timer("temporal_activity_schedule_to_start_latency").Record(time.Second)
	return scrape(t, m)
}

func TestPromtoolTakesTheScrape(t *testing.T) { promtool(t, busy(t), "check", "metrics") }

func TestAlerts(t *testing.T) {
	promtool(t, "", "check", "rules", alerts)
	promtool(t, "", "test", "rules", alertTests)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alerts), -1) {
		for _, path := range []string{alertTests, manual} {
			if !strings.Contains(read(t, path), alert[1]) {
				t.Errorf("%s lacks %s", path, alert[1])
			}
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, dashboard)), &board); err != nil || len(board.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range board.Panels {
		for j, query := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(query.Expr, "$__rate_interval", "5m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}

func TestEveryNamedMetricExists(t *testing.T) {
	scraped := busy(t)
	for _, path := range []string{alerts, dashboard, manual} {
		for _, name := range regexp.MustCompile(`\b(pinion|temporal)_\w+`).FindAllString(read(t, path), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scraped) {
				t.Errorf("%s names %s, which no scrape has", path, name)
			}
		}
	}
}
