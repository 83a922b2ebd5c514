package delivery

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/registry"
	"pinion/internal/target"
)

// Schedules reads the cron line of Drift for each environment at main's head. It is "" for one that should have no
// schedule, and that may have had. A project whose settings cannot be read is left out, and keeps what it has.
func (e *Engine) Schedules(ctx context.Context) (schedules map[target.Scope]string, err error) {
	schedules = map[target.Scope]string{}
	for _, p := range e.Projects {
		err = errors.Join(err, e.schedulesOf(ctx, p, schedules))
	}
	return schedules, err
}

func (e *Engine) schedulesOf(ctx context.Context, p *Project, schedules map[target.Scope]string) error {
	head, err := p.head(ctx)
	if err != nil {
		return err
	}
	files, err := p.history.Files(ctx, head)
	if err != nil {
		return err
	}
	settings, err := registry.ReadSettings(files)
	if err != nil {
		return err
	}
	former, err := e.Ledger.Environments(ctx, p.Name)
	declared := settings.Environments(files)
	for _, env := range slices.Concat(former, declared) {
		scope := target.Scope{Project: p.Name, Environment: env}
		if schedules[scope] = ""; slices.Contains(declared, env) {
			schedules[scope] = settings.Schedule
		}
	}
	return err
}
