package query

import (
	"context"
	"errors"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/job"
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
			s.Verdict = s.ThenRun(result.Call{Command: "promote"}, "No promotion of main's latest commit is running for it. To start one:")
		}
		all = append(all, s)
	}
	return all, err
}
