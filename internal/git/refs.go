package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	head         = "HEAD"
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
	originPrefix = remotePrefix + "origin/"
	// symbolic starts the value of a ref that names another.
	symbolic = "ref: "
	// maxSymbolic is git's own bound on a chain of them.
	maxSymbolic = 5
)

// refs holds the value of each full name. Looking names up here keeps a user's text out of paths and arguments.
type refs map[string]string

func (r *Repository) refs(ctx context.Context) (refs, error) {
	if r.layout.usesReftable() {
		return r.refsFromGit(ctx)
	}
	all, err := readRefs(r.layout)
	if err != nil {
		return nil, damaged("the branches and tags", err)
	}
	return all, nil
}

// readRefs reads loose refs first, so that one that git is packing meanwhile is seen in one place or the other.
func readRefs(l layout) (refs, error) {
	all := refs{}
	read := func(name, path string) error {
		value, err := os.ReadFile(path)
		if err == nil {
			all[name] = strings.TrimSpace(string(value))
		}
		return unlessAbsent(err)
	}
	err := filepath.WalkDir(filepath.Join(l.commonDir, "refs")+"/", func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || strings.HasSuffix(path, ".lock") || strings.HasPrefix(e.Name(), ".") {
			return unlessAbsent(err)
		}
		name, err := filepath.Rel(l.commonDir, path)
		if err != nil {
			return err
		}
		return read(filepath.ToSlash(name), path)
	})
	if err != nil {
		return nil, err
	}
	packed, err := os.ReadFile(filepath.Join(l.commonDir, "packed-refs"))
	if unlessAbsent(err) != nil {
		return nil, err
	}
	all.addList(string(packed))
	return all, read(head, filepath.Join(l.gitDir, head))
}

// refsFromGit is for the reftable format, which go-git cannot read.
func (r *Repository) refsFromGit(ctx context.Context) (refs, error) {
	list, err := r.git(ctx, "show-ref", "--head")
	// It fails without a word when there is nothing to show.
	if err != nil && (!errors.Is(err, errGitFailed) || list != "") {
		return nil, fmt.Errorf("list the branches of %s: %w", r, err)
	}
	all := refs{}
	all.addList(list)
	return all, nil
}

// addList takes the lines that hold an id and a name, and keeps the values that it has.
func (all refs) addList(list string) {
	for line := range strings.Lines(list) {
		id, name, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if _, known := all[name]; !known && plumbing.IsHash(id) {
			all[name] = id
		}
	}
}

// first returns what the first existing name points to.
func (all refs) first(names ...string) (plumbing.Hash, bool) {
	for _, name := range names {
		for range maxSymbolic {
			value := all[name]
			if plumbing.IsHash(value) {
				return plumbing.NewHash(value), true
			}
			name = strings.TrimPrefix(value, symbolic)
		}
	}
	return plumbing.ZeroHash, false
}

// under returns what the refs with a prefix point to.
func (all refs) under(prefix string) []plumbing.Hash {
	var ids []plumbing.Hash
	for name := range all {
		if id, found := all.first(name); found && strings.HasPrefix(name, prefix) {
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

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
