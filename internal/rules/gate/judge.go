package gate

import (
	"maps"
	"slices"

	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Judgement is the gate's answer to a plan.
type Judgement struct {
	// State stops work on a state that cannot be trusted, and Permission work that no grant covers or a policy denies.
	State, Permission result.Verdict
	Draft             *grant.Draft
	Reviewed          result.Reviewed
	// ApprovalReasons are reasons for an approval.
	ApprovalReasons []string
	Warnings        []string
	// Unrecorded means that the state is not the recorded one, and ClosesGrants that this is news.
	Unrecorded, ClosesGrants bool
	// Unaccepted means that the state may not be recorded before an approval.
	Unaccepted bool
	// Unadopted means that the plan would change objects which Pinion has yet to take over.
	Unadopted bool
}

// Judge checks the stored state against the ledger, and the plan against the grants, the policies and its review.
func (c Case) Judge(f Findings) Judgement {
	if c.Unlocks() {
		return c.judgeLock(f.Lock)
	}
	var j Judgement
	if j.State = c.judgeState(f, &j); j.State.Stops() {
		return j
	}
	held, entries := c.Target().Grants, f.Grants
	if j.ClosesGrants {
		entries = grant.Entries{}
		maps.Copy(entries, f.Grants)
		maps.Copy(entries, grant.Close(held))
	}
	missing := entries.Check(held, c.NeedGrants(f.Whole()))
	switch infrastructure := f.Plan.And(f.Requests); {
	case c.Run.Operation == result.Deploy && !infrastructure.Empty():
		j.Permission = result.Blocked.For(result.PlanNotEmpty, "The infrastructure plan is not empty: %s.", infrastructure.Tally()).
			ThenRun(result.Apply.Named(c.ID()), "Run this first:")
	case len(missing) > 0 && j.ClosesGrants && c.Run.Operation == result.Plan:
		j.Permission = result.Blocked.For(result.NoGrant, "%s", f.Grants.Explain(nil, missing)).
			ThenRun(result.Apply.Named(c.ID()), "Permission files are not accepted until the ledger has recorded the state. Run this on main, and plan again:")
	case len(missing) > 0:
		draft := entries.NewDraft(c.ID(), c.Catalog.NamesEnvironment(), held, missing, f.Today)
		j.Draft = &draft
		j.Permission = result.Blocked.For(result.NoGrant, "%s", entries.Explain(held, missing)).
			Then("If you did not mean this, change the configuration to avoid it. To permit it, merge this as %s:\n%s", draft.Path, draft.Indented())
	}
	j.Warnings = append(j.Warnings, c.grantWarnings(entries, f.Plan)...)
	c.judgePolicy(f, &j)
	c.judgeReview(f, &j)
	j.ApprovalReasons = append(j.ApprovalReasons, c.approvalReasons(f)...)
	return j
}

// changes reports whether there is anything to approve. A playbook may change a host at any run.
func (c Case) changes(f Findings) bool {
	return !f.Whole().Empty() || len(c.Declaration.Playbooks) > 0 && !c.TearsDown()
}

// NeedGrants lists the operations that take a grant. Destroy has its approval instead, but that does not cover
// giving up ownership.
func (c Case) NeedGrants(plan change.Plan) []change.Operation {
	return slices.DeleteFunc(slices.Clone(plan.Destructive), func(op change.Operation) bool {
		return c.Run.Operation == result.Destroy && op.Action != change.Forgetting
	})
}

func (c Case) approvalReasons(f Findings) []string {
	switch d := c.Declaration; {
	case !c.changes(f):
		return nil
	case c.Run.Operation == result.Destroy:
		return []string{"Destroy needs an approval of its exact plan"}
	case d.Retire && d.Lifecycle == target.Permanent:
		return []string{"it retires a permanent Target"}
	case d.Retire && d.Shared():
		return []string{"it retires shared infrastructure"}
	case d.Approval:
		return []string{"it is declared with approval: required"}
	}
	return nil
}
