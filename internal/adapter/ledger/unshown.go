package ledger

import (
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// unshown are the plans that a pull request's comment has yet to show. They are pruned with their run.
var unshown = Kind[unshownReview]{"unshown"}

type unshownReview struct {
	Fingerprint digest.Digest `json:"fingerprint"`
	Review      gate.Review   `json:"review"`
}

// KeepUnshown stores a plan that no Apply is compared with until MarkShown is called for it.
func (t *Tx) KeepUnshown(run result.RunKey, name target.Name, fingerprint digest.Digest, review gate.Review) error {
	return unshown.Put(t, run, name, unshownReview{fingerprint, review})
}

// MarkShown makes reviews of a run's plans for these Targets. Calling it again replaces no later review.
func (t *Tx) MarkShown(run result.RunKey, targets []result.Target) error {
	waiting, err := unshown.All(t, run)
	if err != nil || len(waiting) == 0 {
		return err
	}
	for _, shown := range targets {
		if plan, found := waiting[shown.Target]; found {
			if err := t.KeepReview(shown.Target, plan.Fingerprint, plan.Review); err != nil {
				return err
			}
		}
	}
	return t.exec(`DELETE FROM results WHERE project = $1 AND environment = $2 AND run = $3 AND execution = $4 AND kind = $5`, run.Run, run.Execution, unshown.name)
}
