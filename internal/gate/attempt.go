package gate

import (
	"strings"

	"pinion/internal/change"
	"pinion/internal/inventory"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Over is the verdict on work whose attempt is no longer the open one.
func Over(number int) result.Verdict {
	return result.Failed.Because("Attempt %d is no longer the open one, and does nothing more.", number).Then("Run again.")
}

// Abandoned is the verdict on an open attempt whose slot has gone.
func Abandoned(a *record.Attempt) result.Verdict {
	return result.Failed.Because("Attempt %d never reported: its workflow was stopped.", a.Number).Then("Run %s again.", a.Operation)
}

// Inherits reports whether the Target is due to take over the record of the one that it renames.
func (c Case) Inherits() bool {
	return c.Records[c.Item.Renames].HasState(c.Declaration.StateKey, c.target().KnownLocation()) && !c.record().Holds()
}

// MustApply reports whether a plan is worth a write. An empty one still is when it brings the state up to date,
// encrypts it with a new key, or has to show by taking the lock that no lost OpenTofu is still at work.
func (c Case) MustApply(plan change.Plan) bool {
	if c.Run.Operation == result.Deploy {
		return false
	}
	keys := c.Declaration.Encryption
	// A state that is being taken over stays exactly as its owner left it.
	refreshes := plan.Refreshed && (len(c.record().Objects) > 0 || c.TearsDown())
	return !plan.Empty() || refreshes || c.record().Uncertain != nil || keys != nil && (keys.Previous != nil || keys.ReadPlain)
}

// StillCleared stops a release step or a check that would not work with what was previewed.
func (c Case) StillCleared(number int, holder record.Holder) result.Verdict {
	switch r := c.record(); {
	case !r.IsOpen(number, holder) || r.Open.Cleared == nil:
		return Over(number)
	case r.Open.Cleared.Inputs != c.Records.Inputs(c.Declaration):
		return result.Failed.Because("An upstream changed one of its inputs during this attempt.").Then("Run %s again.", c.Run.Operation)
	}
	return result.Verdict{}
}

// Conclude decides an attempt's outcome from its record, and from what stopped its slot, if anything did.
func (c Case) Conclude(r record.Record, stopped result.Verdict, plan change.Plan) result.Verdict {
	switch {
	case r.Uncertain != nil && r.Uncertain.Attempt == r.Open.Number && r.Uncertain.Run == r.Open.Run:
		return withDone(Doubt(c.Run.Operation, c.ID(), *r.Uncertain), r.Open)
	case stopped.Stops() && !stopped.Outcome.Good():
		if r.Open.Wrote() && stopped.Outcome != result.Blocked {
			stopped.Outcome = result.Failed
		}
		return withDone(stopped, r.Open)
	case !r.Open.Complete():
		return result.Failed.Because("Not every step of attempt %d is recorded as done.", r.Open.Number).Then("Run %s again.", c.Run.Operation)
	case !r.Delivered(r.Open):
		return result.Failed.Because("A delegated resource changed its state or its outputs after the wait for it.").Then("Run %s again.", c.Run.Operation)
	case c.TearsDown():
		return result.Succeeded.Because("%s", Summary(plan, 0))
	}
	v := result.Succeeded.Because("%s", Summary(plan, len(c.Declaration.Playbooks)))
	if c.Declaration.Checks > 0 {
		v.Reason += " " + problem.Count(c.Declaration.Checks, "check") + " passed."
	}
	return v
}

// withDone adds what the attempt had changed before it was stopped.
func withDone(v result.Verdict, a *record.Attempt) result.Verdict {
	var done []string
	for _, step := range a.Steps {
		if step.Verdict.Outcome == result.Succeeded && step.Verdict.Reason != "" {
			done = append(done, step.Verdict.Reason)
		}
	}
	if len(done) > 0 {
		v.Reason += " Already done: " + strings.Join(done, "; ") + "."
	}
	return v
}

// Awaiting is the verdict on a delegated resource that is not Healthy.
func Awaiting(id target.ID, r inventory.Resource) result.Verdict {
	switch v := result.Running.Because("%s", r.Sentence()); r.ExternalState {
	case inventory.Error:
		return result.Failed.Because("%s", v.Reason).Then("Put it right there, and run again. To make a new request instead: %s", Command(result.Apply, id))
	case inventory.Unknown:
		return v.Then("Find out why its state cannot be told: check the reference, the token and the way to that system.")
	default:
		return v.Then(`Have it finished there. To report that by hand, POST {"external_state": "Healthy"} to /api/resources/%d/external-state.`, r.ID)
	}
}

// Summary is a sentence on a plan and its playbooks.
func Summary(plan change.Plan, playbooks int) string {
	var parts []string
	if !plan.Empty() {
		parts = append(parts, plan.Tally())
	}
	if playbooks > 0 {
		parts = append(parts, problem.Count(playbooks, "playbook"))
	}
	if len(parts) == 0 {
		return "No changes."
	}
	return strings.Join(parts, ", ") + "."
}
