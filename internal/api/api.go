// Package api serves the inventory, the callbacks of other systems, and a worker's health and metrics over HTTP.
package api

import (
	"context"
	"log/slog"
	"net/http"

	"pinion/internal/inventory"
)

// Inventory is what the API reads and changes.
type Inventory interface {
	// Resources come sorted by ID.
	Resources(context.Context, inventory.Filter) ([]inventory.Resource, error)
	// Callback wakes whatever waits for the resource. It refuses with inventory.ErrNoSuchResource or ErrNotDelegated.
	Callback(context.Context, inventory.ID, inventory.Callback) (inventory.Resource, error)
}

// Config is what the API is made of.
type Config struct {
	Token     string
	Inventory Inventory
	Ready     func(context.Context) error
	Metrics   http.Handler
	Log       *slog.Logger
}

// Handler serves every route.
func Handler(Config) http.Handler { return http.NotFoundHandler() }
