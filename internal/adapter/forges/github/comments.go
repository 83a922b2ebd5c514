package github

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

// account is the login that Pinion's comments bear. No person's can end in [bot].
func (r *Repo) account(ctx context.Context) (forge.Login, error) {
	if known := r.self.Load(); known != nil {
		return *known, nil
	}
	var login forge.Login
	if r.app != nil {
		found, err := r.app.find(ctx)
		if err != nil {
			return "", r.access.Cannot(ctx, "find the App's installation", err)
		}
		login = forge.Login(found.GetAppSlug() + "[bot]")
	} else {
		user, _, err := r.api.Users.Get(ctx, "")
		if err != nil {
			return "", r.access.Cannot(ctx, "find the token's account", rest.WithRemedy(err, http.StatusForbidden, "use a personal access token, or an App's ID and key"))
		}
		login = forge.Login(user.GetLogin())
	}
	r.self.Store(&login)
	return login, nil
}

// Comments implements forge.Forge.
func (r *Repo) Comments(ctx context.Context, n forge.Number) ([]forge.Comment, error) {
	self, err := r.account(ctx)
	if err != nil {
		return nil, err
	}
	action := fmt.Sprintf("read the comments on %s#%d", r.access.Repo, n)
	if n < 1 { // The client would list those of the whole repository.
		return nil, fmt.Errorf("cannot %s: %w", action, forge.ErrNotFound)
	}
	found, err := all(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return r.api.Issues.ListComments(ctx, r.owner, r.name, int(n), &github.IssueListCommentsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, rest.Missing(ctx, r, r.access.Cannot(ctx, action, err))
	}
	comments, unproven := make([]forge.Comment, len(found)), map[nodeID]*forge.Comment{}
	for i, c := range found {
		author := forge.Login(c.GetUser().GetLogin())
		comments[i] = forge.Comment{
			ID: forge.CommentID(c.GetID()), Author: author, Body: c.GetBody(), Own: author == self,
			Edited: c.CreatedAt == nil || !c.GetUpdatedAt().Equal(c.GetCreatedAt()),
		}
		if !comments[i].Edited && forge.MayCommand(c.GetBody()) {
			comments[i].Edited, unproven[nodeID(c.GetNodeID())] = true, &comments[i]
		}
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(unproven)), 100) {
		if err := r.proveUnedited(ctx, ids, unproven); err != nil {
			return nil, r.access.Cannot(ctx, action+" for edits", err)
		}
	}
	return comments, nil
}

// nodeID names a comment in GraphQL.
type nodeID string

// proveUnedited asks GraphQL, which alone tells of an edit made in the second of the comment itself.
func (r *Repo) proveUnedited(ctx context.Context, ids []nodeID, comments map[nodeID]*forge.Comment) error {
	type question struct {
		Query     string              `json:"query"`
		Variables map[string][]nodeID `json:"variables"`
	}
	request, err := r.api.NewRequest(ctx, http.MethodPost, strings.TrimSuffix(r.access.URL, "/v3")+"/graphql", question{
		"query($ids: [ID!]!) { nodes(ids: $ids) { ... on IssueComment { id lastEditedAt } } }", map[string][]nodeID{"ids": ids},
	})
	if err != nil {
		return err
	}
	var answer struct {
		Data struct {
			Nodes []struct {
				ID           nodeID
				LastEditedAt *github.Timestamp
			}
		}
		Errors []struct{ Type, Message string }
	}
	if _, err := r.api.Do(request, &answer); err != nil {
		return err
	}
	for _, fault := range answer.Errors {
		if fault.Type != "NOT_FOUND" { // One that has just been deleted stays unproven.
			failure := r.access.Service.Answered(http.StatusOK, fault.Message)
			failure.Remedy = "check that " + r.access.Service.Token + " may read pull requests, or run again later"
			return failure
		}
	}
	for _, node := range answer.Data.Nodes {
		if c := comments[node.ID]; c != nil && node.ID != "" {
			c.Edited = node.LastEditedAt != nil
		}
	}
	return nil
}

// Say implements forge.Forge.
func (r *Repo) Say(ctx context.Context, n forge.Number, id forge.CommentID, body string) (err error) {
	if id == 0 {
		_, _, err = r.api.Issues.CreateComment(ctx, r.owner, r.name, int(n), github.IssueCommentRequest{Body: body})
	} else {
		_, _, err = r.api.Issues.UpdateComment(ctx, r.owner, r.name, int64(id), github.IssueCommentRequest{Body: body})
	}
	return rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("comment on %s#%d", r.access.Repo, n), err))
}
