package selection

import (
	"cmp"
	"maps"
	"slices"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// departures finds the Targets that left the registry while holding objects, and the pinned Targets that take
// over a departed one's state. Leaving is judged against main's head, and against what a planned branch removes.
func (s Situation) departures() (departed []target.Name, renames map[target.Name]target.Name) {
	head := cmp.Or(s.Head, s.Pinned)
	renames = map[target.Name]target.Name{}
	for _, name := range slices.Sorted(maps.Keys(s.Records)) {
		gone := !head.Places(name)
		if s.Branch {
			gone = !s.Pinned.Places(name) && (gone || s.Base.Declares(name))
		}
		if !gone {
			continue
		}
		if heir := s.heir(s.Pinned, name); heir != "" {
			renames[heir] = name
		} else if s.Records[name].Holds() && !s.Records[name].OnlySeen() && s.heir(head, name) == "" {
			departed = append(departed, name)
		}
	}
	return departed, renames
}

func (s Situation) heir(c *Catalog, departed target.Name) target.Name {
	for _, t := range c.Targets {
		if s.Records[departed].HasState(t.StateKey, t.KnownLocation()) && t.Name != departed && !s.Records[t.Name].Holds() {
			return t.Name
		}
	}
	return ""
}

// leftGuarded finds what the Targets that have left were guarding, and which did.
func (s Situation) leftGuarded() map[string]target.Name {
	guarded := map[string]target.Name{}
	for _, name := range slices.Sorted(maps.Keys(s.Records)) {
		for _, reached := range s.Records[name].Reaches {
			if guard := s.Records[name].Guard; guard != nil && guard.Declared() && !s.Pinned.Declares(name) {
				guarded[reached] = name
			}
		}
	}
	return guarded
}

// replaced keeps a Target that has no state from shedding its guard by a new name.
func (s Situation) replaced(t *registry.Target, guarded map[string]target.Name) target.Name {
	for _, reached := range t.Reaches() {
		if name := guarded[reached]; name != "" && s.Records[t.Name].LastSuccess() == "" {
			return name
		}
	}
	return ""
}

func (s Situation) abandonment(name target.Name) result.Target {
	r := s.Records[name]
	v := Departed(name, r)
	if s.Operation == result.Drift {
		v = v.As(result.Different)
	}
	return result.Target{
		Target: name, Verdict: v, Revision: s.Pinned.Revision, StateKey: r.Identity.StateKey, SelectedBecause: "it is no longer declared", Uncertain: r.Uncertain != nil,
	}.Filled()
}

// Departed is the verdict on a Target that has left the registry while it holds objects.
func Departed(name target.Name, r record.Record) result.Verdict {
	return result.Blocked.For(result.LeftRegistry, "%s is no longer declared, but its state holds %s.", name, cmp.Or(problem.Some(r.Held(), 20), "objects")).
		Then("To destroy them, declare the Target again with retire: true and a permission file. If it was renamed, give the new Target the same backend and workspace, and\n  state_key: %s",
			cmp.Or(r.ShownKey, r.Identity.StateKey))
}

// LeftElsewhere reports whether a Target with a record in another environment is no longer declared. As in this
// environment, that is judged against main's head, and against what a planned branch removes.
func (s Situation) LeftElsewhere(id target.ID) bool {
	removed := s.Branch && s.Base != nil && s.Base.Keeps(id)
	return !s.Pinned.Keeps(id) && (removed || !cmp.Or(s.Head, s.Pinned).Keeps(id))
}
