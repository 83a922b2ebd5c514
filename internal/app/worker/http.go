package worker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"pinion/internal/app/client"
	"pinion/internal/app/page"
	"pinion/internal/app/server"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/query"
	"pinion/internal/rules/inventory"
)

// requestTimeout bounds a slow client.
const requestTimeout = 30 * time.Second

// Listen answers the API, the forge, the pages of runs, the health routes and the metrics until the listener is closed.
func (w *Worker) Listen(listener net.Listener, c *client.Client) {
	config := server.Config{
		Token: os.Getenv("PINION_API_TOKEN"), Metrics: w.Metrics.Handler(), Log: w.settings.Log,
		Inventory: resources{query.Reader{Ledger: w.ledger}, w.engine.Attempts, c},
		Ready: func(ctx context.Context) error {
			if _, err := c.CheckHealth(ctx, nil); err != nil {
				return errors.New("Temporal cannot be reached")
			}
			if _, err := w.ledger.Scopes(ctx); err != nil {
				return errors.New("the ledger cannot be reached")
			}
			return nil
		},
	}
	if w.forge != nil {
		config.Hooks, config.Pages = w.forge, page.Handler(w.forge.links, w.reader(c), w.forge.private, w.settings.Log)
	}
	api := http.Server{ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, Handler: server.Handler(config)}
	_ = api.Serve(listener) // It ends when the listener is closed.
}

// resources are the ledger's, for the API.
type resources struct {
	query.Reader
	attempts *attempt.Attempts
	temporal *client.Client
}

// Callback records another system's word on a delegated resource, and wakes the workflow that waits for it.
func (r resources) Callback(ctx context.Context, id inventory.ID, c inventory.Callback) (inventory.Resource, error) {
	about, err := r.Resource(ctx, id)
	if err != nil {
		return inventory.Resource{}, err
	}
	res, err := r.attempts.RecordCallback(ctx, about, c)
	if err != nil {
		return inventory.Resource{}, err
	}
	if res.Request != nil && res.Request.Waiter != "" {
		_ = r.temporal.Wake(ctx, res.Request.Waiter) // The word is recorded, and the workflow also looks by itself.
	}
	return res.Resource, nil
}
