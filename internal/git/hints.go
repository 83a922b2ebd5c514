package git

import "context"

// Edited reports whether the working tree differs from its commit. Without the git program it cannot tell, and says no.
func (r *Repository) Edited(ctx context.Context) bool {
	if r.WorkDir() == "" {
		return false
	}
	changes, err := r.git(ctx, "--no-optional-locks", "status", "--porcelain", "--ignore-submodules")
	return err == nil && len(changes) > 0
}

// Behind reports whether origin's branch, as last fetched, has commits that the checkout's own lacks.
func (r *Repository) Behind(ctx context.Context, branch string) bool {
	own, err := r.Branch(ctx, branch)
	if err != nil {
		return false
	}
	theirs, err := r.Resolve(ctx, "refs/remotes/origin/"+branch)
	if err != nil {
		return false
	}
	contained, err := r.Contains(ctx, own, theirs)
	return err == nil && !contained
}
