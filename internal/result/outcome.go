// Package result is what a run says of itself and of each Target.
package result

import (
	"cmp"
	"fmt"
	"slices"

	"pinion/internal/release"
)

// Operation is a kind of run, and its workflow type.
type Operation string

// The operations.
const (
	Plan    Operation = "Plan"
	Apply   Operation = "Apply"
	Drift   Operation = "Drift"
	Deploy  Operation = "Deploy"
	Destroy Operation = "Destroy"
)

// OnlyReads reports whether the operation takes no slot and writes to no service.
func (o Operation) OnlyReads() bool { return o == Plan || o == Drift }

// Well is the outcome of this operation when nothing is amiss.
func (o Operation) Well() Outcome {
	return cmp.Or(map[Operation]Outcome{Plan: Ready, Drift: Clean}[o], Succeeded)
}

// Says puts a verdict in the operation's own words: whatever stops Drift leaves it Incomplete.
func (o Operation) Says(v Verdict) Verdict {
	if o == Drift && (v.Outcome == Failed || v.Outcome == Blocked) {
		v.Outcome = Incomplete
	}
	return v
}

// Outcomes lists the operation's final ones, from best to worst.
func (o Operation) Outcomes() []Outcome {
	if o == Drift {
		return []Outcome{Clean, Different, Incomplete}
	}
	return []Outcome{o.Well(), Superseded, Blocked, Failed}
}

// Outcome is how a run, a Target or a step stands.
type Outcome string

// The outcomes.
const (
	Ready      Outcome = "Ready"
	Succeeded  Outcome = "Succeeded"
	Pending    Outcome = "Pending"
	Running    Outcome = "Running"
	Superseded Outcome = "Superseded"
	Blocked    Outcome = "Blocked"
	Failed     Outcome = "Failed"
	Clean      Outcome = "Clean"
	Different  Outcome = "Different"
	Incomplete Outcome = "Incomplete"
)

// Good reports whether the outcome is green.
func (o Outcome) Good() bool { return o == Ready || o == Succeeded || o == Clean }

// Final reports whether the outcome will not change.
func (o Outcome) Final() bool { return o != "" && o != Pending && o != Running }

// Worst is the outcome of a run from those of its Targets. One that is not final counts as the worst.
func Worst(op Operation, targets []Target) Outcome {
	rank := op.Outcomes()
	worst := 0
	for _, t := range targets {
		i := slices.Index(rank, t.Outcome)
		if i < 0 {
			return rank[len(rank)-1]
		}
		worst = max(worst, i)
	}
	return rank[worst]
}

// Verdict ends or holds up a piece of work, with the cause and the next move. The zero value lets it go on.
type Verdict struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
	Next    string  `json:"next"`
}

// Stops reports whether the work may not go on.
func (v Verdict) Stops() bool { return v.Outcome != "" }

// Because is a verdict with this outcome.
func (o Outcome) Because(format string, args ...any) Verdict {
	return Verdict{Outcome: o, Reason: fmt.Sprintf(format, args...)}
}

// Then adds the next move.
func (v Verdict) Then(format string, args ...any) Verdict {
	v.Next = fmt.Sprintf(format, args...)
	return v
}

// StepName is a step as users see it.
type StepName string

// The steps of one Target.
const (
	TakeSlot        StepName = "Take the slot"
	CheckRevision   StepName = "Check revision and prerequisites"
	PrepareInputs   StepName = "Prepare inputs"
	Validate        StepName = "Validate configuration"
	CreatePreview   StepName = "Create preview plan"
	CreatePlan      StepName = "Create saved plan"
	CheckPermission StepName = "Check permission"
	AwaitApproval   StepName = "Await approval"
	Selfhost        StepName = "Selfhost"
	Serverless      StepName = "Serverless"
	ApplyPlan       StepName = "Apply saved plan"
	Delegated       StepName = "Delegated"
	Compare         StepName = "Compare with main"
	RecordFacts     StepName = "Record host facts"
	Verify          StepName = "Verify result"
	Report          StepName = "Report result"
)

// RunPlaybook names the step of one playbook.
func RunPlaybook(path string) StepName { return StepName("Run playbook " + path) }

// Release names the step of one unit of a serverless block.
func Release(u release.Unit) StepName {
	if u.Kind == release.Migrations {
		return "Run migrations"
	}
	return StepName("Release " + u.Address())
}

// Remove names the step that ends a unit. It names the object, since its successor may have the same address.
func Remove(u release.Unit) StepName { return StepName("Remove " + u.Object) }

// Request names the step that asks another system for a resource.
func Request(resource string) StepName { return StepName("Request " + resource) }

// Await names the wait for it.
func Await(resource string) StepName { return StepName("Await " + resource) }

// NewStep is a step that has ended. With no verdict, it let the work go on.
func NewStep(name StepName, v Verdict) Step {
	return Step{Name: name, Outcome: cmp.Or(v.Outcome, Succeeded)}
}

// Step is one step's outcome.
type Step struct {
	Name    StepName `json:"name"`
	Outcome Outcome  `json:"outcome"`
}
