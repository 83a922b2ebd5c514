package gate

import (
	"cmp"
	"slices"
	"time"

	"pinion/internal/inventory"
	"pinion/internal/job"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Standing says how a Target stands. Going means that its open attempt still has a slot or a lease.
func Standing(id target.ID, r record.Record, going bool) job.Standing {
	s := job.Standing{
		Target: id.Name, Environment: id.Environment, StateKey: r.Identity.StateKey, Objects: len(r.Objects), Facts: r.Facts, Hosts: r.Hosts,
	}
	if a := r.Open; a != nil {
		s.Operation, s.Run, s.Attempt, s.At, s.Revision, s.Verdict = a.Operation, a.Run, a.Number, a.Opened, a.Revision, Abandoned(a)
	} else {
		a := r.Latest
		s.Operation, s.Run, s.Attempt, s.At, s.Revision, s.Verdict = a.Operation, a.Run, a.Number, a.At, a.Revision, a.Verdict
	}
	if u := r.Uncertain; u != nil {
		if s.Uncertain, s.InFlight = true, u.InFlight; u.Attempt == s.Attempt {
			s.Verdict = Doubt(s.Operation, id, *u)
		}
	}
	if going {
		s.Verdict = result.Running.Because("Attempt %d is going on.", s.Attempt)
	}
	for _, res := range r.Resources {
		unwell := res.Request != nil && res.ExternalState != inventory.Healthy && (going || s.Outcome.Good())
		if v := Awaiting(id, res.Resource); unwell && going {
			s.Reason, s.Next = v.Reason, v.Next
		} else if unwell {
			if s.Verdict = v; v.Outcome == result.Running {
				s.Outcome = result.Pending
			}
		}
	}
	return s
}

// Unattempted is how the Targets stand that a run stopped without opening an attempt.
func Unattempted(run result.Run, at time.Time) (stopped []job.Standing) {
	for _, t := range run.Targets {
		if t.Attempt == 0 && (t.Outcome == result.Blocked || t.Outcome == result.Failed) {
			stopped = append(stopped, job.Standing{
				Target: t.Target, Environment: run.Environment, Operation: run.Operation, Verdict: t.Verdict, Run: run.Run, At: at,
				Revision: run.Revision, StateKey: t.StateKey,
			})
		}
	}
	return stopped
}

// Overlay lets such a standing speak for its Target until that has a later attempt.
func Overlay(all, unattempted []job.Standing) []job.Standing {
	for _, u := range unattempted {
		i := slices.IndexFunc(all, func(s job.Standing) bool { return s.Target == u.Target })
		if i < 0 {
			all = append(all, u)
		} else if s := &all[i]; s.Outcome.Good() && s.At.Before(u.At) {
			s.Operation, s.Verdict, s.Run, s.At, s.Revision = u.Operation, u.Verdict, u.Run, u.At, u.Revision
		}
	}
	slices.SortFunc(all, func(a, b job.Standing) int { return cmp.Compare(a.Target, b.Target) })
	return all
}
