package record

import (
	"cmp"
	"slices"
	"time"

	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/result"
)

// Worker names one worker process.
type Worker string

// StepID tells one step of a Target from all its others.
type StepID struct {
	Attempt int             `json:"attempt"`
	Holder  Holder          `json:"holder"`
	Name    result.StepName `json:"name"`
}

// Step is one write to a service. It is begun at most once an attempt.
type Step struct {
	Name   result.StepName `json:"name"`
	Worker Worker          `json:"worker"`
	// Until is the end of its lease, which has a row of its own in the ledger.
	Until time.Time `json:"-"`
	// Verdict is Running until the step ends or its lease lapses.
	Verdict   result.Verdict `json:"verdict"`
	Uncertain bool           `json:"uncertain,omitempty"`
	// Spent are the grants that went into this step, and the only ones that its evidence can revive.
	Spent []grant.Grant `json:"spent,omitempty"`
	// InFlight and Destructive are what an Uncertainty would say if the lease lapsed now.
	InFlight    []change.Address `json:"in_flight,omitempty"`
	Destructive []change.Address `json:"doomed,omitempty"`
}

// Find returns the step of that name, or nil.
func Find(steps []Step, name result.StepName) *Step {
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.Name == name }); i >= 0 {
		return &steps[i]
	}
	return nil
}

// Running returns the step that has not ended, or nil. After Settle, its lease is live.
func (a *Attempt) Running() *Step {
	if !a.Wrote() || a.Steps[len(a.Steps)-1].Verdict.Outcome != result.Running {
		return nil
	}
	return &a.Steps[len(a.Steps)-1]
}

// Due reports whether the step is the next one that the cleared preview promised.
func (a *Attempt) Due(w Write) bool {
	done := len(a.Steps)
	return a.Admission != nil && a.Cleared != nil && done < len(a.Cleared.Writes) && a.Cleared.Writes[done] == w &&
		(done == 0 || a.Steps[done-1].Verdict.Outcome == result.Succeeded)
}

// Begin notes that the open attempt is about to write. From here on it counts, however it ends, unless it
// only frees a lock.
func (r *Record) Begin(step Step) {
	admitted := r.Open.Admission
	step.Verdict = result.Verdict{Outcome: result.Running}
	if r.Open.Steps = append(r.Open.Steps, step); r.Open.Operation == result.Unlock {
		return
	}
	if release := r.Open.Cleared.Release(step.Name); release != nil && !release.Removes {
		r.Own(release.Unit)
	}
	r.Revision, r.Wrote, r.LastStep = admitted.Revision, admitted.Revision, StepID{r.Open.Number, r.Open.Holder, step.Name}
	// The identity says where the state lies, and so a move changes it only by succeeding.
	if r.Open.Cleared.Move == nil {
		r.Identity = admitted.Identity
	}
	r.noteBegun(step.Name)
	r.Given = r.Given.And(admitted.Given)
	r.DependsOn = union(r.DependsOn, admitted.DependsOn)
	if r.Open.Operation != result.Deploy || r.Applied != nil && !r.Applied.Fingerprint.Equal(r.Open.Fingerprint) {
		r.Applied = nil
	}
}

// Done is the verdict of a step that succeeded. The summary says what it changed, and is "" if that is nothing.
func Done(summary string) result.Verdict {
	return result.Verdict{Outcome: result.Succeeded, Reason: summary}
}

// Finish ends the running step, whose end was seen.
func (r *Record) Finish(v result.Verdict) {
	step := r.Open.Running()
	step.Verdict, step.InFlight, step.Destructive = v, nil, nil
	r.noteEnded(step)
}

// Doubt ends the running step, whose end nobody saw. An earlier doubt's objects stay in doubt.
func (r *Record) Doubt(cause string, at time.Time) {
	step := r.Open.Running()
	step.Verdict, step.Uncertain = result.Failed.For(result.Uncertain, "The step %q is uncertain: %s.", step.Name, cause), true
	if r.Open.Operation == result.Unlock {
		return
	}
	u := &Uncertainty{
		Attempt: r.Open.Number, Run: r.Open.Run, Step: step.Name, Cause: cause, At: at, Fingerprint: r.Open.Fingerprint,
		InFlight: step.InFlight, Destructive: step.Destructive,
	}
	if earlier := r.Uncertain; earlier != nil {
		u.InFlight, u.Destructive = union(earlier.InFlight, u.InFlight), union(earlier.Destructive, u.Destructive)
	}
	r.Applied, r.Uncertain = nil, u
	r.noteEnded(step)
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Settle makes a step whose lease has lapsed uncertain.
func (r *Record) Settle(now time.Time) {
	if step := r.Open.Running(); step != nil && !now.Before(step.Until) {
		r.Doubt("its worker stopped responding before it ended", step.Until)
	}
}
