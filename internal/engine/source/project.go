// Package source reads the repositories that a worker serves: their commits, and the registry of each.
package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/adapter/git"
	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// History is a repository, as far as the rules about revisions look at it.
type History interface {
	Fetch(ctx context.Context) error
	Branch(ctx context.Context, name string) (tree.Revision, error)
	Resolve(ctx context.Context, ref string) (tree.Revision, error)
	Contains(ctx context.Context, tip, rev tree.Revision) (bool, error)
	Files(ctx context.Context, rev tree.Revision) (tree.Tree, error)
	Commits(ctx context.Context, from, to tree.Revision) ([]tree.Commit, error)
}

type gitHistory struct{ *git.Repository }

func (g gitHistory) Files(ctx context.Context, rev tree.Revision) (tree.Tree, error) {
	snapshot, err := g.Snapshot(ctx, rev)
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// Project is a repository that a worker serves.
type Project struct {
	Name target.Project
	Main string
	Repo *git.Repository

	// Compile is needed only where the repository has policies.
	Compile policy.Compiler

	history  History
	catalogs catalogs
	policies recent[tree.Hash, compiled]
	commits  recent[[2]tree.Revision, []tree.Commit]
}

// NewProject serves a history that has no checkouts.
func NewProject(name target.Project, main string, h History) *Project {
	return &Project{Name: name, Main: main, history: h, catalogs: catalogs{reading: make(chan struct{}, 1), scans: rootscan.NewMemory()}}
}

// Open reads the project's name and its main branch. They hold until the worker is restarted, so no
// commit under review can make its own branch the main one.
func Open(ctx context.Context, source git.Source) (*Project, error) {
	repo, err := git.Open(ctx, source)
	if err != nil {
		return nil, err
	}
	p := NewProject("", "", gitHistory{repo})
	p.Repo = repo
	// A mirror's HEAD is the default branch. A checkout's is any branch, and so comes last.
	refs := []string{"HEAD"}
	if repo.Local() {
		refs = []string{"refs/heads/main", "origin/main", "origin/HEAD", "HEAD"}
	}
	for _, ref := range refs {
		var settings registry.Settings
		if settings, err = p.Settings(ctx, ref); settings.Project != "" {
			p.Name, p.Main = settings.Project, settings.MainBranch
			return p, nil
		}
	}
	if errors.Is(err, git.ErrUnknownRef) {
		return nil, fmt.Errorf("%s has no commit yet, and Pinion sees only what is committed: commit %s", repo, registry.SettingsFile)
	}
	if dir := repo.WorkDir(); repo.Local() && dir != "" {
		if edited, _ := registry.ReadSettings(git.WorkingTree(dir)); edited.Project != "" { // Its other errors can wait.
			return nil, fmt.Errorf("%s is not committed in %s, and Pinion sees only what is committed: commit it, with %s/", registry.SettingsFile, repo, registry.TargetsDir)
		}
	}
	return nil, fmt.Errorf("the latest commit of %s names no project:\n%w", repo, err)
}

// Settings reads pinion.yaml at a ref. Beside an error, they may be known in part.
func (p *Project) Settings(ctx context.Context, ref string) (registry.Settings, error) {
	rev, err := p.history.Resolve(ctx, ref)
	if err != nil {
		return registry.Settings{}, err
	}
	files, err := p.history.Files(ctx, rev)
	if err != nil {
		return registry.Settings{}, err
	}
	return registry.ReadSettings(files)
}

// Head fetches main again.
func (p *Project) Head(ctx context.Context) (tree.Revision, error) {
	if err := p.history.Fetch(ctx); err != nil {
		return "", err
	}
	return p.history.Branch(ctx, p.Main)
}

// contains is false for a commit that the repository no longer has.
func (p *Project) contains(ctx context.Context, tip, rev tree.Revision) (bool, error) {
	found, err := p.history.Contains(ctx, tip, rev)
	if errors.Is(err, git.ErrUnknownRef) {
		return false, nil
	}
	return found, err
}

// Environments reads the settings of a commit, and the environments that it declares.
func (p *Project) Environments(ctx context.Context, rev tree.Revision) (registry.Settings, []target.Environment, error) {
	files, err := p.history.Files(ctx, rev)
	if err != nil {
		return registry.Settings{}, nil, err
	}
	settings, err := registry.ReadSettings(files)
	if err != nil {
		return settings, nil, err
	}
	return settings, settings.Environments(files), nil
}

// Projects are those that a worker serves.
type Projects map[target.Project]*Project

// Names are sorted.
func (ps Projects) Names() []target.Project { return slices.Sorted(maps.Keys(ps)) }

// Get refuses a project that is not served.
func (ps Projects) Get(name target.Project) (*Project, error) {
	if p := ps[name]; p != nil {
		return p, nil
	}
	return nil, result.Failed.For(result.WrongCall, "This worker does not serve the project %q.", problem.Clip(string(name), 120)).
		Then("Start every worker with its --repo, or name another. %s", problem.Choose(string(name), ps.Names())).Err()
}

// Catalog is that of a run's own commit.
func (ps Projects) Catalog(ctx context.Context, run job.Run) (*selection.Catalog, error) {
	p, err := ps.Get(run.Project)
	if err != nil {
		return nil, err
	}
	return p.Catalog(ctx, run.Revision, run.Environment)
}

// Case finds a piece of work in its pinned commit. The declaration comes from there too: anyone who can start
// a workflow can write its input.
func (ps Projects) Case(ctx context.Context, w job.Work) (gate.Case, error) {
	catalog, err := ps.Catalog(ctx, w.Run)
	if err != nil {
		return gate.Case{}, err
	}
	t, declared := catalog.Target(w.Item.Name)
	if !declared {
		return gate.Case{}, fmt.Errorf("there is no Target %s at %s", w.Item.Name, w.Run.Revision.Short())
	}
	w.Declaration = t.Declaration
	return gate.Case{Work: w, Catalog: catalog}, nil
}
