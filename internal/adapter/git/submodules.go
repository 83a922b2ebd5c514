package git

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
)

const whatSubmodule = "submodule"

// gitlink is a submodule as a commit holds it.
type gitlink struct {
	path   string
	commit plumbing.Hash
}

func (c checkout) writeSubmodules(ctx context.Context, links []gitlink) error {
	for _, link := range links {
		dir, err := c.place(link.path)
		if err != nil {
			return err
		}
		inner, err := c.findSubmodule(ctx, link)
		if err != nil {
			if err := c.lacks(ctx, link.path, whatSubmodule, err); err != nil {
				return err
			}
			continue
		}
		spec := CheckoutSpec{Needs: c.Needs, Ignore: c.Ignore}
		if err := (checkout{CheckoutSpec: spec, snapshot: inner, dir: dir, at: path.Join(c.at, link.path)}).write(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findSubmodule looks in the user's own copy of a submodule, and then in a mirror of its URL.
func (c checkout) findSubmodule(ctx context.Context, link gitlink) (*Snapshot, error) {
	r := c.snapshot.repository
	listed, err := submodulesOf(c.snapshot)
	if err != nil {
		return nil, err
	}
	entry, found := listed[link.path]
	switch {
	case !found || entry.url == "":
		return nil, fmt.Errorf("%s gives it no URL: add it with `git submodule add`", modulesFile)
	case entry.skipped:
		return nil, fmt.Errorf("%s says update = none, so a clone leaves it out: remove that line", modulesFile)
	}
	origin, badURL := r.origin.relative(entry.url)
	for _, place := range r.initialised(entry.name, link.path) {
		if own, err := r.submodule(ctx, place, origin); err == nil && own.has(link.commit) {
			return own.whole(ctx, link.commit)
		}
	}
	switch {
	case badURL != nil:
		return nil, fmt.Errorf("fix its url in %s: %w", modulesFile, badURL)
	case r.client.mirrorDir == "":
		return nil, errors.New("this command fetches nothing: run `git submodule update --init --recursive` first")
	}
	store := storeFor(filepath.Join(r.client.mirrorDir, "submodules"), origin)
	mirror, err := r.submodule(ctx, layout{gitDir: store, commonDir: store}, origin)
	if err == nil && !mirror.has(link.commit) {
		err = r.memory.try(ctx, link.commit, c.needed(link.path), func() error { return mirror.fetchCommit(ctx, link.commit) })
	}
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", revision(link.commit).Short(), err)
	}
	return mirror.whole(ctx, link.commit)
}

// initialised lists the Git folders that the user may have for a submodule. A commit chose the name and the path, so
// neither may lead elsewhere.
func (r *Repository) initialised(name, at string) (places []layout) {
	if !r.Local() {
		return nil
	}
	if dir := filepath.Join(r.layout.workDir, at); r.layout.workDir != "" && locate(dir, dir) == dir {
		if place, err := layoutOf(dir, follow(dir, ".git", "gitdir:", filepath.Join(dir, ".git"))); err == nil {
			places = append(places, place)
		}
	}
	for _, gitDir := range []string{r.layout.gitDir, r.layout.commonDir} {
		if place, err := layoutOf("", filepath.Join(gitDir, "modules", name)); err == nil && filepath.IsLocal(name) {
			places = append(places, place)
		}
	}
	return places
}

// submodule opens each once. It is a mirror if it lies among them.
func (r *Repository) submodule(ctx context.Context, place layout, origin location) (*Repository, error) {
	key := [4]string{place.gitDir, origin.shown, origin.user, origin.password}
	if known, found := r.memory.submodules.Load(key); found {
		return known.(*Repository), nil
	}
	inner := &Repository{client: r.client, nested: true, location: origin, origin: origin, layout: place}
	if r.client.mirrorDir != "" && filepath.Dir(filepath.Dir(place.gitDir)) == r.client.mirrorDir {
		inner.asMirror()
	} else if _, err := inner.inPlace(ctx); err != nil {
		return nil, err
	}
	known, _ := r.memory.submodules.LoadOrStore(key, inner)
	return known.(*Repository), nil
}

func (r *Repository) has(commit plumbing.Hash) bool {
	_, err := r.history.commit(commit)
	return err == nil
}

// fetchCommit asks for a commit by its id if no branch or tag has it, as git does.
func (r *Repository) fetchCommit(ctx context.Context, commit plumbing.Hash) error {
	if err := r.Fetch(ctx); err != nil || r.has(commit) {
		return err
	}
	return r.fetchInto(ctx, "origin", fmt.Sprintf("+%s:refs/pinned/%[1]s", commit))
}

// whole is a snapshot whose every file can be read.
func (r *Repository) whole(ctx context.Context, commit plumbing.Hash) (*Snapshot, error) {
	s, err := r.Snapshot(ctx, revision(commit))
	if err == nil {
		_, err = s.parts(ctx)
	}
	return s, err
}
