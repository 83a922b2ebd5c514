package query

import (
	"context"
	"errors"
	"math"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
)

// Resources lists the whole of the chosen part of the inventory, by ID.
func (r Reader) Resources(ctx context.Context, f inventory.Filter) ([]inventory.Resource, error) {
	return r.ResourcesAfter(ctx, f, -1, math.MaxInt)
}

// ResourcesAfter lists the first few chosen resources whose ID is above after, by ID.
func (r Reader) ResourcesAfter(ctx context.Context, f inventory.Filter, after inventory.ID, limit int) ([]inventory.Resource, error) {
	return r.Ledger.Resources(ctx, f, after, limit)
}

// Resource finds one by its ID, or fails with inventory.ErrNoSuchResource.
func (r Reader) Resource(ctx context.Context, id inventory.ID) (inventory.Resource, error) {
	return r.Ledger.Resource(ctx, id)
}

// Delegating lists the Targets that have a delegated resource, and whose record passes a test.
func (r Reader) Delegating(ctx context.Context, test func(record.Record) bool) (passed []target.ID, err error) {
	ids, err := r.Ledger.Delegating(ctx)
	names := map[target.Scope][]target.Name{}
	for _, id := range ids {
		names[id.Scope] = append(names[id.Scope], id.Name)
	}
	for scope := range names {
		err = errors.Join(err, r.Ledger.View(ctx, scope, func(tx *ledger.Tx) error {
			records, err := tx.Records(names[scope]...)
			for name, known := range records {
				if test(known) {
					passed = append(passed, scope.ID(name))
				}
			}
			return err
		}))
	}
	return passed, err
}
