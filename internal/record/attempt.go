package record

import (
	"maps"
	"slices"
	"time"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/fingerprint"
	"pinion/internal/problem"
	"pinion/internal/release"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// Holder is one execution of a slot. A reset makes a new one.
type Holder string

// Attempt is the open attempt.
type Attempt struct {
	Number    int               `json:"number"`
	Holder    Holder            `json:"holder"`
	Operation result.Operation  `json:"operation"`
	Run       result.RunID      `json:"run"`
	Revision  tree.Revision     `json:"revision"`
	Print     fingerprint.Print `json:"fingerprint"`
	Opened    time.Time         `json:"opened"`

	// Admission is set once the revision and the prerequisites have been checked.
	Admission *Admission `json:"admission,omitempty"`
	// Cleared is set while the latest preview has its permission and any approval.
	Cleared *Clearance `json:"cleared,omitempty"`
	Steps   []Step     `json:"steps,omitempty"`
}

// Clearance is a preview that may be carried out.
type Clearance struct {
	Inputs digest.Digest `json:"inputs"`
	Cycle  digest.Digest `json:"cycle,omitempty"`
	// Plan is the saved plan, or "" if there is nothing to apply.
	Plan PlanID `json:"plan,omitempty"`
	// Writes are the steps that must succeed before the attempt can.
	Writes []result.StepName `json:"writes,omitempty"`
	// Releases are those of the writes that go to serverless services.
	Releases    []Release    `json:"releases,omitempty"`
	Delegations []Delegation `json:"delegations,omitempty"`
	// Facts are what those services and resources have said of themselves so far.
	Facts target.Values `json:"facts,omitempty"`
}

// Release is one step that releases a unit, or removes it.
type Release struct {
	Step    result.StepName `json:"step"`
	Unit    release.Unit    `json:"unit"`
	Removes bool            `json:"removes,omitempty"`
	// Identity is that of the object to destroy. A removal without one only gives up ownership.
	Identity string `json:"identity,omitempty"`
	// Addresses are those of its changes, and Operations the destructive ones.
	Addresses  []change.Address   `json:"addresses,omitempty"`
	Operations []change.Operation `json:"operations,omitempty"`
}

// Release finds a cleared step, or returns nil.
func (c *Clearance) Release(name result.StepName) *Release {
	if i := slices.IndexFunc(c.Releases, func(r Release) bool { return r.Step == name }); i >= 0 {
		return &c.Releases[i]
	}
	return nil
}

// PlanID names a saved plan.
type PlanID string

// Wrote reports whether any step has begun.
func (a *Attempt) Wrote() bool { return a != nil && len(a.Steps) > 0 }

// Complete reports whether the attempt has done all that its preview promised.
func (a *Attempt) Complete() bool {
	return a.Admission != nil && a.Cleared != nil && !slices.ContainsFunc(a.Cleared.Writes, func(name result.StepName) bool {
		step := Find(a.Steps, name)
		return step == nil || step.Verdict.Outcome != result.Succeeded
	})
}

// Admission is what an attempt will record once it writes or succeeds.
type Admission struct {
	// Revision is the newer of the pinned revision and the recorded one.
	Revision tree.Revision `json:"revision"`
	// Rewritten means that the last revision that wrote has left main's history.
	Rewritten bool            `json:"rewritten,omitempty"`
	Identity  target.Identity `json:"identity"`
	DependsOn []target.Name   `json:"depends_on,omitempty"`
	Given     Given           `json:"given,omitzero"`
}

// Closed is an attempt that has ended.
type Closed struct {
	Number    int              `json:"number"`
	Holder    Holder           `json:"holder"`
	Operation result.Operation `json:"operation"`
	Run       result.RunID     `json:"run"`
	Revision  tree.Revision    `json:"revision"`
	Verdict   result.Verdict   `json:"verdict"`
	At        time.Time        `json:"at"`
	Steps     []Step           `json:"steps,omitempty"`
}

// IsOpen reports whether this attempt is still the open one. A restored ledger can repeat a number, so the
// holder counts too.
func (r Record) IsOpen(number int, holder Holder) bool {
	return r.Open != nil && r.Open.Number == number && r.Open.Holder == holder
}

// Close ends the open attempt. One that was Superseded or gave way before writing leaves no trace. Facts count
// only after a successful Apply.
func (r *Record) Close(v result.Verdict, facts target.Values, now time.Time) Closed {
	a := r.Open
	closed := Closed{
		Number: a.Number, Holder: a.Holder, Operation: a.Operation, Run: a.Run, Revision: a.Revision, At: now, Steps: a.Steps,
		Verdict: result.Verdict{Outcome: v.Outcome, Reason: problem.Clip(v.Reason, maxText), Next: problem.Clip(v.Next, maxText)},
	}
	r.Open = nil
	if !a.Wrote() && (v.Outcome == result.Superseded || v.Outcome == result.Pending) {
		return closed
	}
	r.noteClosed(a, v)
	latest := closed
	latest.Steps, r.Latest = nil, &latest
	switch {
	case v.Outcome == result.Succeeded:
		r.succeed(a, facts)
	case a.Operation == result.Apply, a.Operation == result.Deploy && v.Outcome == result.Failed, a.Wrote():
		r.Applied = nil
	}
	return closed
}

// maxText keeps a record small, since every step rewrites it.
const maxText = 2 << 10

func (r *Record) succeed(a *Attempt, facts target.Values) {
	admitted := a.Admission
	r.Revision, r.Identity, r.Uncertain = admitted.Revision, admitted.Identity, nil
	if admitted.Rewritten {
		r.Wrote = admitted.Revision
	}
	if !r.Identity.Mode.RunsOpenTofu() {
		r.Objects, r.IDs, r.Outputs = nil, nil, nil
	}
	switch a.Operation {
	case result.Apply:
		r.Applied = &Applied{Revision: a.Revision, Print: a.Print, Inputs: a.Cleared.Inputs, Cycle: a.Cleared.Cycle}
		r.DependsOn, r.Given, r.Facts = admitted.DependsOn, admitted.Given, target.Values{}
		maps.Copy(r.Facts, facts)
		maps.Copy(r.Facts, a.Cleared.Facts)
	case result.Destroy:
		r.Applied, r.Facts, r.Hosts = nil, nil, nil
	}
}
