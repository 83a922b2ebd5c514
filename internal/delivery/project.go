package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"pinion/internal/git"
	"pinion/internal/registry"
	"pinion/internal/rootscan"
	"pinion/internal/selection"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// history is a repository, as far as the rules about revisions look at it.
type history interface {
	Fetch(ctx context.Context) error
	Branch(ctx context.Context, name string) (tree.Revision, error)
	Resolve(ctx context.Context, ref string) (tree.Revision, error)
	Contains(ctx context.Context, tip, rev tree.Revision) (bool, error)
	Files(ctx context.Context, rev tree.Revision) (tree.Tree, error)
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
	Name    target.Project
	main    string
	repo    *git.Repository
	history history
	scans   *rootscan.Memory

	mu       sync.Mutex
	catalogs []cachedCatalog
}

// OpenProject reads the project's name and its main branch. They hold until the worker is restarted, so no
// commit under review can make its own branch the main one.
func OpenProject(ctx context.Context, source git.Source) (*Project, error) {
	repo, err := git.Open(ctx, source)
	if err != nil {
		return nil, err
	}
	p := &Project{repo: repo, history: gitHistory{repo}, scans: rootscan.NewMemory()}
	// A mirror's HEAD is the default branch. A checkout's is any branch, and so comes last.
	refs := []string{"HEAD"}
	if repo.Local() {
		refs = []string{"refs/heads/main", "origin/main", "origin/HEAD", "HEAD"}
	}
	for _, ref := range refs {
		var settings registry.Settings
		if settings, err = p.settings(ctx, ref); settings.Project != "" {
			p.Name, p.main = settings.Project, settings.MainBranch
			return p, nil
		}
	}
	if errors.Is(err, git.ErrUnknownRef) {
		return nil, fmt.Errorf("%s has no commit yet, and runs read only commits: commit %s", repo, registry.SettingsFile)
	}
	return nil, fmt.Errorf("the latest commit of %s names no project:\n%w", repo, err)
}

func (p *Project) settings(ctx context.Context, ref string) (registry.Settings, error) {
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

// head fetches main again.
func (p *Project) head(ctx context.Context) (tree.Revision, error) {
	if err := p.history.Fetch(ctx); err != nil {
		return "", err
	}
	return p.history.Branch(ctx, p.main)
}

// contains is false for a commit that the repository no longer has.
func (p *Project) contains(ctx context.Context, tip, rev tree.Revision) (bool, error) {
	found, err := p.history.Contains(ctx, tip, rev)
	if errors.Is(err, git.ErrUnknownRef) {
		return false, nil
	}
	return found, err
}

// keptCatalogs covers a few runs at once, each with its commit, main's head and a merge base.
const keptCatalogs = 12

type cachedCatalog struct {
	rev     tree.Revision
	env     target.Environment
	catalog *selection.Catalog
	err     error
}

// catalog resolves a commit once. Its errors are those of registry.Read.
func (p *Project) catalog(ctx context.Context, rev tree.Revision, env target.Environment) (*selection.Catalog, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, known := range p.catalogs {
		if known.rev == rev && (known.env == env || known.catalog != nil && known.catalog.Environment == env) {
			p.catalogs = append(append(p.catalogs[:i], p.catalogs[i+1:]...), known)
			return known.catalog, known.err
		}
	}
	files, err := p.history.Files(ctx, rev)
	if errors.Is(err, git.ErrUnknownRef) {
		// Another worker pinned it.
		if err = p.history.Fetch(ctx); err == nil {
			files, err = p.history.Files(ctx, rev)
		}
	}
	if err != nil {
		return nil, err
	}
	catalog, err := selection.NewCatalog(p.scans, files, rev, env)
	if err == nil || undeclared(err) {
		p.catalogs = append(p.catalogs[max(len(p.catalogs)-keptCatalogs+1, 0):], cachedCatalog{rev, env, catalog, err})
	}
	return catalog, err
}

// otherCatalog is nil for a commit that does not validly declare this environment.
func (p *Project) otherCatalog(ctx context.Context, rev tree.Revision, env target.Environment) (*selection.Catalog, error) {
	catalog, err := p.catalog(ctx, rev, env)
	if undeclared(err) {
		return nil, nil
	}
	return catalog, err
}

func undeclared(err error) bool {
	var invalid *registry.InvalidError
	return errors.As(err, &invalid) || errors.Is(err, registry.ErrEnvironment)
}
