package host

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.temporal.io/sdk/client"

	"pinion/internal/ledger"
	"pinion/internal/runs"
	"pinion/internal/target"
)

const healthTimeout = 3 * time.Second

// ServeHealth answers /healthz until the listener is closed: 200 while Temporal and the ledger can be reached.
func (h *Host) ServeHealth(listener net.Listener, c *runs.Client) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
		defer cancel()
		if _, err := c.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
		} else if h.config.Ledger.View(ctx, target.Scope{}, func(tx *ledger.Tx) error { _, err := tx.Records(); return err }) != nil {
			http.Error(w, "the ledger cannot be reached", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := http.Server{Handler: routes, ReadHeaderTimeout: healthTimeout}
	_ = server.Serve(listener) // It ends when the listener is closed.
}
