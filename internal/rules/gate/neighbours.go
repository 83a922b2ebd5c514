package gate

import (
	"slices"

	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Follows lists the Targets that must be at rest before this one is worked on: its upstreams or, if it is torn
// down, its dependents.
func (c Case) Follows() []target.Name {
	if c.Unlocks() {
		return nil
	} else if c.TearsDown() {
		return c.Catalog.Dependents(c.Item.Name, c.Records)
	}
	return c.Catalog.Upstreams(c.Item.Name)
}

// Busy is the verdict on a Target whose slot another run holds.
func Busy(name target.Name, open *record.Attempt) result.Verdict {
	return result.Pending.For(result.SlotHeld, "%s is held by %s.", name, open.Run)
}

// HeldUp is the result of a Target that had to follow one which did not end well.
func HeldUp(w job.Work, blocker result.Target) result.Target {
	relation := "upstream"
	if w.TearsDown() {
		relation = "dependent"
	}
	t := w.Result(result.Blocked.For(result.HeldUp, "Its %s %s is %s.", relation, blocker.Target, blocker.Outcome).
		Then("The result of %s says why, and what to do. Resolve that first, and run again.", blocker.Target))
	if t.BlockedBy = blocker.Target; blocker.Outcome == result.Superseded {
		t.Outcome = result.Superseded
	}
	if w.Run.Operation == result.Plan && len(w.Declaration.Inputs)+len(w.Declaration.Reads) > 0 {
		t.Warnings = []string{"It was not planned. It may need permission too, if a new input replaces or destroys an object."}
	}
	return t
}

// Neighbours requires every upstream to be current or, for a teardown, every dependent to be empty. Plan looks
// ahead: it is stopped only by what Apply could not put right in the same run.
//
// Going says whose open attempt is still going on. Such a neighbour is judged by what it has written so far, and
// if that stands in the way, the Target is Pending.
func (c Case) Neighbours(going func(target.Name) bool) (_ result.Verdict, blockedBy target.Name) {
	names := c.Follows()
	// The farthest upstream that is not current is the likeliest cause.
	slices.Reverse(names)
	for _, name := range names {
		open := c.Records[name].Open
		busy := open != nil && going(name)
		var v result.Verdict
		if c.TearsDown() {
			v = c.dependent(name)
		} else {
			v = c.upstream(name, open != nil && !busy)
		}
		if v.Stops() && busy {
			return Busy(name, open), ""
		} else if v.Stops() {
			return v, name
		}
	}
	return result.Verdict{}, ""
}

func (c Case) upstream(name target.Name, abandoned bool) result.Verdict {
	if t, _ := c.Catalog.Target(name); t.Retire {
		return result.Blocked.For(result.UpstreamNotReady, "Its upstream %s is retired.", name).Then("Remove the dependency, or retire %s too.", c.Item.Name)
	}
	why := c.Catalog.HoldsUp(name, c.Records, nil)
	if why == "" && abandoned {
		why = "its last attempt never ended"
	}
	if why == "" || c.Run.Operation == result.Plan {
		return result.Verdict{}
	}
	return result.Blocked.For(result.UpstreamNotReady, "Its upstream %s is not current: %s.", name, why).
		ThenRun(result.Apply.Named(c.Run.Scope.ID(name)), "Run this first:")
}

func (c Case) dependent(name target.Name) result.Verdict {
	t, declared := c.Catalog.Target(name)
	makesWay := c.Run.Operation == result.Plan && declared && (t.Retire || !slices.Contains(c.Catalog.Upstreams(name), c.Item.Name))
	if !c.Records[name].Holds() || makesWay {
		return result.Verdict{}
	}
	return result.Blocked.For(result.DependentHolds, "Its dependent %s still holds %s.", name, problem.Some(c.Records[name].Held(), 5)).
		Then("Retire or destroy %s first, or remove its dependency and apply it.", name)
}
