package forge

import (
	"context"
	"fmt"
	"strings"

	"pinion/internal/rules/tree"
)

// Repository is what the gitops provider asks of another team's repository.
type Repository interface {
	Pull(ctx context.Context, n Number) (Pull, error)
	// Bringing lists the merged pull requests that hold a commit or made it. They may lack MergedBy.
	Bringing(ctx context.Context, commit tree.Revision) ([]Pull, error)
	// PullFrom is the newest, in any state, from a branch of the repository itself, which may be deleted by now. It is 0
	// if there is none.
	PullFrom(ctx context.Context, branch string) (Number, error)
	// Propose sends its request once.
	Propose(ctx context.Context, p Proposal) (Number, error)
	DefaultBranch(ctx context.Context) (string, error)
	// RequireBranch fails if there is none of that name.
	RequireBranch(ctx context.Context, branch string) error
	// LastChange is the newest commit to touch a path, where "" is the whole tree. It is "" if the forge lists none.
	LastChange(ctx context.Context, branch, path string) (tree.Revision, error)
	File(ctx context.Context, branch, path string) ([]byte, error)
	// Results are the latest of one name on a commit of a branch.
	Results(ctx context.Context, branch string, commit tree.Revision, name string) (Results, error)
}

// Proposal is a pull request to open.
type Proposal struct{ Title, Body, Head, Base string }

// Conclusion is how a check stands. Any but these three is the forge's own word for a way of not passing.
type Conclusion string

// The conclusions that are no failure.
const (
	Running Conclusion = "pending"
	Passed  Conclusion = "success"
	Skipped Conclusion = "skipped"
)

// Results are those that the token may read.
type Results struct {
	Seen []Conclusion
	// Unseen names the kinds that it may not read.
	Unseen string
	// MayYetRun means that each one seen was skipped, while a workflow of the commit has not ended.
	MayYetRun bool
}

// Name is how the forge spells itself.
func (k Kind) Name() string {
	return map[Kind]string{GitHub: "GitHub", GitLab: "GitLab", Gitea: "Gitea"}[k]
}

// Home is the address of the public service, or "" if there is none to assume.
func (k Kind) Home() string {
	return map[Kind]string{GitHub: "https://github.com", GitLab: "https://gitlab.com"}[k]
}

// Fits reports whether a repository's full name has as many parts as the forge allows. Only GitLab nests groups.
func (k Kind) Fits(repo string) bool {
	slashes := strings.Count(repo, "/")
	return slashes == 1 || slashes > 1 && k == GitLab
}

// PullLink is a pull request's page, below that of its repository.
func (k Kind) PullLink(repoPage string, n Number) string {
	return fmt.Sprintf("%s/%s/%d", repoPage, map[Kind]string{GitHub: "pull", GitLab: "-/merge_requests", Gitea: "pulls"}[k], n)
}

// CommitLink is a commit's page, below that of its repository.
func (k Kind) CommitLink(repoPage string, commit tree.Revision) string {
	if k == GitLab {
		repoPage += "/-"
	}
	return repoPage + "/commit/" + string(commit)
}

// MayCommand reports whether text could hold a command to Pinion. GitHub and Gitea keep a comment's times in whole
// seconds, which hides a quick edit, so adapters ask for further proof that such a comment is not Edited.
func MayCommand(text string) bool { return strings.Contains(strings.ToLower(text), "/pinion") }
