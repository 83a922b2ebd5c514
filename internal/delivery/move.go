package delivery

import (
	"context"
	"slices"

	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
)

// move is a state whose key has changed, at both of its places.
type move struct {
	from        target.StateKey
	content     []byte
	old, placed state.State
	to          *tofu.Root
}

// due reports whether the new key lacks what the old one holds.
func (m move) due() bool {
	return len(m.old.Objects) > 0 && (len(m.placed.Objects) == 0 && m.placed.Lineage != m.old.Lineage || m.placed.Precedes(m.old.Mark))
}

// clashes reports whether the new key holds something other than the old state, a later version, or a copy.
func (m move) clashes() bool {
	copied := slices.Equal(m.old.Objects, m.placed.Objects) && slices.Equal(m.old.IDs, m.placed.IDs)
	return len(m.old.Objects) > 0 && !copied && !m.old.Precedes(m.placed.Mark)
}

// lookAtMove reads both states of a Target whose key has changed, and gives them to use.
func (b *bench) lookAtMove(ctx context.Context, use func(move) error) error {
	r := b.Records[b.Item.Name]
	m := move{from: r.Identity.StateKey}
	if m.from == "" || m.from == b.Declaration.StateKey || m.from == b.target.StateKey || !r.Holds() || !b.target.Backend.Keyed {
		return nil
	}
	for _, key := range []target.StateKey{m.from, b.target.StateKey} {
		side := b.beside(b.Item.Name)
		defer side.close()
		err := side.prepare(ctx)
		if err == nil {
			m.to, err = side.initRoot(ctx, key, b.creation() && key != m.from)
		}
		if err == nil && key == m.from {
			m.content, err = m.to.PullState(ctx)
		} else if err == nil {
			m.placed, err = side.pull(ctx, m.to)
		}
		if err != nil {
			return err
		}
	}
	var err error
	if m.old, err = state.Parse(m.content, b.secrets); err != nil {
		return err
	}
	switch {
	case m.due():
		return use(m)
	case m.placed.Mark != r.State && m.clashes():
		return refuse(result.Blocked.Because("Its state lies under %s, and the new key %s already holds another.", m.from, b.target.StateKey).
			Then("If that one was left behind by an earlier move, delete it and run again. Otherwise choose another key."))
	}
	return nil
}

// keyInUse is the old key while the state still lies there, and otherwise the declared one.
func (b *bench) keyInUse(ctx context.Context) (key target.StateKey, err error) {
	key = b.target.StateKey
	err = b.lookAtMove(ctx, func(m move) error { key = m.from; return nil })
	return key, err
}

// moveState copies the state to its new key, so that an approved migration creates nothing a second time.
// Repeating it does nothing, and OpenTofu refuses to replace a newer state.
func (b *bench) moveState(ctx context.Context, a job.Attempt) error {
	return b.lookAtMove(ctx, func(m move) (err error) {
		if err := m.to.PushState(ctx, m.content); err != nil {
			return err
		}
		if m.placed, err = b.pull(ctx, m.to); err != nil {
			return err
		}
		v, err := b.whileOpen(ctx, a, func(_ *ledger.Tx, r *record.Record) error {
			if r.State == m.old.Mark {
				r.Observe(m.placed, m.old)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return refuse(v)
	})
}
