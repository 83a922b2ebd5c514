package record

import (
	"maps"
	"slices"
	"time"

	"pinion/internal/rules/delegation"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Request is what another system has been asked for.
type Request struct {
	Key digest.Digest `json:"key"`
	// Round counts the requests before this one.
	Round int       `json:"round,omitempty"`
	Made  time.Time `json:"made"`
	// Measured means that its wait is in the metrics.
	Measured bool `json:"measured,omitempty"`
	// Link is what its provider follows. A callback changes only the resource's own reference.
	Link string `json:"link,omitempty"`
	// Polled is what the provider last said. A callback's word stands until that changes.
	Polled inventory.ExternalState `json:"polled,omitempty"`
	// Waiter is the workflow that a callback wakes.
	Waiter string `json:"waiter,omitempty"`
}

// Delegation is a delegated resource that an attempt waits for.
type Delegation struct {
	Name    string        `json:"name"`
	Timeout time.Duration `json:"timeout"`
	// Again asks anew for what has ended in an Error.
	Again bool `json:"again,omitempty"`
	// Step is "" if the request has been made before.
	Step result.StepName `json:"step,omitempty"`
	// Outputs names those that it had when the wait ended.
	Outputs digest.Digest `json:"outputs,omitempty"`
	// Polled means that its provider can be asked. Otherwise only a callback moves it.
	Polled bool `json:"polled,omitempty"`
}

// Requests reports whether a step asks another system for a resource.
func (c *Clearance) Requests(step result.StepName) bool {
	return slices.ContainsFunc(c.Delegations, func(d Delegation) bool { return d.Step == step })
}

// Delivered reports whether every delegated resource of an attempt is still as its wait left it: Healthy, with the same outputs.
func (r *Record) Delivered(a *Attempt) bool {
	return !slices.ContainsFunc(a.Cleared.Delegations, func(d Delegation) bool {
		res := r.Resource(d.Name)
		return res == nil || res.ExternalState != inventory.Healthy || digest.Of(res.Outputs) != d.Outputs
	})
}

// Requested notes a new request. A callback that came before the very first one still counts.
func (res *Resource) Requested(request Request) {
	if res.Request != nil || res.ExternalState == inventory.WaitingExternal {
		res.Outputs, res.Called = nil, false
		res.Hear(inventory.WaitingExternal, "")
	}
	if res.Request, res.Updated = &request, (time.Time{}); request.Link != "" {
		res.Reference = request.Link
	}
}

// Poll takes a provider's word on the request with this key.
func (r *Record) Poll(name string, key digest.Digest, s delegation.Status, now time.Time) {
	res := r.Resource(name)
	if res == nil || res.Request == nil || res.Request.Key != key {
		return
	}
	// A provider that cannot be asked has said nothing new, and neither has one whose first word is to wait.
	first, ended := res.Request.Polled == "", s.State == inventory.Healthy || s.State == inventory.Error
	if res.LastSync = now; res.Called && (s.State == res.Request.Polled || s.State == inventory.Unknown || first && !ended) {
		if s.State != inventory.Unknown {
			res.Request.Polled = s.State
		}
		return
	}
	if res.Called = false; s.State != inventory.Unknown {
		res.Request.Polled = s.State
	}
	r.hear(res, s.State, s.Detail, s.Outputs)
}

// Call takes a callback.
func (r *Record) Call(res *Resource, c inventory.Callback, now time.Time) {
	if res.LastSync = now; c.Reference != "" && c.Reference != res.Reference {
		res.Reference, res.Updated = c.Reference, time.Time{}
	}
	state, detail := res.ExternalState, res.Detail
	if c.ExternalState != "" && c.ExternalState != state {
		state, detail, res.Called = c.ExternalState, "A callback reported this state.", true
	}
	r.hear(res, state, detail, c.Outputs)
}

// hear also ends the Target's being current, if the resource has failed or its outputs are no longer those applied.
func (r *Record) hear(res *Resource, state inventory.ExternalState, detail string, outputs target.Values) {
	before := digest.Of(res.Outputs)
	if len(outputs) > 0 {
		res.Outputs = maps.Clone(res.Outputs)
		if res.Outputs == nil {
			res.Outputs = target.Values{}
		}
		maps.Copy(res.Outputs, outputs)
	}
	if res.Hear(state, detail); state != inventory.Healthy && state != inventory.Unknown || digest.Of(res.Outputs) != before {
		r.Applied = nil
	}
}
