package pulls_test

import (
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

func TestARunThatNeverBeganFollowsTheNewerCommits(t *testing.T) {
	for outcome, state := range map[result.Outcome]forge.State{result.Succeeded: forge.Success, result.Failed: forge.Failure} {
		t.Run(string(outcome), func(t *testing.T) {
			r := onGitHub(t)
			old := r.look(0, 1)[0]
			delete(r.running, string(old.Run))
			r.repo.Commit("main", ticket(1))
			newer := r.look(0, 1)[0]
			r.shows(old.Ref, result.Apply, forge.Pending, "")
			run := r.pin(newer).Run
			r.look(0, 0)
			r.shows(old.Ref, result.Apply, forge.Pending, "")
			r.end(run, outcome)
			r.look(0, 0)
			r.shows(newer.Ref, result.Apply, state, string(outcome))
			r.shows(old.Ref, result.Apply, state, string(outcome))
		})
	}
}

func TestARunThatNeverBeganIsNotGreenWithoutASuccessor(t *testing.T) {
	r := onGitHub(t)
	old := r.look(0, 1)[0]
	delete(r.running, string(old.Run))
	r.repo.Commit("main", ticket(1))
	newer := r.look(0, 1)[0]
	delete(r.running, string(newer.Run))
	must(r.watcher.Look(t.Context(), job.Watch{Project: "shop", Refused: []job.Refused{{Run: newer.Run, Verdict: result.Failed.Because("No such thing.")}}}))
	r.look(0, 0)
	r.shows(newer.Ref, result.Apply, forge.Failure, "No such thing.")
	r.shows(old.Ref, result.Apply, forge.Failure, "Superseded")
}

func TestALostRunIsRed(t *testing.T) {
	r := onGitHub(t)
	pull := r.repo.Open("topic", ticket(1))
	start := r.look(pull, 1)[0]
	r.preview(start)
	r.look(pull, 0)
	r.shows(start.Ref, result.Plan, forge.Pending, "")
	delete(r.running, string(start.Run))
	r.look(pull, 0)
	r.shows(start.Ref, result.Plan, forge.Failure, forge.Lost(result.Plan).Reason)
}

// prune drops the results of every run that has ended.
func (r *rig) prune() {
	r.write(func(tx *ledger.Tx) error {
		must(tx.Start(ledger.Run{RunKey: result.RunKey{Run: "newest", Execution: "first"}, Started: tx.Now}, false))
		return tx.Prune(1)
	})
}

func TestAPrunedPlanKeepsItsStatusUntilMainOutdatesIt(t *testing.T) {
	r := onGitHub(t)
	pull, head, _ := r.green()
	r.prune()
	writes := len(r.repo.Writes())
	if r.look(pull, 0); len(r.repo.Writes()) != writes {
		t.Errorf("wrote %q", r.repo.Writes()[writes:])
	}
	r.repo.Commit("main", ticket(2))
	r.look(0, 1)
	r.look(pull, 1)
	r.shows(head, result.Plan, forge.Pending, "")
}

func TestAPlanThatIsPrunedBeforeItsResultWasShownIsRepeated(t *testing.T) {
	r := onGitHub(t)
	pull := r.repo.Open("topic", ticket(1))
	start := r.look(pull, 1)[0]
	run, planned := r.preview(start)
	r.look(pull, 0)
	r.end(run, result.Ready, planned)
	r.prune()
	r.plan(r.look(pull, 1)[0])
	r.look(pull, 0)
	r.shows(start.Ref, result.Plan, forge.Success, "Ready")
}
