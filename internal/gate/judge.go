package gate

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pinion/internal/change"
	"pinion/internal/grant"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
)

// Findings are what planning brought to light.
type Findings struct {
	// Plan is OpenTofu's, and Services is the preview of the serverless block.
	Plan, Services change.Plan
	Stored         state.State
	Book           grant.Book
	// RescueLost means that this worker cannot read the state that the backend refused.
	RescueLost bool
	Today      time.Time
}

// Judgement is the gate's answer to a plan.
type Judgement struct {
	// State stops work on a state that cannot be trusted, and Permission work that no grant covers.
	State, Permission result.Verdict
	Draft             *grant.Draft
	// Consents are reasons for an approval.
	Consents []string
	Warnings []string
	// Unrecorded means that the commit's grants must be closed, and the state recorded.
	Unrecorded bool
	// Unaccepted means that the state may not be recorded before an approval.
	Unaccepted bool
}

// Judge checks the stored state against the ledger, and the plan against the grants.
func (c Case) Judge(f Findings) Judgement {
	var j Judgement
	if j.State = c.judgeState(f, &j); j.State.Stops() {
		return j
	}
	held, book := c.target().Grants, f.Book
	if j.Unrecorded {
		book = grant.Book{}
		maps.Copy(book, f.Book)
		maps.Copy(book, grant.Close(held))
	}
	missing := book.Check(held, c.NeedGrants(f.Plan.And(f.Services)))
	switch {
	case c.Run.Operation == result.Deploy && !f.Plan.Empty():
		j.Permission = result.Blocked.Because("The infrastructure plan is not empty: %s.", f.Plan.Tally()).
			Then("Run this first: %s", Command(result.Apply, c.ID()))
	case len(missing) > 0 && j.Unrecorded && c.Run.Operation == result.Plan:
		j.Permission = result.Blocked.Because("%s", f.Book.Explain(nil, missing)).
			Then("No permission counts until the ledger has recorded the state. Run this on main, and plan again: %s", Command(result.Apply, c.ID()))
	case len(missing) > 0:
		draft := book.NewDraft(c.ID(), c.Catalog.HasMatrix, held, missing, f.Today)
		j.Draft = &draft
		j.Permission = result.Blocked.Because("%s", book.Explain(held, missing)).
			Then("Correct the configuration, or merge this as %s:\n  %s", draft.Path, strings.ReplaceAll(strings.TrimSpace(draft.Content), "\n", "\n  "))
	}
	j.Consents = append(j.Consents, c.consents(f.Plan.And(f.Services))...)
	return j
}

// NeedGrants lists the operations that take a grant. Destroy has its approval instead, but that does not cover
// giving up ownership.
func (c Case) NeedGrants(plan change.Plan) []change.Operation {
	return slices.DeleteFunc(slices.Clone(plan.Destructive), func(op change.Operation) bool {
		return c.Run.Operation == result.Destroy && op.Action != change.Forgetting
	})
}

func (c Case) consents(plan change.Plan) []string {
	d := c.Declaration
	switch releases := len(d.Playbooks) > 0 && !c.TearsDown(); {
	case plan.Empty() && !releases:
		return nil
	case c.Run.Operation == result.Destroy:
		return []string{"Destroy takes an approval of its exact plan"}
	case d.Retire && d.Lifecycle == target.Permanent:
		return []string{"it retires a permanent Target"}
	case d.Retire && d.Shared():
		return []string{"it retires shared infrastructure"}
	case d.Approval:
		return []string{"it is declared with approval: required"}
	}
	return nil
}

func (c Case) judgeState(f Findings, j *Judgement) result.Verdict {
	r, stored := c.record(), f.Stored
	if !c.Declaration.Mode.RunsOpenTofu() {
		return result.Verdict{}
	}
	if r.Rescued != nil {
		return c.judgeRescue(*r.Rescued, f, j)
	}
	if lost := c.unaccounted(stored); len(lost) > 0 && c.TearsDown() {
		j.Consents = append(j.Consents, "it cannot destroy what an uncertain step may have made outside the state: "+problem.Some(lost, 10))
	}
	// Only a Plan can meet a write in progress.
	explained := r.Uncertain != nil || c.Run.Operation == result.Plan && r.Open.Wrote()
	switch {
	case len(stored.Objects) > 0:
		if j.Unrecorded = stored.Mark != r.State && !explained; j.Unrecorded {
			j.Warnings = append(j.Warnings, "The state is not the one that the ledger recorded: it was changed by hand, or the ledger is new or restored. "+
				"Apply records it, and closes this commit's grants, since they may have been used.")
		}
	case len(r.Objects) > 0 && (!explained || !c.allDoomed()):
		known := problem.Some(r.Objects, 10)
		if !c.Item.Named && r.Identity.StateKey == c.Declaration.StateKey {
			return result.Blocked.Because("Its state is empty, where the ledger knows %s.", known).
				Then("Restore the state. To accept its loss instead, run this and approve it: %s", Command(c.Run.Operation, c.ID()))
		}
		j.Consents = append(j.Consents, "it starts from an empty state, and loses track of "+known)
	default:
		return c.twin(f.Plan)
	}
	return result.Verdict{}
}

// judgeRescue blocks a Target until the state that its backend refused is pushed. Only the loss of that file can
// be accepted instead.
func (c Case) judgeRescue(rescue record.Rescue, f Findings, j *Judgement) result.Verdict {
	stored := f.Stored
	// A backend that had no state gives the pushed one a lineage of its own.
	first := len(c.record().Objects) == 0 && len(stored.Objects) > 0 && stored.Lineage != rescue.State.Lineage
	if stored.Mark != rescue.Refused && (first || stored.Mark == rescue.State || rescue.State.Precedes(stored.Mark)) {
		return result.Verdict{}
	}
	if f.RescueLost && c.Item.Named {
		j.Consents, j.Unaccepted = append(j.Consents, "it gives up the state that the backend refused, and loses track of the changes in it"), true
		return result.Verdict{}
	}
	v := Unsaved(c.Declaration, rescue)
	if v.Outcome = result.Blocked; f.RescueLost {
		v.Reason += " This worker cannot read that file. If it is lost for good, run this and approve it: " + Command(c.Run.Operation, c.ID())
	}
	return v
}

// unaccounted lists the objects that a write which nobody saw was making, and that the state does not have.
func (c Case) unaccounted(stored state.State) []change.Address {
	u := c.record().Uncertain
	if u == nil || u.Step != result.ApplyPlan {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.InFlight), func(address change.Address) bool {
		return slices.Contains(stored.Objects, address) || slices.Contains(u.Doomed, address)
	})
}

// allDoomed reports whether the write that nobody saw could have emptied the state.
func (c Case) allDoomed() bool {
	r := c.record()
	if r.Uncertain == nil {
		return true
	}
	return !slices.ContainsFunc(r.Objects, func(address change.Address) bool { return !slices.Contains(r.Uncertain.Doomed, address) })
}

// twin stops a new Target from creating what a departed one still holds, which is what a rename looks like.
func (c Case) twin(plan change.Plan) result.Verdict {
	if c.record().Wrote != "" {
		return result.Verdict{}
	}
	for _, name := range c.Run.Departed {
		departed := c.Records[name]
		twins := plan.Addresses(func(ch change.Change) bool {
			return ch.Has(change.Create) && slices.Contains(departed.Held(), ch.Address)
		})
		if len(twins) > 0 {
			return result.Blocked.Because("It would create %s, which the departed Target %s still holds.", problem.Some(twins, 10), name).
				Then("If these are new objects, retire %s first. If this is a rename, declare\n  state_key: %s", name, departed.Identity.StateKey)
		}
	}
	return result.Verdict{}
}
