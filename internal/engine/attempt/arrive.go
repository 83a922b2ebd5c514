package attempt

import (
	"context"
	"errors"
	"fmt"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// arrive brings a Target's record, grants and history from the environment where it was before. One transaction empties
// the old record and fills the new one, so that only one of them ever has the state.
func (a *Attempts) arrive(ctx context.Context, at job.Attempt, c *gate.Case) (result.Verdict, error) {
	if c.Catalog.HasMatrix || !c.Record().Vacant() {
		return result.Verdict{}, nil
	}
	name := c.Item.Name
	var seen *ledger.Other
	err := a.Ledger.View(ctx, c.Run.Scope, func(tx *ledger.Tx) (err error) {
		if seen, err = tx.Former(c.Catalog.Registry, name, c.Record()); seen == nil && err == nil {
			err = refuseOwned(tx, *c)
		}
		return err
	})
	if seen == nil || err != nil {
		return result.Refused(err)
	}
	if busy, err := a.Going(ctx, target.Scope{Project: c.Run.Project, Environment: seen.Environment}.ID(name), seen.Record); busy || err != nil {
		return gate.Busy(name, seen.Open), err
	}
	return a.whileOpen(ctx, at, func(tx *ledger.Tx, r *record.Record) error {
		from := tx.In(seen.Environment)
		if err := from.Lock(); err != nil {
			return err
		}
		former, err := tx.Former(c.Catalog.Registry, name, *r)
		if err != nil {
			return err
		} else if former == nil || former.Environment != seen.Environment || former.Attempts != seen.Attempts || former.Open.Running() != nil {
			return fmt.Errorf("the record of %s in %s has just changed", name, seen.Environment)
		}
		grants, err := from.Grants(name)
		if err := errors.Join(err, abandon(from, name, &former.Record)); err != nil {
			return err
		}
		arrived := former.Arrived(seen.Environment, c.Run.Environment)
		r.TakeOver(&arrived)
		c.Records[name] = *r
		return errors.Join(tx.Enter(name, grants), from.CopyChanges(c.Run.Environment), from.MoveHistory(name, c.Run.Environment), from.Put(name, arrived))
	})
}

// refuseOwned stops a Target that has changed its name and its environment at once.
func refuseOwned(tx *ledger.Tx, c gate.Case) error {
	t := c.Target()
	if old, reached, err := tx.Forerunner(c.Catalog.Registry, t); err != nil {
		return err
	} else if old != nil {
		return result.Blocked.For(result.LeftRegistry, "It changes what %s managed in %s (%s), and that Target is no longer declared.", old.Name, old.Environment, reached).
			Then("Name it %s and apply it in %s, which moves the record. Then rename it.", old.Name, c.Run.Environment).Err()
	}
	if !t.Mode.RunsOpenTofu() || t.State.Derived {
		return nil
	}
	owner, err := tx.Owner(t.StateKey, t.KnownLocation())
	if owner == nil || owner.Identity.Provider != t.Provider {
		return err
	}
	return result.Blocked.For(result.StateKeyTaken, "Its state belongs to %s in %s.", owner.Name, owner.Environment).
		Then("Rename a Target and change its environment in two steps, with an Apply after each. If it is another Target, give it a key of its own.").Err()
}
