package query

import (
	"context"
	"errors"
	"maps"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/job"
	"pinion/internal/rules/pipeline"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// pipeline says how each environment stands against main's head. It is empty for a project that has only the default
// one, and no freeze.
func (r Reader) pipeline(ctx context.Context, asked target.Scope) ([]job.EnvironmentStatus, error) {
	all := []job.EnvironmentStatus{}
	p, err := r.Projects.Get(asked.Project)
	if err != nil {
		return nil, err
	}
	head, err := p.Head(ctx)
	if err != nil {
		return nil, err
	}
	settings, environments, err := p.Environments(ctx, head)
	if err != nil || !settings.NamesEnvironments() && len(settings.Promotion) == 0 {
		return all, err
	}
	v, err := p.Pipeline(ctx, head, settings.Promotion, environments)
	if err != nil {
		return nil, err
	}
	var open []job.Promotion
	err = r.Ledger.View(ctx, target.Scope{Project: asked.Project}, func(tx *ledger.Tx) error {
		keys, err := tx.Unended()
		for _, key := range keys {
			promotion, _, unread := ledger.Promotions.Get(tx, key, "")
			if err = errors.Join(err, unread); promotion.Run.Revision == head {
				open = append(open, promotion)
			}
		}
		return errors.Join(err, tx.Fill(&v))
	})
	open = slices.DeleteFunc(open, func(promotion job.Promotion) bool {
		running, unknown := r.Running(ctx, string(promotion.Run.ID))
		err = errors.Join(err, unknown)
		return !running
	})
	for _, env := range settings.Promotion.Sorted(environments) {
		if asked.Environment != "" && env != asked.Environment {
			continue
		}
		s := v.Status(env, open)
		if s.Behind = new(0); s.Revision != head {
			s.Behind = p.Behind(ctx, s.Revision, head)
		}
		if s.Outcome == result.Pending && s.Promotion == "" {
			s.Verdict = r.catchUp(ctx, s.Verdict, v, target.Scope{Project: asked.Project, Environment: env})
		}
		all = append(all, s)
	}
	return all, err
}

// catchUp gives the next move to an environment that is behind main, and that no promotion is carrying.
func (r Reader) catchUp(ctx context.Context, behind result.Verdict, v pipeline.View, scope target.Scope) result.Verdict {
	records := v.Records[scope.Environment]
	for _, name := range slices.Sorted(maps.Keys(records)) {
		if open := records[name].Open; open != nil {
			if running, _ := r.Running(ctx, string(open.Run)); running { // Advice to run again does no harm.
				return behind.Then("The run %s is in progress there. The status of %s says what it is doing.", open.Run, name)
			}
		}
	}
	if len(v.Rules) == 0 {
		return behind.ThenRun(result.Apply.Named(scope.ID("")), "To bring it up to date:")
	}
	return behind.ThenRun(result.Call{Command: "promote"}, "No promotion of main's latest commit is running for it. To start one:")
}
