package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pinion/internal/inventory"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/selection"
)

// Resources lists the chosen part of the inventory, by ID.
func (r Reader) Resources(ctx context.Context, f inventory.Filter) ([]inventory.Resource, error) {
	scopes, err := r.Ledger.Scopes(ctx)
	all := []inventory.Resource{}
	for _, scope := range scopes {
		if err != nil || !(inventory.Filter{Scope: f.Scope}).Matches(inventory.Resource{Scope: scope}) {
			continue
		}
		err = r.Ledger.View(ctx, scope, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			for _, known := range records {
				for _, res := range known.Resources {
					if f.Matches(res.Resource) {
						all = append(all, res.Resource)
					}
				}
			}
			return err
		})
	}
	slices.SortFunc(all, func(a, b inventory.Resource) int { return cmp.Compare(a.ID, b.ID) })
	return all, err
}

// Inventory is the ledger's resources, for the HTTP API.
type Inventory struct {
	Reader
	// Wake has a waiting workflow look again. One that has ended is no error.
	Wake func(ctx context.Context, workflowID string) error
}

// Callback records another system's word on a delegated resource, and wakes the workflow that waits for it.
func (i Inventory) Callback(ctx context.Context, id inventory.ID, c inventory.Callback) (inventory.Resource, error) {
	all, err := i.Resources(ctx, inventory.Filter{})
	at := slices.IndexFunc(all, func(r inventory.Resource) bool { return r.ID == id })
	if err != nil || at < 0 {
		return inventory.Resource{}, cmp.Or(err, inventory.ErrNoSuchResource)
	}
	var res *record.Resource
	err = i.Ledger.Update(ctx, all[at].Scope, func(tx *ledger.Tx) error {
		r, err := tx.Unsettled(all[at].Target)
		switch res = r.Resource(all[at].Name); {
		case err != nil || res == nil:
			return cmp.Or(err, inventory.ErrNoSuchResource)
		case res.Type != inventory.Delegated:
			return fmt.Errorf("%w: %s is %s", inventory.ErrNotDelegated, res.Name, res.Type)
		}
		r.Call(res, c, tx.Now)
		return tx.Put(all[at].Target, r)
	})
	if err != nil {
		return inventory.Resource{}, err
	}
	if res.Request != nil && res.Request.Waiter != "" {
		_ = i.Wake(ctx, res.Request.Waiter) // The word is recorded, and the workflow also looks by itself.
	}
	return res.Resource, nil
}

// forgetDeparted takes out of the inventory the Targets that have left main and own nothing.
func forgetDeparted(tx *ledger.Tx, s selection.Situation) error {
	for name, r := range s.Records {
		if s.Head != nil && !s.Head.Declares(name) && len(r.Resources) > 0 && r.Open == nil && !r.Holds() {
			r.Resources, r.Applied, r.Facts = nil, nil, nil
			if err := tx.Put(name, r); err != nil {
				return err
			}
		}
	}
	return nil
}
