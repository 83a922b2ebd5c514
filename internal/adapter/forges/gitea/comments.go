package gitea

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

// feedDelay is far longer than a comment takes to reach the feed, and allows for clocks that differ.
const feedDelay = time.Minute

func (r *Repo) account(ctx context.Context) (*gitea.User, error) {
	if known := r.self.Load(); known != nil {
		return known, nil
	}
	user, _, err := r.api(ctx).GetMyUserInfo()
	if err != nil {
		return nil, r.access.Cannot(ctx, "find the token's account", err)
	}
	r.self.Store(user)
	return user, nil
}

// Comments implements forge.Forge.
func (r *Repo) Comments(ctx context.Context, n forge.Number) ([]forge.Comment, error) {
	self, err := r.account(ctx)
	if err != nil {
		return nil, err
	}
	action := fmt.Sprintf("read the comments on %s#%d", r.access.Repo, n)
	// This list has no pages.
	found, _, err := r.api(ctx).ListIssueComments(r.owner, r.name, int64(n), gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: -1}})
	if err != nil {
		return nil, r.missing(ctx, n, r.access.Cannot(ctx, action, err))
	}
	comments := make([]forge.Comment, len(found))
	for i, c := range found {
		// A migrated comment bears the name of whoever migrated it.
		migrated := c.OriginalAuthor != ""
		comments[i] = forge.Comment{
			ID: forge.CommentID(c.ID), Author: login(c.Poster), Body: c.Body, Own: !migrated && c.Poster != nil && c.Poster.ID == self.ID,
			Edited: migrated || !c.Updated.Equal(c.Created),
		}
		if !comments[i].Edited && forge.MayCommand(c.Body) {
			original, err := r.original(ctx, c)
			if err != nil {
				return nil, r.access.Cannot(ctx, action+" for edits", err)
			}
			comments[i].Edited = !proves(original, c.Body)
		}
	}
	return comments, nil
}

// original is how a comment began when it was made, as the activity feed has it. Nothing else in the API tells of an
// edit in the comment's own second. It is "" if the author hides their activity.
func (r *Repo) original(ctx context.Context, c *gitea.Comment) (string, error) {
	id, fresh := forge.CommentID(c.ID), time.Since(c.Created) < feedDelay
	for try := 0; ; try++ {
		if text, known := r.originals.Get(id); known {
			return text, nil
		}
		// Both times are in the server's zone. The entry may be made a moment later, and so on the next day.
		for _, day := range slices.Compact([]string{c.Created.Format(time.DateOnly), c.Created.Add(feedDelay).Format(time.DateOnly)}) {
			if err := r.readFeed(ctx, day, id); err != nil {
				return "", err
			}
		}
		if !r.originals.Contains(id) && (!fresh || !r.access.Backoff.Again(ctx, try, 0)) {
			if !fresh {
				r.originals.Add(id, "")
			}
			return "", ctx.Err()
		}
	}
}

// readFeed goes back through a day until it has come to the comment.
func (r *Repo) readFeed(ctx context.Context, day string, until forge.CommentID) error {
	_, err := all(func(page gitea.ListOptions) ([]*gitea.Activity, *gitea.Response, error) {
		entries, response, err := r.api(ctx).ListRepoActivityFeeds(r.owner, r.name, gitea.ListRepoActivityFeedsOptions{ListOptions: page, Date: day})
		for _, e := range entries {
			if e.OpType == "comment_pull" {
				r.originals.Add(forge.CommentID(e.CommentID), quoted(e.Content))
			}
		}
		if r.originals.Contains(until) {
			entries = nil
		}
		return entries, response, err
	})
	return err
}

// quoted takes the text out of an entry, which is `7|text` or, on Forgejo, `["7","text"]`.
func quoted(content string) string {
	var parts []string
	if json.Unmarshal([]byte(content), &parts) == nil && len(parts) == 2 {
		return parts[1]
	}
	_, text, _ := strings.Cut(content, "|")
	return text
}

// proves reports whether every line of the body that may be a command is as it was, with all that comes before it.
// The feed cuts a text at about 200 bytes, and Forgejo's at the end of its first line.
func proves(original, body string) bool {
	if original == body {
		return true
	}
	kept := strings.TrimSuffix(original, "…")
	after, begins := strings.CutPrefix(body, kept)
	if kept == original && strings.HasPrefix(strings.TrimPrefix(after, "\r"), "\n") {
		kept += "\n"
	}
	return begins && !forge.MayCommand(kept[strings.LastIndex(kept, "\n")+1:]+after)
}

// Say implements forge.Forge.
func (r *Repo) Say(ctx context.Context, n forge.Number, id forge.CommentID, body string) (err error) {
	if id == 0 {
		_, _, err = r.api(ctx).CreateIssueComment(r.owner, r.name, int64(n), gitea.CreateIssueCommentOption{Body: body})
	} else {
		_, _, err = r.api(ctx).EditIssueComment(r.owner, r.name, int64(id), gitea.EditIssueCommentOption{Body: body})
	}
	return r.missing(ctx, n, r.access.Cannot(ctx, fmt.Sprintf("comment on %s#%d", r.access.Repo, n), err))
}

// missing is rest.Missing for comments, where Gitea answers 500 for a number that it lacks.
func (r *Repo) missing(ctx context.Context, n forge.Number, err error) error {
	if rest.Is(err, http.StatusInternalServerError) {
		if _, gone := r.Pull(ctx, n); errors.Is(gone, forge.ErrNotFound) {
			return gone
		}
	}
	return rest.Missing(ctx, r, err)
}
