package git

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// Reusable is a checkout that can be made as good as new for the same commit or a later one, at the cost of a look at
// each file's status. It is not safe for concurrent use, and is not for a folder that hostile code has had.
type Reusable struct {
	dir    string
	commit plumbing.Hash
	// index is Git's, from before any program ran.
	index []byte
	files diskEntry
	// whole means that nothing which Git wrote has been removed.
	whole bool
}

// errNotReusable is no fault: the caller makes a checkout afresh.
var errNotReusable = errors.New("the checkout cannot be reused")

// CheckoutReusable is Checkout. It returns nil for a commit with a submodule or with Git LFS, whose files Git's index
// does not describe.
func (s *Snapshot) CheckoutReusable(ctx context.Context, dir string, spec CheckoutSpec) (*Reusable, error) {
	if err := s.Checkout(ctx, dir, spec); err != nil {
		return nil, err
	}
	if r := (&Reusable{dir: dir}); s.plain(ctx) && r.note(s.commit) == nil {
		return r, nil
	}
	return nil, nil
}

func (s *Snapshot) plain(ctx context.Context) bool {
	parts, err := s.parts(ctx)
	return err == nil && parts.count() == 0
}

func (r *Reusable) indexFile() string { return filepath.Join(r.dir, ".git", "index") }

func (r *Reusable) note(commit plumbing.Hash) (err error) {
	r.commit, r.whole = commit, true
	r.index, err = os.ReadFile(r.indexFile())
	return errors.Join(err, r.files.note(r.dir), awaitTick(r.indexFile()))
}

// MoveTo moves the checkout to a path that does not exist yet, and removes all that programs have added or changed.
// After an error it is of no more use.
func (r *Reusable) MoveTo(dir string) error {
	if err := os.Rename(r.dir, dir); err != nil {
		return err
	}
	r.dir = dir
	top, err := stampAt(unix.AT_FDCWD, dir)
	if err != nil || !top.sameFolder(r.files.stamp) {
		return errNotReusable
	}
	whole, err := r.files.clear(dir, stamp{})
	r.whole = r.whole && whole
	return err
}

// Reuse moves an earlier checkout of this repository to dir, and makes it what Checkout would. After an error it is of
// no more use, and dir may exist.
func (s *Snapshot) Reuse(ctx context.Context, r *Reusable, dir string, spec CheckoutSpec) error {
	if r.commit != s.commit {
		if err := s.forgetChanged(ctx, r); err != nil {
			return err
		}
	}
	if err := r.MoveTo(dir); err != nil {
		return err
	}
	if err := errors.Join(s.writeGitDir(ctx, filepath.Join(dir, ".git"), spec), os.WriteFile(r.indexFile(), r.index, 0o644)); err != nil {
		return err
	}
	if !r.whole || r.commit != s.commit {
		if _, err := (checkout{snapshot: s, dir: dir}).git(ctx, "read-tree", "--reset", "-u", head); err != nil {
			return err
		}
	}
	return r.note(s.commit)
}

// forgetChanged also takes a file that was changed and changed back. No file may be older than its last change, or a
// program that goes by times, such as rsync, would take it for one that it has sent already.
func (s *Snapshot) forgetChanged(ctx context.Context, r *Reusable) error {
	if later, _ := s.repository.Contains(ctx, revision(s.commit), revision(r.commit)); !later || !s.plain(ctx) {
		return errNotReusable
	}
	changed, err := s.repository.git(ctx, "log", "--format=", "--name-only", "-z", "--diff-merges=separate", "--no-renames", "--no-relative", "--no-show-signature",
		r.commit.String()+".."+s.commit.String(), "--")
	for name := range strings.SplitSeq(changed, "\x00") {
		if strings.EqualFold(path.Base(name), ".gitattributes") {
			return errNotReusable
		}
		r.files.forget(name)
	}
	return err
}
