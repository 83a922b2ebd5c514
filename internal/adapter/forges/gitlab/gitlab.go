// Package gitlab is the adapter for GitLab, where a pull request is called a merge request.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/tree"
)

// Repo is one project.
type Repo struct {
	access rest.Access
	api    *gitlab.Client
	// self is known once it has been asked for.
	self atomic.Pointer[gitlab.User]
}

// Open makes no request.
func Open(access rest.Access) (*Repo, error) {
	api, err := gitlab.NewClient(access.Token, gitlab.WithBaseURL(access.URL), gitlab.WithHTTPClient(rest.Client(access.Transport())), gitlab.WithoutRetries())
	return &Repo{access: access, api: api}, err
}

func all[T any](list func(gitlab.ListOptions) ([]T, *gitlab.Response, error)) ([]T, error) {
	return rest.All(func(page int) ([]T, bool, error) {
		items, response, err := list(gitlab.ListOptions{Page: int64(page), PerPage: 100})
		return items, err == nil && response.NextPage != 0, err
	})
}

func login(user *gitlab.BasicUser) forge.Login {
	return forge.Login(cmp.Or(user, &gitlab.BasicUser{}).Username)
}

func pullOf(m *gitlab.BasicMergeRequest) forge.Pull {
	pull := forge.Pull{
		Number: forge.Number(m.IID), URL: m.WebURL, State: forge.Open, Author: login(m.Author), Base: m.TargetBranch, Head: tree.Revision(m.SHA),
		Fork: m.SourceProjectID == 0 || m.SourceProjectID != m.TargetProjectID,
		// A comment moves updated_at at most once a minute, so each also counts for a nanosecond.
		Updated: cmp.Or(m.UpdatedAt, &time.Time{}).Add(time.Duration(m.UserNotesCount)),
	}
	// It is "locked" for the moment of a merge, which may yet fail.
	switch m.State {
	case "merged":
		// A fast-forward makes no merge commit.
		pull.State, pull.MergedBy, pull.MergeCommit = forge.Merged, login(m.MergeUser), tree.Revision(cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA, m.SHA))
	case "closed":
		pull.State = forge.Closed
	}
	return pull
}

func (r *Repo) list(ctx context.Context, query gitlab.ListProjectMergeRequestsOptions) ([]*gitlab.BasicMergeRequest, error) {
	found, err := all(func(page gitlab.ListOptions) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		query.ListOptions = page
		return r.api.MergeRequests.ListProjectMergeRequests(r.access.Repo, &query, gitlab.WithContext(ctx))
	})
	return found, r.access.Cannot(ctx, "list the merge requests of "+r.access.Repo, err)
}

// Pulls implements forge.Forge.
func (r *Repo) Pulls(ctx context.Context, base string) (pulls []forge.Pull, err error) {
	found, err := r.list(ctx, gitlab.ListProjectMergeRequestsOptions{State: new("opened"), TargetBranch: &base})
	for _, m := range found {
		pulls = append(pulls, pullOf(m))
	}
	return pulls, err
}

// Pull implements forge.Forge.
func (r *Repo) Pull(ctx context.Context, n forge.Number) (forge.Pull, error) {
	m, _, err := r.api.MergeRequests.GetMergeRequest(r.access.Repo, int64(n), nil, gitlab.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("read the merge request %s!%d", r.access.Repo, n), err))
	}
	pull := pullOf(&m.BasicMergeRequest)
	if m.HeadPipeline != nil {
		pull.Pipeline = forge.PipelineID(m.HeadPipeline.ID)
	}
	return pull, nil
}

// MergedAs implements forge.Forge.
func (r *Repo) MergedAs(ctx context.Context, commit tree.Revision) (forge.Pull, error) {
	return rest.MergedAs(ctx, r, commit)
}

func (r *Repo) holding(ctx context.Context, commit tree.Revision) ([]*gitlab.BasicMergeRequest, error) {
	return all(func(page gitlab.ListOptions) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		return r.api.Commits.ListMergeRequestsByCommit(r.access.Repo, string(commit), gitlab.WithContext(ctx), gitlab.WithOffsetPaginationParameters(page.Page))
	})
}

// Bringing implements forge.Repository.
func (r *Repo) Bringing(ctx context.Context, commit tree.Revision) (pulls []forge.Pull, err error) {
	found, err := r.holding(ctx, commit)
	for _, m := range found {
		if pull := pullOf(m); pull.State == forge.Merged {
			pulls = append(pulls, pull)
		}
	}
	return pulls, rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("find the merge request that brought %.10s to %s", commit, r.access.Repo), err))
}

// MayWrite implements forge.Forge.
func (r *Repo) MayWrite(ctx context.Context, who forge.Login) (bool, error) {
	if who == "" { // The search would list everyone.
		return false, nil
	}
	users, _, err := r.api.Users.ListUsers(&gitlab.ListUsersOptions{Username: new(string(who))}, gitlab.WithContext(ctx))
	if len(users) != 1 {
		return false, r.access.Cannot(ctx, fmt.Sprintf("find the user %s", who), err)
	}
	level, err := r.level(ctx, users[0])
	return level >= gitlab.DeveloperPermissions, err
}

// level counts what the user has through groups.
func (r *Repo) level(ctx context.Context, user *gitlab.User) (gitlab.AccessLevelValue, error) {
	member, _, err := r.api.ProjectMembers.GetInheritedProjectMember(r.access.Repo, user.ID, gitlab.WithContext(ctx))
	switch err = rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("read the role of %s in %s", user.Username, r.access.Repo), err)); {
	case errors.Is(err, forge.ErrNotFound):
		return gitlab.NoPermissions, nil
	case err != nil || member.State != "active":
		return gitlab.NoPermissions, err
	}
	return member.AccessLevel, nil
}
