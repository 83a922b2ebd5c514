package gate

import (
	"cmp"
	"fmt"
	"slices"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func (c Case) judgeState(f Findings, j *Judgement) result.Verdict {
	r, stored := c.Record(), f.Stored
	if !c.Declaration.Mode.RunsOpenTofu() {
		return result.Verdict{}
	}
	if r.Rescued != nil {
		return c.judgeRescue(*r.Rescued, f, j)
	}
	if lost := c.unaccounted(stored); len(lost) > 0 && c.TearsDown() {
		j.ApprovalReasons = append(j.ApprovalReasons, "it cannot destroy what an uncertain step may have made outside the state: "+problem.Some(lost, 10))
	}
	// Only a Plan can meet a write in progress.
	overlapped := c.Run.Operation == result.Plan && r.Open.Wrote()
	explained := r.Uncertain != nil || overlapped
	known := problem.Some(r.Objects, 10)
	var v result.Verdict
	switch moved := c.relocation(f.Location); {
	case len(stored.Objects) > 0 && stored.Precedes(r.State) && !overlapped:
		v = c.accept(j, "it goes on from a state that is older than the recorded one", "Put the newer state back. To go on from this one instead,",
			result.Blocked.For(result.StateOlder, "Its state has gone back to serial %d, but the ledger recorded %d.", stored.Serial, r.State.Serial))
	case len(stored.Objects) > 0 && stored.Lineage == r.State.Lineage:
	case len(r.Objects) > 0 && moved.Stops():
		v = c.acceptRelocation(j, f, moved)
	case len(stored.Objects) > 0:
	case len(r.Objects) == 0:
		return c.duplicates(f.Plan)
	// OpenTofu's own emptying of a state keeps its lineage, and raises its serial.
	case explained && c.allDestructive() && r.State.Precedes(stored.Mark):
	case r.Identity.StateKey != c.Declaration.StateKey && r.Location != f.Location:
		j.ApprovalReasons = append(j.ApprovalReasons, "it starts from an empty state, and loses track of "+known)
	default:
		v = c.accept(j, "it starts from an empty state, and loses track of "+known, "Restore the state. To accept its loss instead,",
			result.Blocked.For(result.StateEmpty, "Its state is empty, but the ledger recorded %s in it.", known))
	}
	if len(stored.Objects) > 0 && !v.Stops() {
		c.judgeObjects(f, j, explained && !stored.Precedes(r.State) || overlapped)
	}
	return v
}

// accept keeps a Target Blocked by a loss until a run names it. That run then needs an approval.
func (c Case) accept(j *Judgement, loss, advice string, blocked result.Verdict) result.Verdict {
	if !c.Item.Named {
		return blocked.ThenRun(c.Run.Operation.Named(c.ID()), "%s run this and approve it:", advice)
	}
	j.ApprovalReasons, j.Unaccepted = append(j.ApprovalReasons, loss), true
	return result.Verdict{}
}

// acceptRelocation needs an approval even for a state with every recorded object, as after a push into an empty backend:
// without the lineage, nothing shows that it is the latest version.
func (c Case) acceptRelocation(j *Judgement, f Findings, moved result.Verdict) result.Verdict {
	r := c.Record()
	lost := absent(r.Objects, f.Stored.Objects)
	// An address may now have another object. The IDs show that, but not which address it is.
	if len(absent(r.IDs, f.Stored.IDs)) > len(lost) {
		lost = r.Objects
	}
	if len(lost) > 0 {
		return c.accept(j, fmt.Sprintf("it loses track of %s, in the state at %s", problem.Some(lost, 10), c.recordedLocation()), moved.Next+" To go on with the state that it names now,", moved)
	}
	moved.Reason += " That one has all of those objects, but another lineage, as after a state push."
	return c.accept(j, fmt.Sprintf("it leaves the state at %s for the one at %s, which has all of its objects but another lineage", c.recordedLocation(), f.Location),
		"If you did not copy the state there, undo that change. If you did,", moved)
}

func absent[T comparable](wanted, from []T) []T {
	present := make(map[T]bool, len(from))
	for _, item := range from {
		present[item] = true
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(item T) bool { return present[item] })
}

// adoption has no words that vary, since it is part of what is approved and the state is recorded meanwhile.
const adoption = "its state holds objects that Pinion has not managed before, and the first plan is not empty"

// relocation stops a Target that names another state than the recorded one under the same key. A new key is a change
// of identity instead.
func (c Case) relocation(now target.Location) result.Verdict {
	r := c.Record()
	known := problem.Some(r.Objects, 10)
	switch schema, shortened := r.ShortenedSchema(c.Declaration); {
	case shortened:
		return result.Blocked.For(result.StateElsewhere, "Its state, with %s, is stored in the schema %s. Its state_key now names the schema %s.", known, schema, c.Declaration.StateKey).
			Then("Give the schema that name with ALTER SCHEMA, and run again.")
	case r.Location != target.Location{} && r.Location != now && r.Identity.StateKey == c.Declaration.StateKey:
		return result.Blocked.For(result.StateElsewhere, "Its state, with %s, is stored at %s. The configuration now points to another state, at %s.", known, r.Location, now).Then("Undo that change, or move the state to the new location.")
	}
	return result.Verdict{}
}

func (c Case) recordedLocation() string {
	if schema, shortened := c.Record().ShortenedSchema(c.Declaration); shortened {
		return target.PGBackend + " " + schema
	}
	return c.Record().Location.String()
}

// judgeObjects lets no first plan change what someone else has made without an approval.
func (c Case) judgeObjects(f Findings, j *Judgement, explained bool) {
	r, stored := c.Record(), f.Stored
	j.Unrecorded = stored.Mark != r.State && !explained
	j.ClosesGrants = j.Unrecorded && stored.Mark != r.Distrusted
	// A first look at a state is no news, unless it costs the commit its grants.
	if j.ClosesGrants && (len(r.Objects) > 0 || len(c.Target().Grants) > 0) {
		j.Warnings = append(j.Warnings, "The state is not the one that the ledger recorded: it was changed by hand, or the ledger is new or restored. "+
			"Apply records it, and closes this commit's grants, since they may have been used.")
	}
	unseen := stored.Lineage != r.State.Lineage || slices.ContainsFunc(stored.Objects, func(address change.Address) bool {
		_, known := slices.BinarySearch(r.Objects, address)
		return !known
	})
	if j.Unadopted = (r.Unadopted || j.Unrecorded && unseen) && !f.Plan.Empty(); j.Unadopted {
		j.ApprovalReasons = append(j.ApprovalReasons, adoption)
	}
}

// judgeRescue blocks a Target until the state that its backend refused is pushed. Going on without it takes an
// approval, and is offered only where that file is lost or of no use.
func (c Case) judgeRescue(rescue record.Rescue, f Findings, j *Judgement) result.Verdict {
	stored := f.Stored
	// A backend that had no state gives the pushed one a lineage of its own.
	first := len(c.Record().Objects) == 0 && len(stored.Objects) > 0 && stored.Lineage != rescue.State.Lineage
	if rescue.Supersedes(rescue.Refused) && stored.Mark != rescue.Refused && (first || stored.Mark == rescue.State || rescue.State.Precedes(stored.Mark)) {
		// Pushing raises the serial by one at most. Anything beyond that was done by hand.
		c.judgeObjects(f, j, first || stored.Serial <= rescue.State.Serial+1)
		return result.Verdict{}
	}
	v := Unsaved(c.ID(), c.Target(), rescue, stored.Mark).As(result.Blocked)
	const loss = "it gives up the state that the backend refused, and loses track of the changes in it"
	switch {
	case !rescue.Supersedes(stored.Mark):
		return c.accept(j, loss, "Keep the stored state, or restore it if it is damaged, and import what the last write made. Then", v)
	case f.RescueLost:
		v.Reason += " This worker cannot read that file."
		return c.accept(j, loss, v.Next+"\nIf it is lost for good,", v)
	}
	return v
}

// unaccounted lists the objects that a write which nobody saw was making, and that the state does not have.
func (c Case) unaccounted(stored state.State) []change.Address {
	u := c.Record().Uncertain
	if u == nil || u.Step != result.ApplyPlan {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.InFlight), func(address change.Address) bool {
		return slices.Contains(stored.Objects, address) || slices.Contains(u.Destructive, address)
	})
}

// allDestructive reports whether the write that nobody saw could have emptied the state.
func (c Case) allDestructive() bool {
	r := c.Record()
	if r.Uncertain == nil {
		return true
	}
	return !slices.ContainsFunc(r.Objects, func(address change.Address) bool { return !slices.Contains(r.Uncertain.Destructive, address) })
}

// duplicates stops a new Target from creating what a departed one still holds, which is what a rename looks like.
func (c Case) duplicates(plan change.Plan) result.Verdict {
	if c.Record().Wrote != "" {
		return result.Verdict{}
	}
	again := func(departed record.Record) string {
		held := departed.Held()
		return problem.Some(plan.Addresses(func(ch change.Change) bool { return ch.Has(change.Create) && slices.Contains(held, ch.Address) }), 10)
	}
	for _, name := range c.Run.Departed {
		departed := c.Records[name]
		if objects := again(departed); objects != "" {
			return result.Blocked.For(result.WouldDuplicate, "It would create %s, which the removed Target %s still has in its state.", objects, name).
				Then("If these are new objects, retire %s first. If this is a rename, declare\n  state_key: %s", name, cmp.Or(departed.ShownKey, departed.Identity.StateKey))
		}
	}
	for _, departed := range c.DepartedElsewhere {
		// One whose state a declared Target names has been renamed, and its own environment has yet to apply that.
		objects, old := again(departed.Record), departed.ID
		if objects == "" || departed.Record.OnlySeen() || c.Catalog.Owned(departed.Record.Location) {
			continue
		}
		same := fmt.Sprintf("If this is a rename, name it %s again and apply it in %s, which moves the record. Then rename it.", old.Name, c.Run.Environment)
		if c.Catalog.HasMatrix {
			same = fmt.Sprintf("If they are the same objects, put the Target back in %s: a row cannot change its environment.", old.Environment)
		}
		return result.Blocked.For(result.WouldDuplicate, "It would create %s, which the removed Target %s in %s still has in its state.", objects, old.Name, old.Environment).
			Then("If these are new objects, declare %s in %s again and retire it first. %s", old.Name, old.Environment, same)
	}
	return result.Verdict{}
}
