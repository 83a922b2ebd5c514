package attempt

import (
	"context"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// KeepDepartures finds the Targets that have left other environments, once for a run, so that none of its new Targets has
// to search for them.
func (a *Attempts) KeepDepartures(ctx context.Context, run job.Run, s selection.Situation, items []job.Item) error {
	if !slices.ContainsFunc(items, func(item job.Item) bool { return s.Records[item.Name].Wrote == "" }) {
		return nil
	}
	var departed []target.ID
	err := a.Ledger.View(ctx, run.Scope, func(tx *ledger.Tx) (err error) { departed, err = tx.Holding(s.LeftElsewhere); return err })
	if err != nil || len(departed) == 0 {
		return err
	}
	return a.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) error { return ledger.Departures.Put(tx, run.Key(), "", departed) })
}

func recallDepartures(tx *ledger.Tx, c *gate.Case) error {
	if c.Record().Wrote != "" {
		return nil
	}
	ids, _, err := ledger.Departures.Get(tx, c.Run.Key(), "")
	for i := 0; i < len(ids) && err == nil; i++ {
		departed := gate.Departed{ID: ids[i]}
		departed.Record, err = tx.In(ids[i].Environment).Record(ids[i].Name)
		c.DepartedElsewhere = append(c.DepartedElsewhere, departed)
	}
	return err
}
