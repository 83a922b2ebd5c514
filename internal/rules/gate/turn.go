package gate

import (
	"fmt"
	"slices"

	"pinion/internal/rules/promotion"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Changes reports whether the findings are such as a freeze or an order holds back.
func (c Case) Changes(f Findings) bool { return !c.Unlocks() && (c.changes(f) || f.MovesFrom != "") }

// Holds lists what the order and the freezes have against the work now. Each is a reason for an approval, and so has no
// words that vary while it holds.
func (c Case) Holds(changes bool) []string {
	return slices.DeleteFunc([]string{c.early(changes), c.frozen(changes), c.loosens(changes), c.leaves()}, func(reason string) bool { return reason == "" })
}

// Escapes lists the Holds that no waiting ends.
func (c Case) Escapes(changes bool) []string {
	return slices.DeleteFunc([]string{c.loosens(changes), c.leaves()}, func(reason string) bool { return reason == "" })
}

func (c Case) early(changes bool) string {
	if !changes || c.Run.Operation == result.Destroy || c.Pipeline.Unsoaked(c.Run.Environment) == nil {
		return ""
	}
	o := c.Pipeline.Rules[c.Run.Environment].Order
	if o.Soak == 0 {
		return fmt.Sprintf("it goes ahead of its turn, since this commit has not passed through %s", o.After)
	}
	return fmt.Sprintf("it goes ahead of its turn, since this commit has not passed its soak of %s in %s", promotion.Length(o.Soak), o.After)
}

func (c Case) frozen(changes bool) string {
	if words, _ := c.Pipeline.Frozen(c.Run.Environment); changes && words != "" {
		return "it goes through a freeze, since " + words
	}
	return ""
}

func (c Case) loosens(changes bool) string {
	env := c.Run.Environment
	if former := c.Pipeline.Kept[env].Chain; changes && c.Pipeline.Rules.Loosen(env, former) {
		return fmt.Sprintf("the order of %s is loosened, from %s to %s", env, promotion.Describe(former), promotion.Describe(c.Pipeline.Rules.Chain(env)))
	}
	return ""
}

// leaves holds even without changes, since the move itself frees the next ones.
func (c Case) leaves() string {
	if left := c.Record().Left; left != "" && !c.Unlocks() && c.binds(left) {
		return fmt.Sprintf("it leaves the environment %s, and with it that one's order and freezes", left)
	}
	return ""
}

func (c Case) binds(env target.Environment) bool {
	for other, kept := range c.Pipeline.Kept {
		if slices.ContainsFunc(kept.Chain, func(o promotion.Order) bool { return o.After == env || other == env }) {
			return true
		}
	}
	return slices.Contains(c.Pipeline.Rules.Ordered(), env) || len(c.Pipeline.Rules[env].Freeze) > 0
}

// GivesWay stops a promotion's Apply where any other would ask for an approval to go early or through a freeze. The
// promotion waits instead, and holds no slot meanwhile.
func (c Case) GivesWay(changes bool) result.Verdict {
	const next = "You need not do anything: the promotion waits, and applies it as soon as it may."
	switch words, _ := c.Pipeline.Frozen(c.Run.Environment); {
	case !c.Run.Promoted:
	case c.frozen(changes) != "":
		return result.Blocked.For(result.Frozen, "%s.", words).Then(next)
	case c.early(changes) != "":
		return result.Blocked.For(result.NotItsTurn, "The commit has not soaked in the environments before %s.", c.Run.Environment).Then(next)
	}
	return result.Verdict{}
}

// StillExcused stops a first write that has met a hold since its preview. The Target plans again, and asks.
func (c Case) StillExcused() result.Verdict {
	open := c.Record().Open
	for _, reason := range c.Holds(open.Cleared.Changes) {
		if !slices.Contains(open.Holds, reason) || open.Cleared.Approval == "" {
			return result.Pending.For(result.HoldChanged, "It now needs an approval: %s.", reason)
		}
	}
	return result.Verdict{}
}

// StillHeld ends the wait for an approval of a hold that has passed. The Target plans again without it.
func (c Case) StillHeld() result.Verdict {
	now := c.Holds(true)
	if open := c.Record().Open; open.Awaiting != nil && slices.ContainsFunc(open.Holds, func(reason string) bool { return !slices.Contains(now, reason) }) {
		return result.Pending.For(result.HoldChanged, "One of the reasons why it needed an approval no longer applies.")
	}
	return result.Verdict{}
}
