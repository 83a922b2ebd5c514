package forge

import (
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Round is one operation on one commit, with a run in each environment.
type Round struct {
	Operation result.Operation `json:"operation"`
	Revision  tree.Revision    `json:"revision"`
	Began     time.Time        `json:"began"`
	Runs      []Run            `json:"runs"`
	// Main is main's head as a Plan began, or before an Apply's commit came. MainSince is when that was first seen.
	Main      tree.Revision `json:"main,omitempty"`
	MainSince time.Time     `json:"main_since,omitzero"`
	Ended     bool          `json:"ended,omitempty"`
	// Hurried means that a promotion has been told of a newer commit.
	Hurried bool `json:"hurried,omitempty"`
	// Told is the gist of the status that the commit has.
	Told digest.Digest `json:"told,omitempty"`
}

// Run is a round's run in one environment.
type Run struct {
	Environment target.Environment `json:"environment"`
	ID          result.RunID       `json:"run,omitempty"`
	// Tries counts its starts, and Due is the earliest time for another.
	Tries int       `json:"tries,omitempty"`
	Due   time.Time `json:"due,omitzero"`
	// Pinned means that it has got as far as its commit. From then on, only a person starts it again.
	Pinned bool `json:"pinned,omitempty"`
	// Refused is the verdict on a run that no try could pin.
	Refused result.Verdict `json:"refused,omitzero"`
	// Covers are the Targets that an ended Plan has previewed, and their upstreams.
	Covers []target.Name `json:"covers,omitempty"`
}

// A run that ends before it has pinned its commit has done nothing, as when the Git host is down. It is started again
// after a pause that doubles.
const (
	mostTries  = 10
	firstPause = 5 * time.Second
)

// Unbegun says what becomes of a run that is not going on, and of which the ledger has nothing.
func (r Run) Unbegun(now time.Time) (start bool, v result.Verdict) {
	switch {
	case r.Pinned:
		return false, result.Failed.For(result.Pruned, "Its result is no longer kept.")
	case r.Refused.Stops():
		return false, r.Refused
	case r.Tries >= mostTries && !now.Before(r.Due):
		return false, result.Failed.Because("It was started %d times, and never got as far as reading its commit.", r.Tries).
			Then("Its history in Temporal says why.")
	}
	return !now.Before(r.Due), result.Verdict{Outcome: result.Running}
}

// Start notes a try.
func (r *Run) Start(id result.RunID, now time.Time) {
	r.ID, r.Due = id, now.Add(firstPause<<min(r.Tries, 6))
	r.Tries++
}

// Successor is the run of a newer round that covers the same as one of this round's, or nil.
func (r Round) Successor(run Run, newer Round) *Run {
	i := slices.IndexFunc(newer.Runs, func(other Run) bool { return other.Environment == run.Environment })
	if i < 0 || newer.Operation != r.Operation {
		return nil
	}
	return &newer.Runs[i]
}

// Lost is the verdict on a run whose workflow has ended without a result.
func Lost(op result.Operation) result.Verdict {
	v := result.Failed.For(result.Unfinished, "The run ended without a result: it was terminated, or Pinion was upgraded.")
	if op == result.Plan {
		return v.Then("Comment /pinion plan to plan again.")
	}
	return v.Then("starter status shows each Target's status. Run starter %s, or merge the next commit.", strings.ToLower(string(op)))
}

// PullNotes are what the ledger keeps of a pull request.
type PullNotes struct {
	Plan Round `json:"plan,omitzero"`
	// Withdrawn are the runs of earlier Plans, until they are seen to have ended.
	Withdrawn []result.RunID `json:"withdrawn,omitempty"`
	// Pipeline is the pull request's, as of the latest look.
	Pipeline PipelineID `json:"pipeline,omitempty"`
	// Heard is the newest comment that has been read.
	Heard CommentID `json:"heard,omitempty"`
	// Answers are those to the latest commands that had no effect.
	Answers []string `json:"answers,omitempty"`
	// Gist is that of the comment's report, and Said the digest of its text.
	Gist digest.Digest `json:"gist,omitempty"`
	Said digest.Digest `json:"said,omitempty"`
	// Restored means that the comment has been written a second time, since it was found changed.
	Restored bool `json:"restored,omitempty"`
}

// MainNotes are what the ledger keeps of the main branch.
type MainNotes struct {
	// Applies are those that go on and the latest that have ended, oldest first.
	Applies []Round `json:"applies,omitempty"`
	// Unread is main's head by the forge's account, while Git cannot deliver it.
	Unread tree.Revision `json:"unread,omitempty"`
	// Queued are the Plans of the commits in GitHub's merge queue.
	Queued []Round `json:"queued,omitempty"`
	// Open has a digest of each open pull request, as it was when its workflow was last woken.
	Open map[Number]digest.Digest `json:"open,omitempty"`
	// Owed are the pull requests whose workflows have yet to be woken, and Asked is the newest commit for which the
	// forge has named them.
	Owed  []Number      `json:"owed,omitempty"`
	Asked tree.Revision `json:"asked,omitempty"`
}

// Newest is the round of main's head, or zero.
func (n MainNotes) Newest() Round {
	if len(n.Applies) == 0 {
		return Round{}
	}
	return n.Applies[len(n.Applies)-1]
}

// Merge is a pull request that brought a commit of main.
type Merge struct {
	Number   Number `json:"number"`
	URL      string `json:"url"`
	Author   Login  `json:"author"`
	MergedBy Login  `json:"merged_by"`
}

// QueueBranches begins the names of the branches in GitHub's merge queue.
func QueueBranches(main string) string { return "gh-readonly-queue/" + main + "/" }
