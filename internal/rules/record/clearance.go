package record

import (
	"slices"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/promotion"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Clearance is a preview that may be carried out.
type Clearance struct {
	Inputs digest.Digest `json:"inputs"`
	Cycle  digest.Digest `json:"cycle,omitempty"`
	// Reading is nil if the root reads no other state.
	Reading *Reading `json:"reading,omitempty"`
	// Approval is the digest of a plan that needed one.
	Approval digest.Digest `json:"approval,omitempty"`
	// Changes means that its writes do more than bring the state up to date.
	Changes bool `json:"changes,omitempty"`
	// Loosens is set if that approval covers a looser order of the environment, which success then puts in force.
	Loosens *Loosening `json:"loosens,omitempty"`
	// Plan is the saved plan, or "" if none is to be applied.
	Plan PlanID `json:"plan,omitempty"`
	// Replan is the sum of a plan that cannot be applied as it was saved: it is bound to a key that the state leaves, or
	// other writes come first. Another is made when its turn comes, and must be the same.
	Replan digest.Digest `json:"replan,omitempty"`
	// Lock is the ID of the lock that an Unlock frees.
	Lock string `json:"lock,omitempty"`
	// Writes are the steps that must succeed, in this order, before the attempt can.
	Writes []Write `json:"writes,omitempty"`
	// Verifies means that checks must pass after them.
	Verifies bool `json:"verifies,omitempty"`

	Move        *Move        `json:"move,omitempty"`
	Releases    []Release    `json:"releases,omitempty"`
	Delegations []Delegation `json:"delegations,omitempty"`
	// Facts are what those services and resources have said of themselves so far.
	Facts target.Values `json:"facts,omitempty"`
}

// Loosening is an approved change of an environment's order.
type Loosening struct {
	From []promotion.Order `json:"from_chain"`
	To   []promotion.Order `json:"to_chain"`
}

// PlanID names a saved plan.
type PlanID string

// Kind is a kind of write. It is also the type of the activity that makes it.
type Kind string

// The kinds of write.
const (
	MoveKind           Kind = "Move state"
	InfrastructureKind Kind = "Apply saved plan"
	PlaybookKind       Kind = "Run playbook"
	RequestKind        Kind = "Request"
	ServiceKind        Kind = "Release"
	UnlockKind         Kind = "Free the lock"
)

// Confirmable reports whether the service can say that a write of this kind is done, after it was lost from sight.
func (k Kind) Confirmable() bool { return k == MoveKind || k == RequestKind || k == ServiceKind }

// Kinds lists them all, in the order in which they are previewed.
func Kinds() []Kind {
	return []Kind{MoveKind, InfrastructureKind, PlaybookKind, RequestKind, ServiceKind, UnlockKind}
}

// Write is a step that a preview has promised.
type Write struct {
	Name result.StepName `json:"name"`
	Kind Kind            `json:"kind"`
	// Subject is a playbook's path, or a delegated resource's name.
	Subject string `json:"subject,omitempty"`
}

// Move is the copying of a state to its new key.
type Move struct {
	From target.StateKey `json:"from"`
	// State is the one that was previewed.
	State    state.Mark      `json:"state"`
	To       target.Location `json:"to"`
	ShownKey target.StateKey `json:"shown_key,omitempty"`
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
