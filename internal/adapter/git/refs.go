package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	head         = "HEAD"
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
	originPrefix = remotePrefix + "origin/"
)

// refs holds what each full name points to. Looking names up here keeps a user's text out of git's arguments.
type refs map[string]plumbing.Hash

// refs lists those under the given prefixes, or all.
func (r *Repository) refs(ctx context.Context, prefixes ...string) (refs, error) {
	list, err := r.git(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, prefixes...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot list the branches of %s: %w", r, err)
	}
	all := refs{}
	for line := range strings.Lines(list) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		all[name] = plumbing.NewHash(id)
	}
	return all, nil
}

// headID gives errMissing where HEAD dangles.
func (r *Repository) headID(ctx context.Context) (plumbing.Hash, error) {
	name := head
	if !r.Local() {
		name = remoteHead
	}
	id, err := r.git(ctx, "rev-parse", "--quiet", "--verify", name)
	if errors.Is(err, errGitFailed) {
		err = errMissing
	}
	return plumbing.NewHash(strings.TrimSpace(id)), err
}

// first returns what the first existing name points to.
func (all refs) first(names ...string) (plumbing.Hash, bool) {
	for _, name := range names {
		if id, found := all[name]; found {
			return id, true
		}
	}
	return plumbing.ZeroHash, false
}

// under returns what the refs with a prefix point to.
func (all refs) under(prefix string) []plumbing.Hash {
	var ids []plumbing.Hash
	for name, id := range all {
		if strings.HasPrefix(name, prefix) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (all refs) branch(name string) (plumbing.Hash, bool) {
	if name == head { // origin/HEAD is no branch.
		return plumbing.ZeroHash, false
	}
	return all.first(branchPrefix+name, originPrefix+name)
}
