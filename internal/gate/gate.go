// Package gate holds the checks that stand between a selected Target and its first write. Plan and Apply ask
// the same questions of it.
package gate

import (
	"fmt"
	"strings"

	"pinion/internal/job"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/selection"
	"pinion/internal/target"
)

// Case is one Target of one run, with what the ledger knows.
type Case struct {
	job.Work
	Catalog *selection.Catalog
	// Records holds the Target's own record, those of its upstreams and of departed Targets and, if it is torn
	// down, all others.
	Records record.Records
}

func (c Case) target() *registry.Target {
	t, _ := c.Catalog.Target(c.Item.Name)
	return t
}

func (c Case) record() record.Record { return c.Records[c.Item.Name] }

// Revision stops work that main has overtaken, in the Target itself or in anything upstream of it.
func (c Case) Revision(head *selection.Catalog) result.Verdict {
	for _, name := range append([]target.Name{c.Item.Name}, c.Catalog.Upstreams(c.Item.Name)...) {
		if c.Catalog.Agrees(head, name) {
			continue
		}
		reason := fmt.Sprintf("Main has changed %s since %s.", name, c.Run.Revision.Short())
		if c.Run.Operation == result.Apply {
			return result.Superseded.Because("%s", reason)
		}
		return result.Blocked.Because("%s", reason).Then("Run %s again, from main's head.", c.Run.Operation)
	}
	return result.Verdict{}
}

// Runnable stops a Target that this release cannot carry out as declared.
func (c Case) Runnable() result.Verdict {
	t, escapes := c.target(), c.Catalog.Coverage[c.Item.Name].Escapes
	switch {
	case c.Item.Behind:
		return result.Blocked.Because("Main has changed %s since this commit left it, so a preview would undo that work.", t.Name).
			Then("Merge main into the branch, or rebase it, and plan again.")
	case len(t.Scan.Broken) > 0:
		return Faulty(t.Scan.Broken[0])
	case len(escapes) > 0:
		return result.Blocked.Because("The link %s leads out of the repository, to content that the commit does not pin.", problem.Some(escapes, 5)).
			Then("Commit the content itself, or point the link at a path inside the repository.")
	}
	return result.Verdict{}
}

// Faulty is the verdict on a Target that has a fault in one of its files.
func Faulty(p problem.Problem) result.Verdict {
	return result.Failed.Because("%s: %s", p.Place, p.Cause).Then("%s", p.Remedy)
}

// Certainty keeps a Target Blocked after an uncertain step, until someone who could have seen that acts on it.
func (c Case) Certainty() result.Verdict {
	u := c.record().Uncertain
	if u == nil {
		return result.Verdict{}
	}
	// A release of Pinion may take another fingerprint of the same commit, and that is nobody's act.
	changed := c.Run.Revision != c.record().Wrote && c.Catalog.Coverage[c.Item.Name].BringsChange(u.Print)
	if c.Run.Started.After(u.At) && (c.Item.Named || changed) {
		return result.Verdict{}
	}
	v := Doubt(c.Run.Operation, c.ID(), *u)
	v.Outcome = result.Blocked
	return v
}

// Doubt describes an uncertain step, and the way out.
func Doubt(op result.Operation, id target.ID, u record.Uncertainty) result.Verdict {
	v := result.Failed.Because("The step %q of attempt %d is uncertain: %s.", u.Step, u.Attempt, u.Cause).
		Then("Check the service, since what is recorded may lag behind it. Then run: %s", Command(op, id))
	if len(u.InFlight) > 0 {
		v.Reason += fmt.Sprintf(" In flight: %s.", problem.Some(u.InFlight, 20))
	}
	if len(u.Doomed) > 0 && op != result.Destroy {
		v.Next += "\nIts grants stay spent: whatever is still to be destroyed or replaced needs renewed permission, which that run prints."
	}
	return v
}

// Identity stops a change that would cut a Target off from its objects. A declared one needs an approval.
func (c Case) Identity() (v result.Verdict, consents []string) {
	was, now := c.record().Identity, c.Declaration.Identity
	if !c.record().Holds() || was == (target.Identity{}) {
		return v, nil
	}
	if shown := c.record().ShownKey; shown != "" && shown == now.StateKey {
		was.StateKey = shown
	}
	var changes, lines []string
	declared := true
	for _, field := range target.IdentityFields() {
		if was.Get(field) == now.Get(field) {
			continue
		}
		changes = append(changes, fmt.Sprintf("%s from %q to %q", field, was.Get(field), now.Get(field)))
		// The key is derived from these, so it need not be declared again when they change.
		if field == target.FieldStateKey && (was.Provider != now.Provider || was.Account != now.Account || now.StateKey == "") {
			continue
		}
		old, given := c.Declaration.MigrateFrom[field]
		declared = declared && given && old == was.Get(field)
		lines = append(lines, fmt.Sprintf("    %s: %q", field, was.Get(field)))
	}
	switch {
	case len(changes) == 0:
		return v, nil
	case declared && was.StateKey != now.StateKey && was.StateKey != "" && c.Declaration.Backend.Keyed:
		return v, []string{"it changes its " + strings.Join(changes, ", "), "its state is copied to the new key, unless it is there already"}
	case declared:
		return v, []string{"it changes its " + strings.Join(changes, ", ")}
	}
	return result.Blocked.Because("%s changes its %s while its state holds objects.", c.Item.Name, strings.Join(changes, ", ")).
		Then("Undo that or, if it is meant, declare it; Apply then asks for an approval:\n  migrate_from:\n%s", strings.Join(lines, "\n")), nil
}
