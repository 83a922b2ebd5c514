package record

import (
	"slices"
	"time"

	"pinion/internal/change"
	"pinion/internal/grant"
	"pinion/internal/result"
)

// Worker names one worker process.
type Worker string

// Step is one write to a service. It is begun at most once an attempt.
type Step struct {
	Name   result.StepName `json:"name"`
	Worker Worker          `json:"worker"`
	// Until is the end of its lease.
	Until time.Time `json:"until"`
	// Verdict is Running until the step ends or its lease lapses.
	Verdict   result.Verdict `json:"verdict"`
	Uncertain bool           `json:"uncertain,omitempty"`
	// Spent are the grants that went into this step, and the only ones that its evidence can revive.
	Spent []grant.Grant `json:"spent,omitempty"`
	// InFlight and Doomed are what an Uncertainty would say if the lease lapsed now.
	InFlight []change.Address `json:"in_flight,omitempty"`
	Doomed   []change.Address `json:"doomed,omitempty"`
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
func (a *Attempt) Due(name result.StepName) bool {
	done := len(a.Steps)
	return a.Admission != nil && a.Cleared != nil && done < len(a.Cleared.Writes) && a.Cleared.Writes[done] == name &&
		(done == 0 || a.Steps[done-1].Verdict.Outcome == result.Succeeded)
}

// Begin notes that the open attempt is about to write. From here on it counts, however it ends.
func (r *Record) Begin(step Step) {
	admitted := r.Open.Admission
	step.Verdict = result.Verdict{Outcome: result.Running}
	r.Open.Steps = append(r.Open.Steps, step)
	if release := r.Open.Cleared.Release(step.Name); release != nil && !release.Removes {
		r.Own(release.Unit)
	}
	r.Revision, r.Wrote, r.Identity = admitted.Revision, admitted.Revision, admitted.Identity
	r.noteBegun(step.Name)
	r.Given = r.Given.And(admitted.Given)
	r.DependsOn = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.DependsOn, admitted.DependsOn))))
	if r.Open.Operation != result.Deploy || r.Applied != nil && !r.Applied.Print.Equal(r.Open.Print) {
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
	step.Verdict, step.InFlight, step.Doomed = v, nil, nil
	r.noteEnded(step)
}

// Doubt ends the running step, whose end nobody saw.
func (r *Record) Doubt(cause string, at time.Time) {
	step := r.Open.Running()
	doomed := step.Doomed
	if r.Uncertain != nil {
		doomed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Uncertain.Doomed, doomed))))
	}
	r.Applied = nil
	r.Uncertain = &Uncertainty{
		Attempt: r.Open.Number, Run: r.Open.Run, Step: step.Name, Cause: cause, At: at, Print: r.Open.Print,
		InFlight: step.InFlight, Doomed: doomed,
	}
	step.Verdict, step.Uncertain = result.Failed.Because("The step %q is uncertain: %s.", step.Name, cause), true
	r.noteEnded(step)
}

// Settle makes a step whose lease has lapsed uncertain.
func (r *Record) Settle(now time.Time) {
	if step := r.Open.Running(); step != nil && !now.Before(step.Until) {
		r.Doubt("its worker fell silent before it ended", step.Until)
	}
}
