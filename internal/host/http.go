package host

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"go.temporal.io/sdk/client"

	"pinion/internal/api"
	"pinion/internal/delivery"
	"pinion/internal/runs"
)

// requestTimeout bounds a slow client.
const requestTimeout = 30 * time.Second

// Listen answers the API, the health routes and the metrics until the listener is closed.
func (h *Host) Listen(listener net.Listener, c *runs.Client, log *slog.Logger) {
	server := http.Server{ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, Handler: api.Handler(api.Config{
		Token: os.Getenv("PINION_API_TOKEN"), Metrics: h.Metrics.Handler(), Log: log,
		Inventory: delivery.Inventory{Reader: delivery.Reader{Ledger: h.config.Ledger}, Wake: c.Wake},
		Ready: func(ctx context.Context) error {
			if _, err := c.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
				return errors.New("Temporal cannot be reached")
			}
			if _, err := h.config.Ledger.Scopes(ctx); err != nil {
				return errors.New("the ledger cannot be reached")
			}
			return nil
		},
	})}
	_ = server.Serve(listener) // It ends when the listener is closed.
}
