package gitea

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"code.gitea.io/sdk/gitea"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/tree"
)

// DefaultBranch implements forge.Repository.
func (r *Repo) DefaultBranch(ctx context.Context) (string, error) {
	repo, _, err := r.api(ctx).GetRepo(r.owner, r.name)
	if err != nil {
		return "", r.access.Cannot(ctx, "read the repository "+r.access.Repo, err)
	}
	return repo.DefaultBranch, nil
}

// RequireBranch implements forge.Repository.
func (r *Repo) RequireBranch(ctx context.Context, branch string) error {
	_, _, err := r.api(ctx).GetRepoBranch(r.owner, r.name, branch)
	return r.access.Cannot(ctx, fmt.Sprintf("find the branch %s of %s", branch, r.access.Repo), err)
}

// PullFrom implements forge.Repository. It reads them all: Gitea's own search needs the base, which people can change.
func (r *Repo) PullFrom(ctx context.Context, branch string) (newest forge.Number, err error) {
	found, err := r.list(ctx, gitea.StateAll, time.Time{})
	for _, p := range found {
		if p.Head != nil && p.Base != nil && p.Head.Name == branch && p.Head.RepoID == p.Base.RepoID {
			newest = max(newest, forge.Number(p.Index))
		}
	}
	return newest, err
}

// Propose implements forge.Repository.
func (r *Repo) Propose(ctx context.Context, p forge.Proposal) (forge.Number, error) {
	pull, _, err := r.api(ctx).CreatePullRequest(r.owner, r.name, gitea.CreatePullRequestOption{Title: p.Title, Body: p.Body, Head: p.Head, Base: p.Base})
	if err != nil {
		return 0, r.access.Cannot(ctx, "open a pull request in "+r.access.Repo, err)
	}
	return forge.Number(pull.Index), nil
}

// LastChange implements forge.Repository.
func (r *Repo) LastChange(ctx context.Context, branch, path string) (tree.Revision, error) {
	commits, _, err := r.api(ctx).ListRepoCommits(r.owner, r.name, gitea.ListCommitOptions{ListOptions: gitea.ListOptions{PageSize: 1}, SHA: branch, Path: path})
	if len(commits) == 0 || commits[0].CommitMeta == nil {
		return "", r.access.Cannot(ctx, "list the commits of "+r.access.Repo, err)
	}
	return tree.Revision(commits[0].SHA), nil
}

// File implements forge.Repository.
func (r *Repo) File(ctx context.Context, branch, path string) ([]byte, error) {
	content, _, err := r.api(ctx).GetFile(r.owner, r.name, branch, path)
	return content, r.access.Cannot(ctx, fmt.Sprintf("read %s on the branch %s of %s", path, branch, r.access.Repo), err)
}

// Results implements forge.Repository. A job of Gitea Actions is a status too.
func (r *Repo) Results(ctx context.Context, _ string, commit tree.Revision, name string) (forge.Results, error) {
	statuses, err := all(func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		return r.api(ctx).ListStatuses(r.owner, r.name, string(commit), gitea.ListStatusesOption{ListOptions: page})
	})
	if statuses = slices.DeleteFunc(statuses, func(s *gitea.Status) bool { return s.Context != name }); len(statuses) == 0 {
		return forge.Results{}, r.access.Cannot(ctx, fmt.Sprintf("read the check %s of %s at %.10s", name, r.access.Repo, commit), err)
	}
	newest := slices.MaxFunc(statuses, func(a, b *gitea.Status) int { return cmp.Compare(a.ID, b.ID) })
	// Forgejo and older releases of Gitea call a skipped job a success. Only this text, which they do not translate, tells them apart.
	if newest.State == gitea.StatusSuccess && newest.Description == "Has been skipped" {
		return forge.Results{Seen: []forge.Conclusion{forge.Skipped}}, nil
	}
	return forge.Results{Seen: []forge.Conclusion{forge.Conclusion(newest.State)}}, nil
}
