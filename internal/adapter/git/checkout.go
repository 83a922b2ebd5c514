package git

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"pinion/internal/platform/process"
	"pinion/internal/rules/tree"
)

// CheckoutSpec says what a checkout is for. It is always whole.
type CheckoutSpec struct {
	// Needs are the clean paths of the files and folders that the caller cannot do without.
	Needs []string
	// MainBranch is the branch that HEAD names if it contains the commit.
	MainBranch string
	// Ignore are patterns, as in .gitignore, for the files that the caller adds and `git status` should not show.
	Ignore []string
}

// UnavailableError names something needed whose content the commit does not hold, and that could not be had.
type UnavailableError struct {
	Path string
	// What is "submodule" or "Git LFS file".
	What  string
	Cause error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("%s is a %s that could not be checked out: %v", e.Path, e.What, e.Cause)
}

// Checkout makes dir, which must be absent or empty, what `git clone --recurse-submodules` gives at the commit. Modes
// follow the umask. A submodule that is not needed and cannot be had stays empty, and such a Git LFS file is left out.
func (s *Snapshot) Checkout(ctx context.Context, dir string, spec CheckoutSpec) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(absolute(dir))
	if err != nil {
		return err
	}
	return checkout{CheckoutSpec: spec, snapshot: s, dir: dir, at: "."}.write(ctx)
}

// checkout is the work on one repository: the top one, or a submodule.
type checkout struct {
	CheckoutSpec
	snapshot *Snapshot
	// dir holds no link.
	dir string
	// at is dir's path in the top repository, to which Needs refer.
	at string
}

func (c checkout) write(ctx context.Context) error {
	s := c.snapshot
	parts, err := s.parts(ctx)
	if err != nil {
		return err
	}
	if err := s.writeGitDir(ctx, filepath.Join(c.dir, ".git"), c.CheckoutSpec); err != nil {
		return err
	}
	if _, err := c.git(ctx, "read-tree", "--reset", "-u", head); err != nil {
		return fmt.Errorf("cannot check out %s: %w", revision(s.commit).Short(), err)
	}
	if err := c.writeLFS(ctx, parts.pointers); err != nil {
		return err
	}
	return c.writeSubmodules(ctx, parts.submodules)
}

func (c checkout) git(ctx context.Context, args ...string) (string, error) {
	env := c.snapshot.repository.client.env.With(unconfigured).With(offline)
	return invocation{dir: c.dir, env: env.With(process.Env{"GIT_DIR": filepath.Join(c.dir, ".git")})}.run(ctx, args...)
}

func (c checkout) needed(name string) bool {
	name = path.Join(c.at, name)
	return slices.ContainsFunc(c.Needs, func(need string) bool { return tree.Within(need, name) || tree.Within(name, need) })
}

// lacks is nil where the checkout can do without.
func (c checkout) lacks(ctx context.Context, name, what string, cause error) error {
	if ctx.Err() != nil || !c.needed(name) {
		return ctx.Err()
	}
	return &UnavailableError{Path: path.Join(c.at, name), What: what, Cause: cause}
}

// place is where a path lies on disk. Where letter case is ignored, a link could stand in for one of its folders.
func (c checkout) place(name string) (string, error) {
	place := filepath.Join(c.dir, filepath.FromSlash(name))
	resolved, err := filepath.EvalSymlinks(place)
	if err == nil && resolved != place {
		err = errUnsafeName(name)
	}
	return place, err
}
