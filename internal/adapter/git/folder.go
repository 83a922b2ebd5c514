package git

import (
	"context"
	"errors"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"pinion/internal/rules/tree"
)

// OnlyUnder reports whether rev is on a branch whose name begins with a folder, such as feature/, and on no other.
// A shallow repository is judged by the history that it has.
func (r *Repository) OnlyUnder(ctx context.Context, folder string, rev tree.Revision) (bool, error) {
	all, err := r.refs(ctx, branchPrefix, originPrefix)
	if err != nil {
		return false, err
	}
	var inside, outside []plumbing.Hash
	for name, id := range all {
		if strings.HasPrefix(name, branchPrefix+folder) || strings.HasPrefix(name, originPrefix+folder) {
			inside = append(inside, id)
		} else {
			outside = append(outside, id)
		}
	}
	on := func(tips []plumbing.Hash) (bool, error) {
		found, err := r.history.reaches(ctx, hash(rev), tips...)
		if errors.Is(err, ErrShallow) {
			return false, nil
		}
		return found, err
	}
	if found, err := on(inside); !found {
		return false, err
	}
	elsewhere, err := on(outside)
	return !elsewhere && err == nil, err
}
