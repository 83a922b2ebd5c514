package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/adapter/cloudflare"
	"pinion/internal/adapter/cloudrun"
	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/workdir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/change"
	"pinion/internal/rules/discovery"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Discover lists each scope, and finds the objects that no Target of the project owns.
func (p *Previewer) Discover(ctx context.Context, run job.Run) (discovery.Findings, error) {
	ctx, done, err := p.Steps.Limiter.Enter(ctx)
	if err != nil {
		return discovery.Findings{}, err
	}
	defer done()
	if run, err = p.Attempts.Pinned(ctx, run, result.Drift); err != nil {
		return discovery.Findings{}, err
	}
	catalog, err := p.Attempts.Projects.Catalog(ctx, run)
	if err != nil {
		return discovery.Findings{}, err
	}
	scopes := slices.DeleteFunc(slices.Clone(catalog.Discovery.Scopes), func(s discovery.Scope) bool {
		return len(s.Environments) > 0 && !slices.Contains(s.Environments, run.Environment)
	})
	findings := discovery.NewFindings(len(scopes))
	for _, scope := range scopes {
		found, failure := p.list(ctx, gate.Case{Work: job.Work{Run: run}, Catalog: catalog}, scope)
		// Read after the listing, so that an object which an Apply has made meanwhile is known.
		ownership, err := p.ownership(ctx, run, scope)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return findings, err
		}
		findings.Add(scope, found, failure, ownership, catalog.Discovery.Exclude)
	}
	return findings, nil
}

func (p *Previewer) list(ctx context.Context, c gate.Case, scope discovery.Scope) (found []discovery.Found, failure string) {
	w := p.Steps.Worker.Open(c)
	defer w.Close()
	w.Target = &registry.Target{Declaration: target.Declaration{Secrets: scope.Secrets}}
	lister := map[discovery.Source]discovery.Lister{discovery.Command: commandIn{w}.list, discovery.CloudRun: cloudrun.List}[scope.Source]
	if lister == nil {
		lister = cloudflare.List
	}
	limited, cancel := context.WithTimeout(ctx, scope.Timeout)
	defer cancel()
	err := w.Prepare(ctx)
	if err == nil {
		err = w.WithSite(func(site release.Site) (err error) { found, err = lister(limited, site, scope); return err })
	}
	if err != nil && limited.Err() != nil {
		err = fmt.Errorf("it did not end within %s", scope.Timeout)
	}
	for i, one := range found {
		found[i] = discovery.Found{ID: w.Secrets.String(one.ID), Label: problem.Clip(w.Secrets.String(one.Label), 200)}
	}
	if err != nil {
		failure = w.Clip(problem.Sentence(err))
	}
	return found, failure
}

const (
	maxListing = 64 << 20
	maxID      = 2 << 10
)

// listing takes a command's standard output, and fails rather than keep part of it.
type listing struct {
	text     []byte
	overflow bool
}

func (l *listing) Write(p []byte) (int, error) {
	if l.overflow = l.overflow || len(l.text)+len(p) > maxListing; l.overflow {
		return 0, bytes.ErrTooLarge
	}
	l.text = append(l.text, p...)
	return len(p), nil
}

// commandIn lists a scope by its command.
type commandIn struct{ w *workdir.Workdir }

func (in commandIn) list(ctx context.Context, _ release.Site, scope discovery.Scope) (found []discovery.Found, err error) {
	w := in.w
	var printed listing
	exit, err := process.Run(ctx, process.Command{
		Path: scope.Command[0], Args: scope.Command[1:], Dir: w.Checkout(), Env: w.Env, Output: &printed, Errors: w.Log, Grace: time.Second,
	})
	whole := err == nil && exit.OK() && !exit.Interrupted && !printed.overflow
	for line := range strings.Lines(strings.TrimPrefix(string(printed.text), "\ufeff")) {
		if id := strings.TrimSpace(line); id != "" && (whole || strings.HasSuffix(line, "\n")) {
			found = append(found, discovery.Found{ID: problem.Clip(id, maxID)})
		}
	}
	switch {
	case whole || err != nil:
		return found, err
	case printed.overflow:
		return found, fmt.Errorf("the command %s printed more than %d MiB: split the scope", scope.Command[0], maxListing>>20)
	}
	return found, fmt.Errorf("the command %s ended with status %d: %s", scope.Command[0], exit.Code, strings.TrimSpace(w.Log.Take()))
}

// ownership goes by the states that this run has read and, for other Targets and environments, by the ledger.
func (p *Previewer) ownership(ctx context.Context, run job.Run, scope discovery.Scope) (discovery.Ownership, error) {
	o := discovery.Ownership{Owned: map[discovery.Object]bool{}, Importing: map[discovery.Object]bool{}}
	enter := func(set map[discovery.Object]bool, ids []change.Identifier) {
		for _, id := range ids {
			if scope.MayList(id.Account) {
				set[discovery.Object{Type: id.Type, ID: id.ID}] = true
			}
		}
	}
	environments, err := p.Ledger.Environments(ctx, run.Project)
	for _, env := range environments {
		err = errors.Join(err, p.Ledger.View(ctx, target.Scope{Project: run.Project, Environment: env}, func(tx *ledger.Tx) error {
			seen, err := ledger.Holdings.All(tx, run.Key())
			for _, h := range seen {
				enter(o.Owned, h.Owned)
				enter(o.Importing, h.Importing)
			}
			records, unread := tx.Records()
			for name, r := range records {
				if _, fresh := seen[name]; !fresh || r.Latest != nil && r.Latest.At.After(run.Started) {
					enter(o.Owned, r.IDs)
				}
				for _, u := range r.Services {
					if object, ok := discovery.ObjectOf(u); ok && scope.MayList(discovery.AccountOf(u)) {
						o.Owned[object] = true
					}
				}
			}
			return errors.Join(err, unread)
		}))
	}
	return o, err
}
