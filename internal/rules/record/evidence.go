package record

import (
	"maps"
	"time"

	"pinion/internal/rules/change"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Evidence is what a write found out. It holds no secret, and is plain data, so that it can wait on a disk for a
// ledger that is away.
type Evidence struct {
	Verdict result.Verdict `json:"verdict,omitzero"`
	// Doubt says why the end of the write was not seen, or is "".
	Doubt string `json:"doubt,omitempty"`
	// InFlight goes with a doubt. Without any, what was last reported stands.
	InFlight []change.Address `json:"in_flight,omitempty"`
	// Untouched are the objects that the write provably never started on.
	Untouched []change.Address                 `json:"untouched,omitempty"`
	Statuses  map[change.Address]change.Status `json:"statuses,omitempty"`

	// State is the stored state afterwards, and Moved is its copy under a new key.
	State  *Snapshot `json:"state,omitempty"`
	Moved  *Snapshot `json:"moved,omitempty"`
	Rescue *Rescue   `json:"rescue,omitempty"`
	// HostKeys replace the trusted ones, unless they are nil.
	HostKeys HostKeys         `json:"host_keys"`
	Playbook *result.Playbook `json:"playbook,omitempty"`
	Facts    target.Values    `json:"facts,omitempty"`
	Request  *Request         `json:"request,omitempty"`

	Notes
}

// Notes are what programs have said, masked.
type Notes struct {
	Log      string   `json:"log,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Succeeded reports whether the write is known to be done.
func (e Evidence) Succeeded() bool { return e.Doubt == "" && e.Verdict.Outcome == result.Succeeded }

// End ends the running step by its evidence.
func (r *Record) End(w Write, e Evidence, now time.Time) {
	if e.Doubt == "" {
		r.Finish(e.Verdict)
	} else {
		if len(e.InFlight) > 0 {
			r.Open.Running().InFlight = e.InFlight
		}
		r.Doubt(e.Doubt, now)
	}
	r.advance(w, e)
	r.learn(w, e, now)
}

// Resolve ends the doubt about one of the open attempt's steps, once its service has shown that it is done.
func (r *Record) Resolve(w Write, e Evidence, now time.Time) {
	step := Find(r.Open.Steps, w.Name)
	step.Verdict, step.Uncertain, step.InFlight, step.Destructive = e.Verdict, false, nil, nil
	r.Uncertain = nil
	r.noteEnded(step)
	r.advance(w, e)
	r.learn(w, e, now)
}

// Late takes the evidence of a step that was declared uncertain meanwhile. The step stays so, since others have acted
// on that, and what it found out is kept unless another write has begun since.
func (r *Record) Late(id StepID, w Write, e Evidence, now time.Time) (kept bool) {
	if r.LastStep != id || r.Uncertain == nil || r.Uncertain.Attempt != id.Attempt || r.Uncertain.Step != id.Name {
		return false
	}
	r.learn(w, e, now)
	if r.Open != nil && !r.Open.Wrote() {
		r.Open.Cleared = nil // That preview knew nothing of this.
	}
	return true
}

// advance records what only counts for the open attempt's own step.
func (r *Record) advance(w Write, e Evidence) {
	cleared := r.Open.Cleared
	cleared.Facts = target.Merged(cleared.Facts, e.Facts)
	switch release := cleared.Release(w.Name); {
	case !e.Succeeded():
	case w.Kind == MoveKind:
		r.Identity, r.Location, r.ShownKey = r.Open.Admission.Identity, cleared.Move.To, cleared.Move.ShownKey
		// The copy has the same outputs, and only the record knows which of them hold a secret that has since been rotated.
		outputs := r.Outputs
		r.take(*e.Moved)
		maps.Copy(r.Outputs, outputs)
	case w.Kind == InfrastructureKind:
		r.Unadopted = false
	case release != nil && release.Removes:
		r.Disown(release.Unit)
	}
}

// learn records what is true however the step is judged.
func (r *Record) learn(w Write, e Evidence, now time.Time) {
	if e.State != nil {
		r.Take(e.State, now)
	}
	if e.Rescue != nil {
		r.Rescued = e.Rescue
	}
	if e.HostKeys != nil {
		r.HostKeys = e.HostKeys
	}
	// A value that the preview had to wait for may turn out to be the one that was asked with before.
	if res := r.Resource(w.Subject); e.Request != nil && res != nil && (res.Request == nil || res.Request.Key != e.Request.Key) {
		request := *e.Request
		request.Made = now
		res.Requested(request)
	}
}
