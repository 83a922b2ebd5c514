package record

import (
	"slices"
	"time"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/fingerprint"
	"pinion/internal/problem"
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
	Wrote     bool       `json:"wrote,omitempty"`
	// Leased is worked out on reading: a step is running under a live lease.
	Leased bool `json:"-"`
}

// Admission is what an attempt will record once it writes or succeeds.
type Admission struct {
	// Revision is the newer of the pinned revision and the recorded one.
	Revision tree.Revision `json:"revision"`
	// Rewritten means that the last revision that wrote has left main's history.
	Rewritten bool            `json:"rewritten,omitempty"`
	Identity  target.Identity `json:"identity"`
	DependsOn []target.Name   `json:"depends_on,omitempty"`
}

// Closed is an attempt that has ended.
type Closed struct {
	Number    int              `json:"number"`
	Operation result.Operation `json:"operation"`
	Run       result.RunID     `json:"run"`
	Revision  tree.Revision    `json:"revision"`
	Outcome   result.Outcome   `json:"outcome"`
	Reason    string           `json:"reason"`
	At        time.Time        `json:"at"`
}

// Success is what a successful attempt adds to the record.
type Success struct {
	Inputs digest.Digest
	Facts  target.Values
}

// IsOpen reports whether this attempt is still the open one. A restored ledger can repeat a number, so the
// holder counts too.
func (r Record) IsOpen(number int, holder Holder) bool {
	return r.Open != nil && r.Open.Number == number && r.Open.Holder == holder
}

// Begin notes that the open attempt is about to write. From here on it counts, however it ends.
func (r *Record) Begin() {
	admitted := r.Open.Admission
	r.Open.Wrote, r.Revision, r.Wrote, r.Identity = true, admitted.Revision, admitted.Revision, admitted.Identity
	r.DependsOn = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.DependsOn, admitted.DependsOn))))
	if r.Open.Operation != result.Deploy || r.Applied != nil && !r.Applied.Print.Equal(r.Open.Print) {
		r.Applied = nil
	}
}

// Doubt notes that nobody saw the end of one of the open attempt's steps.
func (r *Record) Doubt(step result.StepName, at time.Time, inFlight, doomed []change.Address) {
	if r.Uncertain != nil {
		doomed = slices.Concat(r.Uncertain.Doomed, doomed)
	}
	r.Applied = nil
	r.Uncertain = &Uncertainty{
		Attempt: r.Open.Number, Run: r.Open.Run, Step: step, At: at, Print: r.Open.Print, InFlight: inFlight, Doomed: doomed,
	}
}

// Close ends the open attempt. One that was Superseded or gave way before writing leaves no trace.
func (r *Record) Close(v result.Verdict, success Success, now time.Time) Closed {
	a := r.Open
	closed := Closed{
		Number: a.Number, Operation: a.Operation, Run: a.Run, Revision: a.Revision,
		Outcome: v.Outcome, Reason: problem.Clip(v.Reason, 500), At: now,
	}
	r.Open = nil
	if !a.Wrote && (v.Outcome == result.Superseded || v.Outcome == result.Pending) {
		return closed
	}
	r.Latest = &closed
	switch {
	case v.Outcome == result.Succeeded:
		r.succeed(a, success)
	case a.Operation == result.Apply, a.Operation == result.Deploy && v.Outcome == result.Failed, a.Wrote:
		r.Applied = nil
	}
	return closed
}

func (r *Record) succeed(a *Attempt, success Success) {
	admitted := a.Admission
	r.Revision, r.Identity, r.Uncertain = admitted.Revision, admitted.Identity, nil
	if admitted.Rewritten {
		r.Wrote = admitted.Revision
	}
	if !r.Identity.Mode.RunsOpenTofu() {
		r.Objects, r.Outputs = nil, nil
	}
	switch a.Operation {
	case result.Apply:
		r.Applied = &Applied{Revision: a.Revision, Print: a.Print, Inputs: success.Inputs}
		r.DependsOn, r.Facts = admitted.DependsOn, success.Facts
	case result.Destroy:
		r.Applied, r.Facts, r.Hosts = nil, nil, nil
	}
}
