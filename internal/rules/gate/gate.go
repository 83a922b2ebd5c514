// Package gate holds the checks that stand between a selected Target and its first write. Plan and Apply ask
// the same questions of it.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pinion/internal/rules/job"
	"pinion/internal/rules/pipeline"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// Case is one Target of one run, with what the ledger knows.
type Case struct {
	job.Work
	Catalog *selection.Catalog
	// Records holds the Target's own record, those of its upstreams and of departed Targets and, if it is torn
	// down, all others.
	Records record.Records
	// DepartedElsewhere are the Targets of other environments that are no longer declared. They are read only for a Target
	// that has never written.
	DepartedElsewhere []Departed
	// Pipeline is the commit in the environments before this one. It is read only where the Holds are judged.
	Pipeline pipeline.View
}

// Departed is a Target that is no longer declared, with its record.
type Departed struct {
	ID     target.ID
	Record record.Record
}

// Target is as the pinned commit declares it.
func (c Case) Target() *registry.Target {
	t, _ := c.Catalog.Target(c.Item.Name)
	return t
}

// Record is the Target's own.
func (c Case) Record() record.Record { return c.Records[c.Item.Name] }

// Revision stops work that main has overtaken, in the Target itself or in anything upstream of it.
func (c Case) Revision(head *selection.Catalog) result.Verdict {
	for _, name := range append([]target.Name{c.Item.Name}, c.Catalog.Upstreams(c.Item.Name)...) {
		if c.Catalog.Agrees(head, name) {
			continue
		}
		v := result.Superseded.For(result.MainMoved, "Main has changed %s since %s.", name, c.Run.Revision.Short())
		if c.Run.Operation == result.Apply {
			return v
		}
		return v.As(result.Blocked).Then("Run %s again, from main's head.", c.Run.Operation)
	}
	return result.Verdict{}
}

// Prerequisites checks all that can be checked without a plan, for Plan and Apply alike. Going is as for Neighbours.
func (c Case) Prerequisites(going func(target.Name) bool) (_ job.Admission, approvalReasons []string) {
	// A lock is most often left by just the crash that has made the Target uncertain.
	if c.Unlocks() {
		return job.Admission{Verdict: c.Runnable()}, nil
	}
	identity, reasons := c.Identity()
	if v := cmp.Or(c.Runnable(), c.Certainty(), identity); v.Stops() {
		return job.Admission{Verdict: v}, nil
	}
	neighbours, blockedBy := c.Neighbours(going)
	return job.Admission{Verdict: neighbours, BlockedBy: blockedBy}, reasons
}

// Needed names the Targets whose records the gate looks at. It is nil where that is all of them.
func (c Case) Needed() []target.Name {
	if c.TearsDown() {
		return nil
	}
	return slices.Concat([]target.Name{c.Item.Name, c.Item.Renames, c.Item.Replaces}, c.Catalog.Upstreams(c.Item.Name), c.Declaration.Sources(), c.Run.Departed)
}

// Runnable stops a Target that this release cannot carry out as declared.
func (c Case) Runnable() result.Verdict {
	t, escapes := c.Target(), c.Catalog.Coverage[c.Item.Name].Escapes
	switch {
	case c.Item.Behind:
		return result.Blocked.For(result.BranchBehind, "Main has changed %s since this branch left main, so the plan would show that work being undone.", t.Name).
			Then("Merge main into the branch, or rebase it, and plan again.")
	case len(t.Scan.Broken) > 0:
		return Faulty(t.Scan.Broken[0])
	case len(escapes) > 0:
		return result.Blocked.For(result.UnpinnedLink, "The link %s leads out of the repository, to content that the commit does not pin.", problem.Some(escapes, 5)).
			Then("Commit the content itself, or point the link at a path inside the repository.")
	}
	return result.Verdict{}
}

// Faulty is the verdict on a Target that has a fault in one of its files.
func Faulty(p problem.Problem) result.Verdict {
	return result.Failed.For(result.InvalidFile, "%s: %s", p.Place, p.Cause).Then("%s", p.Remedy)
}

// Certainty keeps a Target Blocked after an uncertain step, until someone who could have seen that acts on it.
func (c Case) Certainty() result.Verdict {
	u := c.Record().Uncertain
	// A refused state is the record of what was done, and has its own rule.
	if u == nil || c.Record().Rescued != nil {
		return result.Verdict{}
	}
	// A release of Pinion may take another fingerprint of the same commit, and that is nobody's act.
	changed := c.Run.Revision != c.Record().Wrote && c.Catalog.Coverage[c.Item.Name].BringsChange(u.Fingerprint)
	if c.Run.AskedAt().After(u.At) && (c.Item.Named || changed) {
		return result.Verdict{}
	}
	return Doubt(c.Run.Operation, c.ID(), *u).As(result.Blocked)
}

// Doubt describes an uncertain step, and the way out.
func Doubt(op result.Operation, id target.ID, u record.Uncertainty) result.Verdict {
	v := result.Failed.For(result.Uncertain, "The step %q of attempt %d is uncertain: %s.", u.Step, u.Attempt, u.Cause)
	if len(u.InFlight) > 0 {
		v.Reason += fmt.Sprintf(" In flight: %s.", problem.Some(u.InFlight, 20))
	}
	spent := ""
	if len(u.Destructive) > 0 && op != result.Destroy {
		spent = "Its grants stay spent: anything still to be destroyed or replaced needs a new permission file, which the next run prints.\n"
	}
	return v.ThenRun(op.Named(id), "%sCheck the real infrastructure, since it may have changes that were not recorded. Then run:", spent)
}

// Identity stops a change that would cut a Target off from its objects. A declared one needs an approval.
func (c Case) Identity() (v result.Verdict, reasons []string) {
	was, now := c.Record().Identity, c.Declaration.Identity
	if !c.Record().Holds() || was == (target.Identity{}) {
		return v, nil
	}
	if shown := c.Record().ShownKey; shown != "" && shown == now.StateKey {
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
	return result.Blocked.For(result.IdentityMoved, "%s changes its %s while its state holds objects.", c.Item.Name, strings.Join(changes, ", ")).
		Then("If that is a mistake, undo it. If you mean it, add this to the Target's declaration, and Apply will ask for an approval:\n  migrate_from:\n%s", strings.Join(lines, "\n")), nil
}
