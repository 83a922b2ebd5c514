package gitlab

import (
	"context"
	"fmt"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

// account is a person's, or the bot user that GitLab makes for a project's or group's token.
func (r *Repo) account(ctx context.Context) (*gitlab.User, error) {
	if known := r.self.Load(); known != nil {
		return known, nil
	}
	user, _, err := r.api.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return nil, r.access.Cannot(ctx, "find the token's account", err)
	}
	r.self.Store(user)
	return user, nil
}

// Comments implements forge.Forge.
func (r *Repo) Comments(ctx context.Context, n forge.Number) (comments []forge.Comment, err error) {
	self, err := r.account(ctx)
	if err != nil {
		return nil, err
	}
	notes, err := all(func(page gitlab.ListOptions) ([]*gitlab.Note, *gitlab.Response, error) {
		return r.api.Notes.ListMergeRequestNotes(r.access.Repo, int64(n),
			&gitlab.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}, gitlab.WithContext(ctx))
	})
	for _, note := range notes {
		if !note.System && note.Position == nil {
			comments = append(comments, forge.Comment{
				ID: forge.CommentID(note.ID), Author: forge.Login(note.Author.Username), Body: note.Body, Own: note.Author.ID == self.ID,
				// These are exact to the millisecond.
				Edited: note.CreatedAt == nil || note.UpdatedAt == nil || !note.UpdatedAt.Equal(*note.CreatedAt),
			})
		}
	}
	return comments, rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("read the comments on %s!%d", r.access.Repo, n), err))
}

// Say implements forge.Forge.
func (r *Repo) Say(ctx context.Context, n forge.Number, id forge.CommentID, body string) (err error) {
	body = withoutQuickActions(body)
	if id == 0 {
		_, _, err = r.api.Notes.CreateMergeRequestNote(r.access.Repo, int64(n), &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	} else {
		_, _, err = r.api.Notes.UpdateMergeRequestNote(r.access.Repo, int64(n), int64(id), &gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	}
	return rest.Missing(ctx, r, r.access.Cannot(ctx, fmt.Sprintf("comment on %s!%d", r.access.Repo, n), err))
}

// withoutQuickActions indents each line that GitLab could run, such as /merge. A code block is no shelter, since older
// servers find its end by a pattern that the text inside can match. GitLab drops carriage returns before it looks.
func withoutQuickActions(text string) string {
	var safe strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "")) {
		if strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "/pinion ") {
			safe.WriteByte(' ')
		}
		safe.WriteString(line)
	}
	return safe.String()
}
