// Package outline is what the job summary, the pull request's comment and the page all say of a run's Targets.
package outline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/result"
)

// Verbs are the columns of a table of Targets.
var Verbs = [...]change.Verb{change.Import, change.Create, change.Update, change.Move, change.Replace, change.Destroy}

// Tally counts the changes of some Targets.
type Tally struct {
	Counts [len(Verbs)]Count
	// Destructive counts the changes that need a grant. Those that only forget an object have no verb.
	Destructive int
}

// Count is how many changes have one verb.
type Count struct {
	Verb change.Verb
	N    int
	// Partial means that there may be more, since a plan was not made or is not all there.
	Partial bool
}

func (c Count) String() string {
	if c.Partial {
		return strings.TrimPrefix(strconv.Itoa(c.N)+" + ?", "0 + ")
	}
	return strconv.Itoa(c.N)
}

// TallyOf counts them.
func TallyOf(targets ...result.Target) (tally Tally) {
	partial := slices.ContainsFunc(targets, func(t result.Target) bool { return t.ChangesOmitted > 0 || !planned(t) })
	for i, verb := range Verbs {
		tally.Counts[i] = Count{Verb: verb, Partial: partial}
	}
	for _, t := range targets {
		for _, c := range t.Changes {
			for i, verb := range Verbs {
				if c.Has(verb) {
					tally.Counts[i].N++
				}
			}
			if c.Destructive() {
				tally.Destructive++
			}
		}
	}
	return tally
}

// planned is false where a list without changes may only mean that no plan was made.
func planned(t result.Target) bool { return !t.Deferred && (t.Outcome.Good() || len(t.Changes) > 0) }

// Outcome words a Target's.
func Outcome(t result.Target) string {
	if t.Deferred {
		return string(t.Outcome) + ", not planned"
	}
	return string(t.Outcome)
}

// NeedsPerson reports whether a Target has ended badly, or waits for someone. One that is Superseded is another run's now.
func NeedsPerson(t result.Target) bool {
	return t.Awaiting != nil && !t.Outcome.Final() || t.Stops() && t.Outcome != result.Superseded && (t.Outcome.Final() || t.Next != "")
}

// ByUrgency puts first the Targets that should be the last to be left out, and otherwise keeps their order.
func ByUrgency(targets []result.Target) []result.Target {
	order, ranks := make([]int, len(targets)), make([]int, len(targets))
	for i, t := range targets {
		order[i] = i
		for _, is := range []bool{
			t.Awaiting != nil && !t.Outcome.Final(), slices.ContainsFunc(t.Changes, change.Change.Destructive),
			NeedsPerson(t) && t.BlockedBy == "", !t.Outcome.Good(), len(t.Changes) > 0,
		} {
			if ranks[i] *= 2; is {
				ranks[i]++
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ranks[b], ranks[a]) })
	sorted := make([]result.Target, len(targets))
	for i, from := range order {
		sorted[i] = targets[from]
	}
	return sorted
}

// Steps are those worth listing. Every root has its hosts recorded, though few have any: that matters only to a playbook.
func Steps(t result.Target) []result.Step {
	return slices.DeleteFunc(slices.Clone(t.Steps), func(s result.Step) bool {
		return s.Name == result.RecordFacts && s.Outcome.Good() && t.StateKey != "" && len(t.Playbooks) == 0
	})
}
