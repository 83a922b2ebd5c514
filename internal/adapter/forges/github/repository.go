package github

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/go-github/v93/github"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/tree"
)

// DefaultBranch implements forge.Repository.
func (r *Repo) DefaultBranch(ctx context.Context) (string, error) {
	found, _, err := r.api.Repositories.Get(ctx, r.owner, r.name)
	return found.GetDefaultBranch(), r.access.Cannot(ctx, "read the repository "+r.access.Repo, err)
}

// RequireBranch implements forge.Repository.
func (r *Repo) RequireBranch(ctx context.Context, branch string) error {
	_, _, err := r.api.Git.GetRef(ctx, r.owner, r.name, "heads/"+branch)
	return r.access.Cannot(ctx, fmt.Sprintf("find the branch %s of %s", branch, r.access.Repo), err)
}

// PullFrom implements forge.Repository.
func (r *Repo) PullFrom(ctx context.Context, branch string) (forge.Number, error) {
	found, err := r.list(ctx, github.PullRequestListOptions{State: "all", Head: r.owner + ":" + branch})
	// The newest comes first. GitHub ignores a filter that it cannot read, and a fork may have a branch of any name.
	for _, p := range found {
		if pull := pullOf(p); p.GetHead().GetRef() == branch && !pull.Fork {
			return pull.Number, nil
		}
	}
	return 0, err
}

// Propose implements forge.Repository.
func (r *Repo) Propose(ctx context.Context, p forge.Proposal) (forge.Number, error) {
	pull, _, err := r.api.PullRequests.Create(ctx, r.owner, r.name, github.CreatePullRequest{Title: &p.Title, Body: &p.Body, Head: p.Head, Base: p.Base})
	return forge.Number(pull.GetNumber()), r.access.Cannot(ctx, "open a pull request in "+r.access.Repo, err)
}

// LastChange implements forge.Repository.
func (r *Repo) LastChange(ctx context.Context, branch, path string) (tree.Revision, error) {
	commits, _, err := r.api.Repositories.ListCommits(ctx, r.owner, r.name, &github.CommitsListOptions{SHA: branch, Path: path, ListOptions: github.ListOptions{PerPage: 1}})
	if len(commits) == 0 {
		return "", r.access.Cannot(ctx, "list the commits of "+r.access.Repo, err)
	}
	return tree.Revision(commits[0].GetSHA()), nil
}

// File implements forge.Repository. A folder, and a file of over 1 MB, are empty.
func (r *Repo) File(ctx context.Context, branch, path string) ([]byte, error) {
	file, _, _, err := r.api.Repositories.GetContents(ctx, r.owner, r.name, path, &github.RepositoryContentGetOptions{Ref: branch})
	text, _ := cmp.Or(file, &github.RepositoryContent{}).GetContent()
	return []byte(text), r.access.Cannot(ctx, fmt.Sprintf("read %s on the branch %s of %s", path, branch, r.access.Repo), err)
}
