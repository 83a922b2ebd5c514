package pulls_test

import (
	"strings"
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// awaiting has a merged pull request, whose Apply waits for an approval of the digest abc.
func (r *rig) awaiting() (pull int) {
	pull = r.repo.Open("topic", ticket(1))
	r.repo.Merge(pull)
	run := r.pin(r.look(0, 1)[0]).Run
	r.write(func(tx *ledger.Tx) error {
		return tx.Put("a", record.Record{Open: &record.Attempt{
			Number: 1, RunKey: run.Key(), Revision: run.Revision, Admission: &record.Admission{}, Awaiting: &result.Awaited{Digest: "abc", Count: 1},
		}})
	})
	r.look(pull, 0)
	return pull
}

func (r *rig) approved(want bool) {
	r.Helper()
	if d := must(r.runs.Attempts.Record(r.Context(), scope.ID("a"))).Open.Decision("abc"); d == nil || d.Approved != want {
		r.Errorf("the decision is %+v, want an approval: %t", d, want)
	}
}

func TestARejectionAfterTheApprovalWasRecordedIsAnswered(t *testing.T) {
	r := onGitHub(t)
	pull := r.awaiting()
	for _, verb := range []string{"approve", "reject"} {
		r.repo.Comment("dev-1", pull, "/pinion "+verb+" a abc")
		r.look(pull, 0)
		r.approved(true)
	}
	if body := forge.Ours(r.repo.Comments(pull)).Body; !strings.Contains(body, "starter stop") {
		t.Errorf("the comment is %q", body)
	}
}

func TestARejectionBeatsAnApprovalThatIsReadWithIt(t *testing.T) {
	for rejecter, approved := range map[forge.Login]bool{"dev-1": false, "visitor": true} {
		t.Run(string(rejecter), func(t *testing.T) {
			r := onGitHub(t)
			r.repo.AddReader("visitor")
			pull := r.awaiting()
			r.repo.Comment("dev-1", pull, "/pinion approve a abc")
			r.repo.Comment(rejecter, pull, "/pinion reject a abc")
			r.look(pull, 0)
			r.approved(approved)
		})
	}
}
