package gate

import (
	"pinion/internal/parse/state"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// MovesFrom is the key under which the Target's state lies, if that is not the one that it has now, or "".
func (c Case) MovesFrom(t *registry.Target) target.StateKey {
	r := c.Record()
	if from := r.Identity.StateKey; r.Holds() && t.Backend.Keyed && from != c.Declaration.StateKey && from != t.StateKey {
		return from
	}
	return ""
}

// Places is what lies under both keys of a Target whose key has changed.
type Places struct {
	From, To    target.StateKey
	Old, Placed state.State
	// Same means that both hold the same objects and outputs.
	Same bool
}

// Due reports whether the old key has the real state, which the new one is to get. The ledger knows the state under
// the old key, so only a later version of that very state can take its place.
func (p Places) Due() (bool, result.Verdict) {
	switch {
	case len(p.Old.Objects) == 0, p.Old.Precedes(p.Placed.Mark) && !p.Same:
		return false, result.Verdict{}
	case p.Same, p.Placed.Precedes(p.Old.Mark), len(p.Placed.Objects) == 0 && p.Placed.Lineage != p.Old.Lineage:
		return true, result.Verdict{}
	}
	return false, result.Blocked.For(result.StateKeyTaken, "Its state is stored under %s, and the new key %s already holds another state.", p.From, p.To).
		Then("Choose another key or, once you have checked that nothing uses the state under %s, delete that one and run again.", p.To)
}
