package gate

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pinion/internal/change"
	"pinion/internal/grant"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
)

// Findings are what planning brought to light.
type Findings struct {
	// Plan is OpenTofu's, and Services is the preview of the serverless block.
	Plan, Services change.Plan
	Stored         state.State
	// Location is where Stored lies.
	Location target.Location
	Book     grant.Book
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
	// Unadopted means that the plan would change objects which Pinion has yet to take over.
	Unadopted bool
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
