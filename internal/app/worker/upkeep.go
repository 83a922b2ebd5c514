package worker

import (
	"context"
	"errors"

	"pinion/internal/app/client"
	"pinion/internal/engine/query"
	"pinion/internal/engine/steps"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/target"
)

// KeepUp starts what should go on by itself, now and then at intervals, until ctx ends: the watching of the forge,
// Drift's schedules as main declares them, and the following of delegated resources.
func (w *Worker) KeepUp(ctx context.Context, c *client.Client) {
	set := map[target.Scope]string{}
	go w.passOn(ctx, c)
	for starting := true; w.settings.Role != PlanRole; starting = false {
		if err := w.keepWatching(ctx, c, starting); err != nil && ctx.Err() == nil {
			w.settings.Log.Warn("Polling the forge could not be started", "cause", err)
		}
		if err := w.keepFollowing(ctx, c); err != nil && ctx.Err() == nil {
			w.settings.Log.Warn("Polling delegated resources could not be started", "cause", err)
		}
		if err := w.keepSchedules(ctx, c, set); err != nil && ctx.Err() == nil {
			w.settings.Log.Warn("Drift's schedule could not be brought up to date", "cause", err)
		}
		if endpoint.Sleep(ctx, w.settings.Limits.Follow) != nil {
			return
		}
	}
}

func (w *Worker) keepSchedules(ctx context.Context, c *client.Client, set map[target.Scope]string) error {
	schedules, err := w.engine.Runs.Schedules(ctx)
	for scope, cron := range schedules {
		if was, known := set[scope]; known && was == cron {
			continue
		}
		failure := c.ScheduleDrift(ctx, scope, cron)
		if err = errors.Join(err, failure); failure == nil {
			set[scope] = cron
		}
	}
	return err
}

func (w *Worker) keepFollowing(ctx context.Context, c *client.Client) error {
	ids, err := query.Reader{Ledger: w.ledger}.Delegating(ctx, steps.Followed)
	for _, id := range ids {
		if w.equipment.Projects[id.Project] != nil {
			err = errors.Join(err, c.StartFollowing(ctx, w.settings.Limits.Following(id)))
		}
	}
	return err
}
