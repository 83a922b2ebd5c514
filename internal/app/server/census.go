package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pinion/internal/rules/inventory"
)

// readTimeout is half of Prometheus's default scrape time-out, so that a slow ledger does not lose the whole scrape.
const readTimeout = 5 * time.Second

var (
	inventoryUp = prometheus.NewDesc("pinion_inventory_up",
		"Whether this scrape could read the inventory.", nil, nil)
	resourcesByType = prometheus.NewDesc("pinion_resources",
		"Resources that are not terminated.", []string{"type"}, nil)
	externalHealthy = prometheus.NewDesc("pinion_resources_external_healthy",
		"Delegated resources whose external state is Healthy.", nil, nil)
	externalFailed = prometheus.NewDesc("pinion_resources_external_failed",
		"Delegated resources whose external state is Error.", nil, nil)
	externalByState = prometheus.NewDesc("pinion_resources_external",
		"Delegated resources in each external state.", []string{"external_state"}, nil)
)

// census counts the inventory at each scrape.
type census func(context.Context) (inventory.Counts, error)

func (census) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{inventoryUp, resourcesByType, externalHealthy, externalFailed, externalByState} {
		descs <- desc
	}
}

func (read census) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	counts, err := read(ctx)
	if err != nil {
		gauge(inventoryUp, 0)
		return
	}

	types, states := map[inventory.Type]int{}, map[inventory.ExternalState]int{}
	for class, n := range counts {
		types[class.Type] += n
		states[class.ExternalState] += n
	}
	gauge(inventoryUp, 1)
	gauge(externalHealthy, states[inventory.Healthy])
	gauge(externalFailed, states[inventory.Error])
	for _, typ := range inventory.Types() {
		gauge(resourcesByType, types[typ], string(typ))
	}
	for _, state := range inventory.ExternalStates() {
		gauge(externalByState, states[state], string(state))
	}
}
