// Package supabase applies migrations to a Supabase database, and deploys Edge Functions.
package supabase

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"pinion/internal/rules/change"
	"pinion/internal/rules/release"
)

type migrations struct {
	site release.Site
	spec release.MigrationsSpec
}

// OpenMigrations is the release.Opener for migrations.
func OpenMigrations(site release.Site, unit release.Unit) (release.Service, error) {
	m := migrations{site: site}
	if err := json.Unmarshal(unit.Spec, &m.spec); err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", unit.Address(), err)
	}
	return m, nil
}

func (m migrations) Preview(ctx context.Context) (release.Preview, error) {
	folder, err := readFolder(m.site.Files, m.spec.Dir)
	if err != nil {
		return release.Preview{}, err
	}
	applied, err := m.history(ctx)
	if err != nil {
		return release.Preview{}, err
	}
	todo, warnings, err := folder.compare(applied)
	if err != nil {
		return release.Preview{}, err
	}
	preview := release.Preview{Exists: len(applied) > 0, Facts: versionFact(applied.latest()), Warnings: append(folder.warnings, warnings...)}
	for _, p := range todo {
		create := change.Change{Address: p.address(), Verbs: []change.Verb{change.Create}}
		for _, hazard := range p.Hazards[:min(len(p.Hazards), maxHazards)] {
			create.Attributes = append(create.Attributes, change.Attribute{Path: fmt.Sprintf("line %d", hazard.Line), After: change.JSON(hazard.Reason)})
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("%s, %s.", p.path, hazard))
		}
		if more := len(p.Hazards) - maxHazards; more > 0 {
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("%s has %d more such statements.", p.path, more))
		}
		if p.outside != nil {
			preview.Alone = append(preview.Alone, p.address())
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("%s runs outside a transaction, in a step of its own (%s). If it stops half-way, nothing is rolled back or run again, and the next Plan or Apply says what to check and do.", p.path, p.outside))
		}
		if preview.Changes = append(preview.Changes, create); p.Hazards != nil {
			preview.Destructive = append(preview.Destructive, p.operation())
		}
	}
	if len(todo) > len(preview.Destructive) {
		preview.Warnings = append(preview.Warnings, "SQL that is not flagged is not proven safe: a trigger or a function can destroy data too.")
	}
	return preview, nil
}

// maxHazards keeps a generated file from filling the result.
const maxHazards = 10

func (m migrations) history(ctx context.Context) (history, error) {
	config, err := configure(ctx, m.site, m.spec.Database)
	if err != nil {
		return nil, err
	}
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.close()
	applied, err := s.history(ctx)
	if err != nil {
		return nil, err
	}
	return applied, s.checkMarks(ctx, applied)
}

func (m migrations) Write(ctx context.Context, previewed release.Preview) (release.Written, error) {
	folder, err := readFolder(m.site.Files, m.spec.Dir)
	if err != nil {
		return release.Written{}, err
	}
	config, err := configure(ctx, m.site, m.spec.Database)
	if err != nil {
		return release.Written{}, err
	}
	r := runner{config: config, log: m.site.Log}
	if r.session, r.applied, err = lock(ctx, config); err != nil {
		return release.Written{}, err
	}
	defer func() { r.session.close() }()
	for {
		// A lost connection gives up the lock for a while, so the history is then compared afresh.
		todo, _, err := folder.compare(r.applied)
		if later := slices.IndexFunc(todo, func(p pending) bool { return slices.Contains(previewed.Later, p.address()) }); later >= 0 {
			todo = todo[:later]
		}
		if err != nil || len(todo) == 0 {
			return r.written(), err
		}
		for _, p := range todo {
			if p.Hazards != nil && !slices.Contains(previewed.Destructive, p.operation()) {
				return r.written(), fmt.Errorf("%s may destroy data (%s), and was not in the preview that was permitted: run again", p.path, p.Hazards[0])
			}
		}
		if err := r.run(ctx, todo); err != nil {
			return r.written(), err
		}
	}
}

func (m migrations) Verify(ctx context.Context) error {
	preview, err := m.Preview(ctx)
	if err == nil && len(preview.Changes) > 0 {
		return fmt.Errorf("the database's history lacks %s: run Apply again", preview.Changes[0].Address)
	}
	return err
}

func (migrations) Close() {}

func versionFact(version string) map[string]string { return map[string]string{"version": version} }
