package pulls_test

import (
	"net/http"
	"testing"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/testbed/fakeforge"
)

// byStarter is a Plan that a person or a CI job starts.
func byStarter(name, commit string) job.Start {
	return job.Start{
		Operation: result.Plan, RunKey: result.RunKey{Run: result.NewRunID(result.Plan, scope, name)}, Request: job.Request{Project: "shop", Ref: commit, All: true},
	}
}

func TestThePlanOfAMergeQueueIsNoReview(t *testing.T) {
	r := onGitHub(t)
	_, head, shown := r.green()
	r.repo.Git("branch", "gh-readonly-queue/main/pr-1", head)
	queued := r.repo.Commit("gh-readonly-queue/main/pr-1", map[string]string{"README.md": "Queued\n"})
	r.plan(r.look(0, 1)[0])
	r.look(0, 0)
	r.shows(queued, result.Plan, forge.Success, "Ready")
	r.reviewedIn(queued, shown)
	r.plan(byStarter("merge-group-job", queued))
	r.reviewedIn(queued, shown)

	// The queue's branch contains the pull request's own commit too.
	own := byStarter("by-hand", head)
	r.plan(own)
	r.reviewedIn(queued, own.Run)
}

func TestThePlanOfMainIsNoReview(t *testing.T) {
	r := onGitHub(t)
	main := r.repo.Tip("main")
	r.plan(byStarter("by-hand", main))
	r.reviewedIn(main, "")
}

func TestAPullRequestsPlanIsAReviewOnceTheCommentShowsIt(t *testing.T) {
	r := onGitHub(t)
	pull, head, first := r.green()
	r.reviewedIn(head, first)

	r.repo.Comment("dev-1", pull, "/pinion plan")
	second := r.look(pull, 1)[0]
	r.plan(second)
	r.repo.Fail(fakeforge.EditComment, http.StatusForbidden, 1)
	r.try(pull)
	r.reviewedIn(head, first)
	writes := len(r.repo.Writes())
	r.look(pull, 0)
	r.reviewedIn(head, second.Run)
	if got := r.repo.Writes()[writes:]; len(got) != 1 {
		t.Errorf("wrote %q, want just the comment", got)
	}

	// Writing the comment again does not put its Plan before a later one.
	later := byStarter("by-hand", head)
	r.plan(later)
	r.repo.Comment("dev-1", pull, "/pinion help")
	r.look(pull, 0)
	r.reviewedIn(head, later.Run)

	r.repo.Comment("dev-1", pull, "/pinion plan")
	r.plan(r.look(pull, 1)[0])
	r.repo.Merge(pull)
	r.look(0, 1)
	r.look(pull, 0)
	r.reviewedIn(head, later.Run)
}

// A green status may merge the pull request at once.
func TestTheReviewIsStoredBeforeTheStatusIsGreen(t *testing.T) {
	r := onGitHub(t)
	pull := r.repo.Open("topic", ticket(1))
	start := r.look(pull, 1)[0]
	r.plan(start)
	reached, release := r.repo.HoldAfter(fakeforge.SetStatus)
	looked := make(chan job.Seen)
	go func() { looked <- r.try(pull) }()
	<-reached
	r.reviewedIn(start.Ref, start.Run)
	release()
	<-looked
	r.shows(start.Ref, result.Plan, forge.Success, "Ready")
}
