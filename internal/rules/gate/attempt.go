package gate

import (
	"slices"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Over is the verdict on work whose attempt is no longer the open one.
func Over(number int) result.Verdict {
	return result.Failed.For(result.AttemptOver, "Attempt %d is no longer the Target's open attempt, so it does nothing more.", number).Then("Run again.")
}

// Abandoned is the verdict on an open attempt whose slot has gone.
func Abandoned(a *record.Attempt) result.Verdict {
	return result.Failed.For(result.AttemptOver, "Attempt %d never reported: its workflow was stopped.", a.Number).Then("Run %s again.", a.Operation)
}

// Inherits reports whether the Target is due to take over the record of the one that it renames.
func (c Case) Inherits() bool {
	return c.Records[c.Item.Renames].HasState(c.Declaration.StateKey, c.Target().KnownLocation()) && !c.Record().Holds()
}

// MustApply reports whether a plan is worth a write. An empty one still is when it brings the state up to date,
// encrypts it with a new key, or has to show by taking the lock that no lost OpenTofu is still at work.
func (c Case) MustApply(plan change.Plan) bool {
	if c.Run.Operation == result.Deploy {
		return false
	}
	keys := c.Declaration.Encryption
	// A state that is being taken over stays exactly as its owner left it.
	refreshes := plan.Refreshed && (len(c.Record().Objects) > 0 || c.TearsDown())
	return !plan.Empty() || refreshes || c.Record().Uncertain != nil || keys != nil && (keys.Previous != nil || keys.ReadPlain)
}

// Open stops all work of an attempt that is no longer the open one, or that has been asked to stop.
func Open(r record.Record, a job.Attempt) result.Verdict {
	switch {
	case !a.IsOpen(r):
		return Over(a.Number)
	case r.Open.StoppedBy != "":
		return result.Failed.For(result.Stopped, "%s stopped it.", r.Open.StoppedBy).Then("Run %s again when it should go on.", r.Open.Operation)
	}
	return result.Verdict{}
}

// SameInputs stops work whose upstreams no longer give the values that it has used. Until its first write, the
// Target only has to plan again.
func (c Case) SameInputs(used digest.Digest) result.Verdict {
	if c.Records.Inputs(c.Declaration) == used {
		return result.Verdict{}
	}
	v := result.Pending.For(result.InputsChanged, "An upstream changed one of its inputs during this attempt.")
	if c.Record().Open.Wrote() {
		return v.As(result.Failed).Then("Run %s again.", c.Run.Operation)
	}
	return v
}

// StillCleared stops a write, a wait or a check that would not work with what was previewed.
func (c Case) StillCleared(a job.Attempt) result.Verdict {
	r := c.Record()
	if v := Open(r, a); v.Stops() {
		return v
	} else if r.Open.Cleared == nil {
		return result.Failed.For(result.PlanLost, "Attempt %d has no preview that may be carried out.", a.Number).Then("Run %s again.", c.Run.Operation)
	}
	return c.SameInputs(r.Open.Cleared.Inputs)
}

// MayBegin is all that a write depends on, apart from its grants and its turn. It is asked in the transaction that
// begins the write.
func (c Case) MayBegin(a job.Attempt) result.Verdict {
	if v := c.StillCleared(a); v.Stops() {
		return v
	}
	open := c.Record().Open
	if needed := open.Cleared.Approval; needed != "" && !open.Approved(needed) {
		return result.Blocked.For(result.NotApproved, "The ledger holds no approval of this plan.").Then("Run again, and approve it.")
	} else if open.Wrote() {
		return result.Verdict{}
	} else if v := c.StillExcused(); v.Stops() {
		return v
	}
	// A neighbour may have begun to write since it was checked. From this transaction on, it sees this write.
	v, _ := c.Neighbours(func(target.Name) bool { return true })
	return v
}

// Conclude decides an attempt's outcome from its record, and from what stopped its slot, if anything did.
func (c Case) Conclude(r record.Record, stopped result.Verdict, plan change.Plan) result.Verdict {
	switch {
	case r.Uncertain != nil && r.Uncertain.Attempt == r.Open.Number && r.Uncertain.Run == r.Open.Run:
		if r.Rescued != nil {
			return Unsaved(c.ID(), c.Target(), *r.Rescued, r.Rescued.Refused)
		}
		return withDone(Doubt(c.Run.Operation, c.ID(), *r.Uncertain), r.Open)
	case stopped.Stops():
		if r.Open.Wrote() && stopped.Outcome != result.Blocked {
			stopped.Outcome = result.Failed
		}
		return withDone(stopped, r.Open)
	case !r.Open.Written():
		return result.Failed.For(result.Unfinished, "Not every step of attempt %d is recorded as done.", r.Open.Number).Then("Run %s again.", c.Run.Operation)
	case !r.Open.Complete():
		return result.Failed.For(result.Unfinished, "The checks of attempt %d are not recorded as passed.", r.Open.Number).Then("Run %s again.", c.Run.Operation)
	case !r.Delivered(r.Open):
		return result.Failed.For(result.ResourceUnfit, "A delegated resource changed its state or its outputs after the wait for it.").Then("Run %s again.", c.Run.Operation)
	case c.Unlocks() && r.Open.Wrote():
		return result.Succeeded.Because("The lock %s is freed.", r.Open.Cleared.Lock)
	case c.Unlocks():
		return result.Succeeded.Because("Its state is not locked.")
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
	switch v := result.Running.For(result.ResourceUnfit, "%s", r.Sentence()); r.ExternalState {
	case inventory.Error:
		return v.As(result.Failed).ThenRun(result.Apply.Named(id), "Fix the request in the other system, and run again. To make a new request instead:")
	case inventory.Unknown:
		return v.Then("Pinion cannot read its state. Check the reference, the token, and that the worker can reach that system.")
	default:
		return v.Then(`Ask its owner to finish it in the other system. To report that by hand, POST {"external_state": "Healthy"} to /api/resources/%d/external-state.`, r.ID)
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

// WithDoubt adds an uncertain step, of this attempt or an earlier one, to a result that it explains.
func WithDoubt(full result.Target, r record.Record) result.Target {
	u := r.Uncertain
	if u == nil || full.Outcome.Good() || full.Outcome == result.Superseded {
		return full.Filled()
	}
	full.Uncertain, full.InFlight = true, u.InFlight
	if u.Attempt == full.Attempt {
		inFlight := slices.Sorted(slices.Values(u.InFlight))
		for i, c := range full.Changes {
			if _, unknown := slices.BinarySearch(inFlight, c.Address); unknown {
				full.Changes[i].Status = change.Unknown
			} else if c.Status == "" && u.Step == result.ApplyPlan {
				full.Changes[i].Status = change.Done
			}
		}
	}
	return full.Filled()
}
