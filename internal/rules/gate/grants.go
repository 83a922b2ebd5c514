package gate

import (
	"fmt"
	"slices"
	"time"

	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// Forced lists the objects whose Replace the plan is to be asked for.
func (c Case) Forced(entries grant.Entries) []change.Address {
	if c.TearsDown() {
		return nil
	}
	live, _ := entries.Forced(c.Target().Grants)
	return live
}

func (c Case) grantWarnings(entries grant.Entries, plan change.Plan) (warnings []string) {
	held := c.Target().Grants
	for _, file := range c.Target().Unexplained {
		if entries.Open(held, file.Change) {
			warnings = append(warnings, fmt.Sprintf("%s: The reason is still the printed placeholder. Say there why this change is safe.", file.At))
		}
	}
	_, spent := entries.Forced(held)
	if len(spent) > 0 {
		warnings = append(warnings, fmt.Sprintf("The Replace of %s is not forced again, since an earlier attempt has spent its grant. If it is still needed, merge a new permission file.",
			problem.Some(spent, 10)))
	}
	replaced := plan.Addresses(func(ch change.Change) bool { return ch.Has(change.Replace) })
	if idle := slices.DeleteFunc(c.Forced(entries), func(address change.Address) bool { return slices.Contains(replaced, address) }); len(idle) > 0 {
		warnings = append(warnings, fmt.Sprintf("A permission file forces the Replace of %s, and the plan has none. Check that the state has an object at exactly that address.",
			problem.Some(idle, 10)))
	}
	return warnings
}

// WithSpentGrants tells, in a failure, of the grants that went into changes which did not finish.
func (c Case) WithSpentGrants(t result.Target, steps []record.Step, entries grant.Entries, today time.Time) result.Target {
	done := map[change.Address]bool{}
	for _, ch := range t.Changes {
		done[ch.Address] = ch.Status == change.Done
	}
	var again []change.Operation
	var names []string
	held := c.Target().Grants
	for _, step := range steps {
		for _, g := range step.Spent {
			if step.Verdict.Outcome == result.Succeeded || entries[g].Status != grant.Spent || done[g.Address.Instance()] {
				continue
			}
			op := change.Operation{Action: g.Action, Address: g.Address}
			if again, names = append(again, op), append(names, op.String()); slices.Contains(held, grant.Grant{Change: g.Change, Action: change.Forcing, Address: g.Address}) {
				again = append(again, change.Operation{Action: change.Forcing, Address: g.Address})
			}
		}
	}
	if len(again) == 0 || t.Outcome != result.Failed || t.Cause == result.Uncertain || t.Cause == result.StateUnsaved {
		return t
	}
	draft := entries.NewDraft(c.ID(), c.Catalog.NamesEnvironment(), held, again, today)
	t.Reason += fmt.Sprintf(" The grant for %s is spent, so another try needs a new permission file.", problem.Some(slices.Compact(names), 10))
	t.Permission, t.Verdict = &draft, t.Then("starter show prints the log. Fix the error in it and, if the old object still exists, merge this as %s:\n%s", draft.Path, draft.Indented())
	return t
}
