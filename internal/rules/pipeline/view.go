// Package pipeline decides how far a commit may go: what has soaked, what is frozen, and what a promotion does next.
package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/promotion"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// View is one commit in some environments.
type View struct {
	Revision tree.Revision
	// Rules are those of main's head.
	Rules    promotion.Rules
	Catalogs map[target.Environment]*selection.Catalog

	// Now, Kept and Records come from one transaction of the ledger.
	Now     time.Time
	Kept    map[target.Environment]record.Environment
	Records map[target.Environment]record.Records
}

// Outstanding names a Target that keeps an environment from being as the commit declares it, with the reason, or is "".
func (v View) Outstanding(env target.Environment) string {
	catalog, records := v.Catalogs[env], v.Records[env]
	if catalog == nil {
		return "its declarations have errors at this commit"
	}
	for _, name := range catalog.Names() {
		if open := records[name].Open; open.Changed() {
			return fmt.Sprintf("%s: attempt %d has not ended", name, open.Number)
		} else if why := catalog.HoldsUp(name, records, nil); why != "" {
			return fmt.Sprintf("%s: %s", name, why)
		}
	}
	switch name, to := v.leaving(env); {
	case to != "":
		return fmt.Sprintf("%s: it moves to %s, and has not been applied there", name, to)
	case name != "":
		return fmt.Sprintf("%s: it is no longer declared", name)
	}
	return ""
}

// leaving finds a Target that holds objects in an environment which no longer declares it, and where it goes, if anywhere.
// One that goes to a later environment does not count, since that one's Apply waits for this one.
func (v View) leaving(env target.Environment) (target.Name, target.Environment) {
	catalog := v.Catalogs[env]
	for _, name := range slices.Sorted(maps.Keys(v.Records[env])) {
		if r := v.Records[env][name]; catalog != nil && !catalog.Declares(name) && r.Holds() && !r.OnlySeen() {
			if to := catalog.Elsewhere(name); !slices.Contains(v.Rules.Earlier(to), env) {
				return name, to
			}
		}
	}
	return "", ""
}

// Lacks is Outstanding, and also names a Target that is behind in a cycle of reads. That holds up no later environment,
// but an Apply of this one would select it.
func (v View) Lacks(env target.Environment) string {
	if why := v.Outstanding(env); why != "" {
		return why
	}
	for _, name := range v.Catalogs[env].Names() {
		if why := v.Catalogs[env].Outstanding(name, v.Records[env], nil); why != "" {
			return fmt.Sprintf("%s: %s", name, why)
		}
	}
	return ""
}

// Soak is how far the commit has soaked in the environment of one Order.
type Soak struct {
	promotion.Order
	// Outstanding is set while that environment does not have the commit. Nothing else then is.
	Outstanding string
	// Until is the end of the soak.
	Until time.Time
	// Checks means that there are checks to repeat. Oldest and Newest are when they last were, over all Targets.
	Checks         bool
	Oldest, Newest time.Time
	// Failure names a check that failed when it was last repeated, which was at Failed.
	Failure string
	Failed  time.Time
	// Unchecked says why some could not be repeated.
	Unchecked string
}

// Soak counts from the last change of any Target in the earlier environment.
func (v View) Soak(o promotion.Order) Soak {
	s := Soak{Order: o, Outstanding: v.Outstanding(o.After)}
	if s.Outstanding != "" {
		return s
	}
	for _, t := range v.Catalogs[o.After].Targets {
		r := v.Records[o.After][t.Name]
		if s.Until = later(s.Until, r.SoaksSince().Add(o.Soak)); !Repeats(t.Declaration) {
			continue
		}
		if !s.Checks || r.Soak.Checked.Before(s.Oldest) {
			s.Oldest = r.Soak.Checked
		}
		if s.Checks, s.Newest = true, later(s.Newest, r.Soak.Checked); r.Soak.Failure != "" && r.Soak.Checked.After(s.Failed) {
			s.Failure, s.Failed = fmt.Sprintf("%s: %s", t.Name, r.Soak.Failure), r.Soak.Checked
		}
		if r.Soak.Unchecked != "" {
			s.Unchecked = fmt.Sprintf("%s: %s", t.Name, r.Soak.Unchecked)
		}
	}
	return s
}

// Repeats reports whether a Target has checks to repeat during a soak.
func Repeats(d target.Declaration) bool { return d.Checks+d.Services > 0 && !d.Retire }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Done requires the checks to have passed at the soak's end, or later.
func (s Soak) Done(now time.Time) bool {
	return s.Outstanding == "" && s.Failure == "" && !now.Before(s.Until) && (!s.Checks || s.Soak == 0 || !s.Oldest.Before(s.Until))
}

// HasTurn reports whether the ledger has already found the commit soaked for an environment, with no check failing since.
// It needs no Records.
func (v View) HasTurn(env target.Environment) bool {
	turn := v.Kept[env].Turn
	return turn.Revision == v.Revision && turn.Chain == digest.Of(v.Rules.Chain(env)) &&
		!slices.ContainsFunc(v.Rules.Earlier(env), func(e target.Environment) bool { return !v.Kept[e].CheckFailed.Before(turn.At) })
}

// Unsoaked is the first soak that an environment still waits for, or nil.
func (v View) Unsoaked(env target.Environment) *Soak {
	if v.HasTurn(env) {
		return nil
	}
	for _, o := range v.Rules.Chain(env) {
		if s := v.Soak(o); !s.Done(v.Now) {
			return &s
		}
	}
	return nil
}

// Keep is what the ledger should remember of an environment from now on.
func (v View) Keep(env target.Environment) record.Environment {
	kept := v.Kept[env]
	if !v.Rules.Loosen(env, kept.Chain) {
		kept.Chain = v.Rules.Chain(env)
	}
	if v.Rules[env].After != "" && !v.HasTurn(env) && v.Unsoaked(env) == nil {
		kept.Turn = record.Turn{Revision: v.Revision, Chain: digest.Of(v.Rules.Chain(env)), At: v.Now}
	}
	return kept
}

// Frozen words a freeze that holds now, as in "prod is frozen until…", or is "".
func (v View) Frozen(env target.Environment) (words string, until time.Time) {
	until, frozen := v.Rules[env].Freeze.Holds(v.Now)
	switch {
	case !frozen:
		return "", until
	case until.IsZero():
		return fmt.Sprintf("%s is frozen, by windows that leave no gap", env), until
	}
	return fmt.Sprintf("%s is frozen until %s", env, promotion.Moment(until)), until
}

// Wait says what keeps changes out of an environment now, and until when if that is known. Its words change only when
// what it waits for does.
func (v View) Wait(env target.Environment) (wait result.Verdict, until time.Time) {
	s := v.Unsoaked(env)
	if s == nil {
		frozen, until := v.Frozen(env)
		if frozen != "" {
			wait = result.Pending.For(result.Frozen, "%s.", frozen)
		}
		return wait, until
	}
	switch {
	case s.Outstanding != "":
		return awaits(s.After), until
	case s.Failure != "":
		return result.Pending.For(result.CheckFailed, "It waits for the checks of %s to pass again, which begins a new soak. %s", s.After, s.Failure), until
	}
	until = s.Until.Add(time.Second - 1).Truncate(time.Second).UTC()
	wait = result.Pending.For(result.Soaking, "It waits for the soak of %s in %s, until %s.", promotion.Length(s.Soak), s.After, promotion.Moment(until))
	if s.Checks {
		wait.Reason += " The checks there must still pass then."
	}
	if s.Unchecked != "" {
		wait.Reason += " They cannot be run for " + s.Unchecked
	}
	then := v
	then.Now = later(v.Now, until)
	if frozen, end := then.Frozen(env); frozen != "" {
		wait.Reason, until = fmt.Sprintf("%s After that, %s.", wait.Reason, frozen), end
	}
	return wait, until
}

func awaits(earlier target.Environment) result.Verdict {
	return result.Pending.For(result.NotItsTurn, "It waits for %s to succeed with this commit.", earlier)
}
