package gate

import (
	"fmt"
	"slices"

	"pinion/internal/change"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
)

func (c Case) judgeState(f Findings, j *Judgement) result.Verdict {
	r, stored := c.record(), f.Stored
	if !c.Declaration.Mode.RunsOpenTofu() {
		return result.Verdict{}
	}
	if r.Rescued != nil {
		return c.judgeRescue(*r.Rescued, f, j)
	}
	if lost := c.unaccounted(stored); len(lost) > 0 && c.TearsDown() {
		j.Consents = append(j.Consents, "it cannot destroy what an uncertain step may have made outside the state: "+problem.Some(lost, 10))
	}
	// Only a Plan can meet a write in progress.
	explained := r.Uncertain != nil || c.Run.Operation == result.Plan && r.Open.Wrote()
	switch moved := c.relocation(f.Location); {
	case len(stored.Objects) > 0 && stored.Lineage == r.State.Lineage:
		c.judgeObjects(f, j, explained)
	case len(r.Objects) > 0 && moved.Stops():
		if !c.Item.Named {
			return moved.Then("%s To go on with the state that it names now, run this and approve it: %s", moved.Next, Command(c.Run.Operation, c.ID()))
		}
		j.Consents = append(j.Consents, fmt.Sprintf("it loses track of %s, in the state at %s", problem.Some(r.Objects, 10), c.recordedLocation()))
		if j.Unaccepted = true; len(stored.Objects) > 0 {
			c.judgeObjects(f, j, explained)
		}
	case len(stored.Objects) > 0:
		c.judgeObjects(f, j, explained)
	case len(r.Objects) > 0 && (!explained || !c.allDoomed()):
		known := problem.Some(r.Objects, 10)
		if !c.Item.Named && (r.Identity.StateKey == c.Declaration.StateKey || r.Location == f.Location) {
			return result.Blocked.Because("Its state is empty, where the ledger knows %s.", known).
				Then("Restore the state. To accept its loss instead, run this and approve it: %s", Command(c.Run.Operation, c.ID()))
		}
		j.Consents = append(j.Consents, "it starts from an empty state, and loses track of "+known)
	default:
		return c.twin(f.Plan)
	}
	return result.Verdict{}
}

// adoption has no words that vary, since it is part of what is approved and the state is recorded meanwhile.
const adoption = "its state holds objects that Pinion has not managed before, and the first plan is not empty"

// relocation stops a Target that names another state than the recorded one under the same key. A new key is a change
// of identity instead.
func (c Case) relocation(now target.Location) result.Verdict {
	r := c.record()
	known := problem.Some(r.Objects, 10)
	switch schema, shortened := r.ShortenedSchema(c.Declaration); {
	case shortened:
		return result.Blocked.Because("Its state, with %s, lies in the schema %s. Its state_key now names the schema %s.", known, schema, c.Declaration.StateKey).
			Then("Give the schema that name with ALTER SCHEMA, and run again.")
	case r.Location != target.Location{} && r.Location != now && r.Identity.StateKey == c.Declaration.StateKey:
		return result.Blocked.Because("Its state, with %s, lies at %s. It now names another, at %s.", known, r.Location, now).Then("Undo that, or move the state there.")
	}
	return result.Verdict{}
}

func (c Case) recordedLocation() string {
	if schema, shortened := c.record().ShortenedSchema(c.Declaration); shortened {
		return target.PGBackend + " " + schema
	}
	return c.record().Location.String()
}

// judgeObjects lets no first plan change, unasked, what someone else has made.
func (c Case) judgeObjects(f Findings, j *Judgement, explained bool) {
	r, stored := c.record(), f.Stored
	j.Unrecorded = stored.Mark != r.State && !explained
	// A first look at a state is no news, unless it costs the commit its grants.
	if j.Unrecorded && (len(r.Objects) > 0 || len(c.target().Grants) > 0) {
		j.Warnings = append(j.Warnings, "The state is not the one that the ledger recorded: it was changed by hand, or the ledger is new or restored. "+
			"Apply records it, and closes this commit's grants, since they may have been used.")
	}
	unseen := stored.Lineage != r.State.Lineage || slices.ContainsFunc(stored.Objects, func(address change.Address) bool {
		_, known := slices.BinarySearch(r.Objects, address)
		return !known
	})
	if j.Unadopted = (r.Unadopted || j.Unrecorded && unseen) && !f.Plan.Empty(); j.Unadopted {
		j.Consents = append(j.Consents, adoption)
	}
}

// judgeRescue blocks a Target until the state that its backend refused is pushed. Only the loss of that file can
// be accepted instead.
func (c Case) judgeRescue(rescue record.Rescue, f Findings, j *Judgement) result.Verdict {
	stored := f.Stored
	// A backend that had no state gives the pushed one a lineage of its own.
	first := len(c.record().Objects) == 0 && len(stored.Objects) > 0 && stored.Lineage != rescue.State.Lineage
	if stored.Mark != rescue.Refused && (first || stored.Mark == rescue.State || rescue.State.Precedes(stored.Mark)) {
		return result.Verdict{}
	}
	if f.RescueLost && c.Item.Named {
		j.Consents, j.Unaccepted = append(j.Consents, "it gives up the state that the backend refused, and loses track of the changes in it"), true
		return result.Verdict{}
	}
	v := Unsaved(c.target(), rescue)
	if v.Outcome = result.Blocked; f.RescueLost {
		v.Reason += " This worker cannot read that file. If it is lost for good, run this and approve it: " + Command(c.Run.Operation, c.ID())
	}
	return v
}

// unaccounted lists the objects that a write which nobody saw was making, and that the state does not have.
func (c Case) unaccounted(stored state.State) []change.Address {
	u := c.record().Uncertain
	if u == nil || u.Step != result.ApplyPlan {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.InFlight), func(address change.Address) bool {
		return slices.Contains(stored.Objects, address) || slices.Contains(u.Doomed, address)
	})
}

// allDoomed reports whether the write that nobody saw could have emptied the state.
func (c Case) allDoomed() bool {
	r := c.record()
	if r.Uncertain == nil {
		return true
	}
	return !slices.ContainsFunc(r.Objects, func(address change.Address) bool { return !slices.Contains(r.Uncertain.Doomed, address) })
}

// twin stops a new Target from creating what a departed one still holds, which is what a rename looks like.
func (c Case) twin(plan change.Plan) result.Verdict {
	if c.record().Wrote != "" {
		return result.Verdict{}
	}
	for _, name := range c.Run.Departed {
		departed := c.Records[name]
		twins := plan.Addresses(func(ch change.Change) bool {
			return ch.Has(change.Create) && slices.Contains(departed.Held(), ch.Address)
		})
		if len(twins) > 0 {
			return result.Blocked.Because("It would create %s, which the departed Target %s still holds.", problem.Some(twins, 10), name).
				Then("If these are new objects, retire %s first. If this is a rename, declare\n  state_key: %s", name, departed.Identity.StateKey)
		}
	}
	return result.Verdict{}
}
