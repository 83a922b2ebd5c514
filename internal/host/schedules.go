package host

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"pinion/internal/runs"
	"pinion/internal/target"
)

// KeepSchedules makes Temporal's Schedules follow main, now and then at intervals, until ctx ends.
func (h *Host) KeepSchedules(ctx context.Context, c *runs.Client, log *slog.Logger) {
	set := map[target.Scope]string{}
	for h.role != PlanRole {
		schedules, err := h.engine.Schedules(ctx)
		for scope, cron := range schedules {
			if was, known := set[scope]; known && was == cron {
				continue
			}
			failure := c.ScheduleDrift(ctx, scope, cron)
			if err = errors.Join(err, failure); failure == nil {
				set[scope] = cron
			}
		}
		if err != nil && ctx.Err() == nil {
			log.Warn("Drift's schedule could not be brought up to date", "cause", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(h.config.Limits.Follow):
		}
	}
}
