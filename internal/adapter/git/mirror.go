package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"pinion/internal/platform/process"
)

const (
	lockPoll = 25 * time.Millisecond
	// remoteHead is where a mirror keeps the tip of the remote's default branch.
	remoteHead = "refs/remote/HEAD"
)

var (
	notPlain = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

	// mirrored asks for HEAD by a pattern, which is no error where HEAD dangles.
	mirrored = []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD*:" + remoteHead + "*"}
	// fetchCommand keeps each download as one pack, so a commit never arrives without its files. The limit on speed
	// ends a connection that has outlived its worker.
	fetchCommand = []string{
		"-c", "fetch.unpackLimit=1", "-c", "fetch.writeCommitGraph=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120",
		"fetch", "--progress", "--no-tags", "--refmap=", "--update-shallow", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules",
	}
	// repackCommand drops no object: a run may have pinned a commit that is on no branch any more.
	repackCommand = []string{
		"-c", "gc.pruneExpire=never", "-c", "gc.cruftPacks=true", "-c", "gc.autoDetach=false", "-c", "gc.writeCommitGraph=false",
		"gc", "--auto", "--quiet",
	}
)

// storeFor names the folder that holds what is fetched from a location.
func storeFor(parent string, l location) string {
	label := notPlain.ReplaceAllString(strings.TrimSuffix(path.Base(l.path), ".git"), "_")
	digest := sha256.Sum256([]byte(l.shown))
	return filepath.Join(parent, fmt.Sprintf("%.40s-%x.git", label, digest[:8]))
}

// updateMirror fetches every branch and tag.
func (r *Repository) updateMirror(ctx context.Context) error {
	return r.fetchInto(ctx, append([]string{"--prune", "origin"}, mirrored...)...)
}

func (r *Repository) fetchInto(ctx context.Context, args ...string) error {
	return r.download(ctx, r.origin, func(ctx context.Context, a *Access) error {
		if err := r.readyMirror(ctx); err != nil {
			return err
		}
		a.set("remote.origin.url", r.origin.shown)
		in := invocation{env: r.client.env.With(a.Env).With(process.Env{"GIT_DIR": r.store})}
		if r.nested {
			// Git then refuses local paths and commands, as it does for any submodule.
			in.env["GIT_PROTOCOL_FROM_USER"] = "0"
		}
		if err := in.transfer(ctx, slices.Concat(fetchCommand, args)...); err != nil {
			return err
		}
		_, _ = r.git(ctx, repackCommand...) // The mirror is whole without it, and the next fetch tries again.
		return nil
	})
}

// download runs fetch with the credentials, and with the store locked. The remote is asked only under that lock, so
// that no process writes an older answer over a newer.
func (r *Repository) download(ctx context.Context, from location, fetch func(context.Context, *Access) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout,
		fmt.Errorf("it took more than %s: check the connection and try again", fetchTimeout))
	defer cancel()
	a, err := r.client.access()
	if err != nil {
		return err
	}
	defer a.Close()
	if from.overHTTP() && from.password != "" {
		if err := from.protect("its URL, which holds a password,"); err != nil {
			return fmt.Errorf("cannot fetch %s: %w", from.shown, err)
		}
		a.offer(from.site(), from.user, from.password)
		a.Secrets = append(a.Secrets, from.secrets...)
	}
	if from.scheme == "ssh" && a.ssh != nil {
		if _, err := a.ssh.keys(); err != nil {
			return err
		}
	}
	if err := r.withStore(ctx, func() error { return fetch(ctx, a) }); err != nil {
		return a.explain(from, err)
	}
	return nil
}

func (r *Repository) withStore(ctx context.Context, work func() error) error {
	if r.store == "" {
		return work()
	}
	if err := os.MkdirAll(r.store, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(r.store, "fetch.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	defer lock.Close()
	return work()
}

// readyMirror makes the mirror, or removes what a killed git left in it. The caller holds the lock.
func (r *Repository) readyMirror(ctx context.Context) error {
	left, _ := filepath.Glob(filepath.Join(r.store, "objects", "pack", "*tmp[_-]*"))
	for _, name := range []string{"packed-refs.lock", "packed-refs.new", "shallow.lock", "config.lock", "HEAD.lock", "gc.pid.lock", "staging"} {
		left = append(left, filepath.Join(r.store, name))
	}
	_ = filepath.WalkDir(filepath.Join(r.store, "refs"), func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".lock") {
			left = append(left, name)
		}
		return nil
	})
	for _, name := range left {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	if isGitDir(r.store) {
		return nil
	}
	_, err := invocation{env: r.client.env.With(unconfigured)}.run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format=sha1", r.store)
	return err
}
