package pulls_test

import (
	"slices"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

func TestAGreenStatusIsPendingWhileGitCannotShowWhatMainChanged(t *testing.T) {
	for name, change := range map[string]struct {
		files  map[string]string
		starts int
		state  forge.State
	}{"its Target": {ticket(2), 1, forge.Pending}, "something else": {map[string]string{"README.md": "New\n"}, 0, forge.Success}} {
		t.Run(name, func(t *testing.T) {
			r := onGitHub(t)
			pull, head, _ := r.green()
			wakes := func(want ...forge.Number) {
				t.Helper()
				r.woken = nil
				if r.try(0); !slices.Equal(r.woken, want) {
					t.Errorf("woke %v, want %v", r.woken, want)
				}
				r.try(pull)
			}
			r.look(0, 0)
			r.gitDown.Store(true)
			wakes()
			r.shows(head, result.Plan, forge.Success, "Ready")

			r.repo.Commit("main", change.files)
			wakes(forge.Number(pull))
			r.shows(head, result.Plan, forge.Pending, "may be out of date")
			writes := len(r.repo.Writes())
			if wakes(); len(r.repo.Writes()) != writes {
				t.Errorf("wrote %q again", r.repo.Writes()[writes:])
			}

			r.gitDown.Store(false)
			r.look(0, 1)
			r.look(pull, change.starts)
			r.shows(head, result.Plan, change.state, "")
		})
	}
}

func TestAGreenStatusIsPendingWhileAnOutdatedPlanCannotBeRepeated(t *testing.T) {
	r := onGitHub(t)
	pull, head, _ := r.green()
	r.write(func(tx *ledger.Tx) error {
		return tx.Put("a", record.Record{Latest: &record.Closed{Number: 1, At: tx.Now.Add(time.Millisecond)}})
	})
	r.gitDown.Store(true)
	r.try(pull)
	r.shows(head, result.Plan, forge.Pending, "may be out of date")
	r.repo.Close(pull)
	r.look(pull, 0)
	r.shows(head, result.Plan, forge.Failure, "")
}

func TestACommandToPlanOutlastsAnOutageOfGit(t *testing.T) {
	r := onGitHub(t)
	pull, _, _ := r.green()
	r.repo.Commit("main", map[string]string{"README.md": "New\n"})
	r.look(0, 1)
	r.gitDown.Store(true)
	r.repo.Comment("dev-1", pull, "/pinion plan")
	r.try(pull)
	r.gitDown.Store(false)
	r.look(pull, 1)
}
