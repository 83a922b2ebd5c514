package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// fetchBatch keeps a command line well inside every system's limit.
const fetchBatch = 2000

// promisorSetting matches both ways of naming the remote that has what a partial clone left out.
var promisorSetting = regexp.MustCompile(`(?m)^(?:remote\.(.+)\.promisor true|extensions\.partialclone (.+))$`)

// obtain fetches those of ids that a partial clone left out. That takes the git program: go-git cannot add to a
// partial clone, nor use the checkout's credential helpers. No ref changes.
func (r *Repository) obtain(ctx context.Context, ids []plumbing.Hash) error {
	absent, err := r.objects.lacking(ids)
	if err != nil || len(absent) == 0 {
		return err
	}
	remote, err := r.promisor(ctx)
	if err != nil {
		return err
	}
	if remote == "" {
		return damaged(absent[0].String(), errMissing)
	}
	for batch := range slices.Chunk(absent, fetchBatch) {
		args := []string{
			"-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--filter=blob:none", "--no-tags", "--no-prune",
			"--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no", "--", remote,
		}
		for _, id := range batch {
			args = append(args, id.String())
		}
		if _, err := r.git(ctx, args...); err != nil {
			return fmt.Errorf("%s is a partial clone, and the files that it left out could not be fetched (%w): "+
				"check that `git fetch` works there without a prompt, or use a full clone", r, err)
		}
	}
	return nil
}

// promisor returns "" for a repository that is not a partial clone.
func (r *Repository) promisor(ctx context.Context) (string, error) {
	if !r.Local() {
		return "", nil
	}
	settings, err := r.git(ctx, "config", "--get-regexp", `^(remote\..*\.promisor|extensions\.partialclone)$`)
	// It fails without a word when nothing matches.
	if err != nil && (!errors.Is(err, errGitFailed) || settings != "") {
		return "", fmt.Errorf("%s lacks some files, which only git can fetch: %w", r, err)
	}
	if match := promisorSetting.FindStringSubmatch(settings); match != nil {
		return match[1] + match[2], nil
	}
	return "", nil
}
