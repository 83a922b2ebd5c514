package cli

import (
	"context"
	"fmt"
	"os"

	"pinion/internal/adapter/git"
	"pinion/internal/rules/result"
	"pinion/internal/rules/tree"
)

// checkout is the user's own, as it was when a run began.
type checkout struct {
	repo *git.Repository
	head tree.Revision
	main string
}

// lackedBy reports whether a run of main has left out the commit that is checked out. It is false where Git cannot tell.
func (c checkout) lackedBy(ctx context.Context, ran tree.Revision) bool {
	if ran != "" {
		if has, err := c.repo.Contains(ctx, ran, c.head); err == nil {
			return !has
		}
	}
	// The run is detached, or the worker's main is newer than anything fetched here.
	main, err := c.repo.Branch(ctx, c.main)
	if err != nil {
		return false
	}
	has, err := c.repo.Contains(ctx, main, c.head)
	return err == nil && !has
}

// warnOfUnmerged follows the result, since someone on a branch would take main's green for the branch's.
func (o *operation) warnOfUnmerged(ctx context.Context, run result.Run) {
	c := o.checkout
	if c.head == "" || o.ref != "" || o.kind == result.Plan || o.kind == result.Unlock || run.WrongCall || !c.lackedBy(ctx, run.Revision) {
		return
	}
	plan := result.Command("plan").On(run.ID(""))
	fmt.Fprintf(page(os.Stderr), "\nWarning: %s uses %s, which does not contain the commit that you have checked out (%s).\n"+
		"  To apply that commit, merge it into %[2]s first, and push if the worker has its own clone.\n  To preview it: %[4]s\n",
		o.kind, c.main, c.head.Short(), plan.Line(o.reaching()))
}
