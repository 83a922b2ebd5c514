// Package git reads commits from a local checkout, or from a mirror that it keeps of a remote repository.
//
// It builds on go-git's formats and transports and not on go-git's Repository, which is unsafe for concurrent use,
// misses packs written after it was opened, and refuses sparse checkouts.
package git

import (
	"context"
	"errors"
	"slices"
)

var (
	// ErrUnknownRef marks a name or an id that leads to no commit.
	ErrUnknownRef = errors.New("no such branch, tag or commit")
	// ErrShallow marks a question that the missing part of a shallow clone would have to answer.
	ErrShallow = errors.New("the clone is shallow and lacks that history: " +
		"run `git fetch --unshallow` in it (in GitHub Actions, set fetch-depth: 0)")
	// ErrUnrelated marks two commits with no common ancestor.
	ErrUnrelated = errors.New("the commits share no history: rebase the branch onto the main branch")
)

// Source says where a repository is.
type Source struct {
	// Location is a path, or a file://, http(s)://, ssh:// or user@host:path URL.
	Location string
	// MirrorDir holds one mirror for each remote repository. Several processes may share it.
	MirrorDir   string
	Credentials Credentials
}

// Repository is safe for concurrent use, and sees what is committed or repacked after Open.
type Repository struct {
	location location
	layout   layout
	objects  *objectStore
	history  *history
	// fetches is nil for a local repository.
	fetches *sharedCall
}

// Open finds a local repository, or fetches a remote one into its mirror.
func Open(ctx context.Context, source Source) (*Repository, error) {
	loc, err := parseLocation(source.Location, source.Credentials)
	if err != nil {
		return nil, err
	}
	r := &Repository{location: loc}
	if r.Local() {
		r.layout, err = discover(loc.path)
	} else {
		r.layout, err = mirrorLayout(source.MirrorDir, loc)
	}
	if err != nil {
		return nil, err
	}
	r.objects = newObjectStore(r.layout.objectDir())
	r.history = newHistory(r.objects)
	if !r.Local() {
		r.fetches = &sharedCall{do: mirror{location: loc, layout: r.layout, objects: r.objects}.update}
	}
	if err := r.Fetch(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// String is the location without credentials.
func (r *Repository) String() string { return r.location.shown }

// Secrets returns the credentials in every form that output might hold.
func (r *Repository) Secrets() []string { return slices.Clone(r.location.secrets) }

// Local reports whether the repository is read in place.
func (r *Repository) Local() bool { return r.location.endpoint == nil }

// WorkDir is the top of a local checkout's working tree, or "" if there is none.
func (r *Repository) WorkDir() string { return r.layout.workDir }

// CommonDir is the absolute path of the .git folder that linked worktrees share.
func (r *Repository) CommonDir() string { return r.layout.commonDir }

// Fetch brings the branches and tags of a mirror to what the remote held at some time after the call began.
// It leaves a local repository alone.
func (r *Repository) Fetch(ctx context.Context) error {
	if r.Local() {
		return nil
	}
	return r.fetches.call(ctx)
}
