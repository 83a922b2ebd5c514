package record

import (
	"slices"
	"time"

	"pinion/internal/rules/approval"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/fingerprint"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Holder is one execution of a slot. A reset makes a new one.
type Holder string

// Attempt is the open attempt.
type Attempt struct {
	Number    int              `json:"number"`
	Holder    Holder           `json:"holder"`
	Operation result.Operation `json:"operation"`
	result.RunKey
	Revision    tree.Revision           `json:"revision"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	Opened      time.Time               `json:"opened"`
	StartedBy   result.Person           `json:"started_by,omitzero"`

	// Terms are those on which its run selected the Target.
	Terms digest.Digest `json:"terms,omitempty"`

	// Admission is set once the revision and the prerequisites have been checked.
	Admission *Admission `json:"admission,omitempty"`
	// Salt goes into every digest, so that an approval is good for this ledger alone.
	Salt string `json:"salt,omitempty"`
	// Needs is the approval that the latest preview lacks.
	Needs *result.Awaited `json:"needs,omitempty"`
	// Holds are those reasons for the latest preview's approval that come from the order and the freezes.
	Holds []string `json:"holds,omitempty"`
	// Awaiting is set while its slot waits for an approval.
	Awaiting *result.Awaited `json:"awaiting,omitempty"`
	// Cleared is set while the latest preview has its permission and any approval.
	Cleared *Clearance `json:"cleared,omitempty"`
	// Checked means that its checks have passed, after the last of its writes.
	Checked bool `json:"checked,omitempty"`
	// StoppedBy names whoever has asked it to stop.
	StoppedBy string `json:"stopped_by,omitempty"`

	// Steps and Decisions have rows of their own in the ledger.
	Steps     []Step            `json:"-"`
	Decisions []result.Approval `json:"-"`
}

// Wrote reports whether any step has begun.
func (a *Attempt) Wrote() bool { return a != nil && len(a.Steps) > 0 }

// Written reports whether every write that the preview promised has succeeded.
func (a *Attempt) Written() bool {
	return a.Admission != nil && a.Cleared != nil && !slices.ContainsFunc(a.Cleared.Writes, func(w Write) bool { return !a.succeeded(w.Name) })
}

// Complete reports whether the attempt has done all that its preview promised, its checks included.
func (a *Attempt) Complete() bool { return a.Written() && (a.Checked || !a.Cleared.Verifies) }

func (a *Attempt) succeeded(name result.StepName) bool {
	step := Find(a.Steps, name)
	return step != nil && step.Verdict.Outcome == result.Succeeded
}

// Decision finds the rejection of a plan or the approval that was enough, or returns nil.
func (a *Attempt) Decision(plan digest.Digest) *result.Approval {
	if i := slices.IndexFunc(a.Decisions, func(d result.Approval) bool { return d.Digest == plan && !d.Partial }); i >= 0 {
		return &a.Decisions[i]
	}
	return nil
}

// Approvers lists those who have approved a plan so far.
func (a *Attempt) Approvers(plan digest.Digest) (names []string) {
	for _, d := range a.Decisions {
		if d.Digest == plan && d.Approved {
			names = append(names, d.By)
		}
	}
	return names
}

// Approved reports whether a plan has been approved for this attempt.
func (a *Attempt) Approved(plan digest.Digest) bool {
	d := a.Decision(plan)
	return d != nil && d.Approved
}

// Admission is what an attempt will record once it writes or succeeds.
type Admission struct {
	// Revision is the newer of the pinned revision and the recorded one.
	Revision tree.Revision `json:"revision"`
	// Main is main's head, whose policies judge the attempt.
	Main tree.Revision `json:"main,omitempty"`
	// Authors wrote what has changed in the Target since it last succeeded.
	Authors []string `json:"authors,omitempty"`
	// Guard is the Target's as main declares it, and InForce the one under which this attempt is approved.
	Guard   approval.Guard `json:"guard,omitzero"`
	InForce approval.Guard `json:"in_force,omitzero"`
	// Reaches is what the Target changes, apart from a state.
	Reaches []string `json:"reaches,omitempty"`
	// AuthorsUnknown says why they could not be listed.
	AuthorsUnknown string `json:"authors_unknown,omitempty"`
	// Rewritten means that the last revision that wrote has left main's history.
	Rewritten bool            `json:"rewritten,omitempty"`
	Identity  target.Identity `json:"identity"`
	DependsOn []target.Name   `json:"depends_on,omitempty"`
	Given     Given           `json:"given,omitzero"`
	// ApprovalReasons are those that were found before planning.
	ApprovalReasons []string `json:"approval_reasons,omitempty"`
}

// Closed is an attempt that has ended.
type Closed struct {
	Number    int              `json:"number"`
	Holder    Holder           `json:"holder"`
	Operation result.Operation `json:"operation"`
	result.RunKey
	Revision  tree.Revision  `json:"revision"`
	Verdict   result.Verdict `json:"verdict"`
	At        time.Time      `json:"at"`
	Checked   bool           `json:"checked,omitempty"`
	StoppedBy string         `json:"stopped_by,omitempty"`
	// Account is kept in the archive alone.
	Account Account `json:"account,omitzero"`

	Steps     []Step            `json:"-"`
	Decisions []result.Approval `json:"-"`
}

// IsOpen reports whether this attempt is still the open one. A restored ledger can repeat a number, so the
// holder counts too.
func (r Record) IsOpen(number int, holder Holder) bool {
	return r.Open != nil && r.Open.Number == number && r.Open.Holder == holder
}

// Close ends the open attempt. An Unlock, and one that was Superseded or gave way before writing, leave no trace.
// Facts count only after a successful Apply.
func (r *Record) Close(v result.Verdict, facts target.Values, now time.Time) Closed {
	a := r.Open
	closed := a.SoFar(v, now)
	r.Open = nil
	if a.Operation == result.Unlock || !a.Wrote() && (v.Outcome == result.Superseded || v.Outcome == result.Pending) {
		return closed
	}
	r.noteClosed(a, v)
	r.noteSoak(a, v, now)
	latest := closed
	latest.Steps, latest.Decisions, r.Latest, r.Unattempted = nil, nil, &latest, nil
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

func clipped(v result.Verdict) result.Verdict {
	if v.Reason = problem.Clip(v.Reason, maxText); len(v.Next) > maxText {
		return v.Then("%s", problem.Clip(v.Next, maxText))
	}
	return v
}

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
		r.Applied = &Applied{Revision: a.Revision, Fingerprint: a.Fingerprint, Inputs: a.Cleared.Inputs, Cycle: a.Cleared.Cycle, Unfollowed: r.unfollowed(a)}
		r.Succeeded, r.Guard, r.Reaches, r.Left = admitted.Revision, &admitted.Guard, admitted.Reaches, ""
		r.DependsOn, r.Given, r.Facts = admitted.DependsOn, admitted.Given, target.Merged(facts, a.Cleared.Facts)
	case result.Destroy:
		r.Applied, r.Facts, r.Hosts = nil, nil, nil
	}
}

// Unattempted is an Apply that stopped a Target before its slot.
type Unattempted struct {
	result.RunKey
	Revision tree.Revision  `json:"revision"`
	Verdict  result.Verdict `json:"verdict"`
	// At is when that Apply started.
	At time.Time `json:"at"`
}

// NoteApply takes the word of an Apply that has ended on a Target, and reports whether the record has changed.
// The zero verdict is that of a full Apply which did not need to select the Target.
func (r *Record) NoteApply(u Unattempted) (changed bool) {
	if r.Latest != nil && r.Latest.At.After(u.At) || r.Unattempted != nil && r.Unattempted.At.After(u.At) {
		return false
	}
	switch u.Verdict = clipped(u.Verdict); {
	case u.Verdict.Outcome == result.Blocked || u.Verdict.Outcome == result.Failed:
		r.Unattempted = &u
	case u.Verdict.Stops() || r.Unattempted == nil:
		return false
	default:
		r.Unattempted = nil
	}
	return true
}
