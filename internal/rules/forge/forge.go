// Package forge says what Pinion asks of GitHub, GitLab and Gitea, and what it tells them.
package forge

import (
	"context"
	"errors"
	"time"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// Kind is a make of forge.
type Kind string

// The kinds. Forgejo is a Gitea.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// CommentLimit is the size of the largest comment that Pinion writes there, in bytes.
func (k Kind) CommentLimit() int {
	if k == GitHub {
		return 65_000
	}
	return 500_000
}

// Forge is one repository at a forge.
type Forge interface {
	// Pulls lists all that are open, for merging into a branch.
	Pulls(ctx context.Context, base string) ([]Pull, error)
	Pull(ctx context.Context, n Number) (Pull, error)
	// MergedAs is the merged pull request that brought a commit, however it was merged.
	MergedAs(ctx context.Context, commit tree.Revision) (Pull, error)
	// LastChange is as in Repository. It gives a branch's head where Git cannot.
	LastChange(ctx context.Context, branch, path string) (tree.Revision, error)
	// Comments come oldest first, without the forge's own notes.
	Comments(ctx context.Context, n Number) ([]Comment, error)
	// Say edits a comment or, given none, adds one. It never repeats a request that may have added one.
	Say(ctx context.Context, n Number, id CommentID, body string) error
	SetStatus(ctx context.Context, commit tree.Revision, s Status) error
	// MayWrite reports whether someone may push to the repository.
	MayWrite(ctx context.Context, who Login) (bool, error)
}

// ErrNotFound means that the forge has the repository, and no such thing in it.
var ErrNotFound = errors.New("it was not found at the forge")

// Number names a pull request, or GitLab's merge request, within its repository.
type Number int

// Login is a person's name at the forge.
type Login string

// PullState is how a pull request stands.
type PullState string

// The states. A merged one is not Closed.
const (
	Open   PullState = "open"
	Merged PullState = "merged"
	Closed PullState = "closed"
)

// Pull is a pull request.
type Pull struct {
	Number Number
	URL    string
	State  PullState
	Author Login
	Base   string
	Head   tree.Revision
	// Fork means that its head is not a branch of this repository, or is not known to be.
	Fork bool
	// Updated moves with each push and each comment.
	Updated  time.Time
	MergedBy Login
	// MergeCommit is the base's head after the merge.
	MergeCommit tree.Revision
	// Pipeline is the one by which GitLab judges it. A new one has none of the statuses. Only Forge.Pull gives it.
	Pipeline PipelineID
}

// PipelineID names a pipeline of GitLab's, and is 0 for none.
type PipelineID int64

// CommentID names a comment.
type CommentID int64

// Comment is one on a pull request as a whole.
type Comment struct {
	ID     CommentID
	Author Login
	Body   string
	// Edited means that it may not be what its author wrote.
	Edited bool
	// Own means that it is by the account or the App that Pinion acts as.
	Own bool
}

// State is what a status shows.
type State string

// The states. Only Success lets a pull request be merged.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is a commit status or, for a GitHub App, a check run.
type Status struct {
	Name  string
	State State
	// Summary is one line of plain text, of at most 140 bytes.
	Summary string
	URL     string
	// Details are Markdown. They and the Annotations show only in a check run.
	Details     string
	Annotations problem.List
}

// Hint is what an event says is worth a look. The zero value is an event of no interest.
type Hint struct {
	Pull Number
	// Branch is one that has moved.
	Branch string
}

// ErrUnsigned refuses an event whose signature is missing or wrong.
var ErrUnsigned = errors.New("the event's signature is missing or wrong")
