// Package git reads commits from a local checkout, or from a mirror that it keeps of a remote repository, and checks
// them out. The git program fetches, lists refs and writes files; go-git reads commits and trees.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"pinion/internal/platform/process"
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
	// MirrorDir holds all that is fetched: one mirror for each remote repository or submodule, and Git LFS files.
	// Several processes may share it. Without it, no submodule or Git LFS file is fetched.
	MirrorDir   string
	Credentials Credentials
	// Env holds more variables for git and its credential helpers.
	Env process.Env
}

// Repository is safe for concurrent use, and sees what is committed or repacked after Open.
type Repository struct {
	client *client
	// nested means that this is a submodule, whose URL a commit chose.
	nested bool
	// location is where it was opened, and origin what a checkout names as its remote.
	location, origin location
	layout           layout
	// store is the folder for what is fetched: the mirror itself, or one that stands beside a local repository.
	store     string
	objectDir string
	lfsStores []string
	// promisor and lfsURL are a local repository's own settings.
	promisor, lfsURL string

	objects *objectStore
	history *history
	memory  memory
	// fetches is nil for a local repository.
	fetches *sharedCall
}

// Open finds a local repository, or fetches a remote one into its mirror.
func Open(ctx context.Context, source Source) (*Repository, error) {
	loc, err := parseLocation(source.Location)
	if err != nil {
		return nil, err
	}
	r := &Repository{client: newClient(source, loc.host == ""), location: loc, origin: loc}
	switch {
	case loc.host == "":
		err = r.openLocal(ctx)
	case source.MirrorDir == "":
		err = fmt.Errorf("%s is remote, and there is no folder to mirror it in: give a data directory", r)
	default:
		dir := storeFor(r.client.mirrorDir, loc)
		r.layout = layout{gitDir: dir, commonDir: dir}
		r.asMirror()
	}
	if r.client.home = r.origin; err == nil {
		err = r.Fetch(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Repository) openLocal(ctx context.Context) (err error) {
	if r.layout, err = discover(r.location.path); err != nil {
		return err
	}
	settings, err := r.inPlace(ctx)
	top := cmp.Or(r.layout.workDir, r.layout.commonDir)
	url := cmp.Or(settings["remote.origin.url"], top)
	if !strings.Contains(url, ":") {
		url = locate(top, url)
	}
	// A checkout has no origin rather than one in which a credential cannot be told from the rest.
	r.origin, _ = parseLocation(url)
	return err
}

// inPlace readies a repository of the user's, and returns its settings.
func (r *Repository) inPlace(ctx context.Context) (settings map[string]string, err error) {
	r.objectDir = r.layout.objectDir()
	list, err := r.git(ctx, "config", "--null", "--list")
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings of %s: %w", r, err)
	}
	settings = map[string]string{}
	for entry := range strings.SplitSeq(list, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	r.promisor, r.lfsURL = promisorOf(settings), cmp.Or(settings["lfs.url"], settings["remote.origin.lfsurl"])
	r.lfsStores = []string{locate(r.layout.commonDir, cmp.Or(settings["lfs.storage"], "lfs"))}
	if r.client.mirrorDir != "" {
		r.store = storeFor(r.client.mirrorDir, location{shown: r.layout.commonDir, path: "local"})
		r.lfsStores = append(r.lfsStores, filepath.Join(r.store, "lfs"))
		if r.promisor != "" {
			err = r.extendObjects(ctx)
		}
	}
	r.startReading()
	return settings, err
}

func (r *Repository) asMirror() {
	r.store, r.objectDir, r.fetches = r.layout.gitDir, r.layout.objectDir(), &sharedCall{do: r.updateMirror}
	r.lfsStores = []string{filepath.Join(r.store, "lfs")}
	r.startReading()
}

func (r *Repository) startReading() {
	r.objects = &objectStore{dir: r.objectDir, git: r.git}
	r.history = newHistory(r.objects)
}

// String is the location without credentials.
func (r *Repository) String() string { return r.location.shown }

// Secrets returns the credentials as they are now, in every form that output might hold.
func (r *Repository) Secrets() []string {
	token, _ := r.client.credentials.token() // A fetch reports a file that cannot be read.
	return r.client.secrets(token)
}

// Local reports whether the repository is read in place.
func (r *Repository) Local() bool { return r.fetches == nil }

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
