package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/target"
)

// Resources lists the first few chosen resources whose ID is above after, by ID. It goes beyond the limit only for those
// that share the last one's ID, which no later call could reach.
func (l *Ledger) Resources(ctx context.Context, f inventory.Filter, after inventory.ID, limit int) ([]inventory.Resource, error) {
	if len(f.Targets) == 0 {
		found, err := l.listed(ctx, after, math.MaxInt64, limit, filterKey(f))
		if err != nil || len(found) < max(limit, 1) {
			return found, err
		}
		last := found[len(found)-1].ID
		sharing, err := l.listed(ctx, last-1, last, math.MaxInt, filterKey(f))
		return append(slices.DeleteFunc(found, func(res inventory.Resource) bool { return res.ID == last }), sharing...), err
	}
	var keys []searchKey
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.Targets))) {
		keys = append(keys, targetKey(name))
	}
	found, err := l.listed(ctx, after, math.MaxInt64, math.MaxInt, keys...)
	found = slices.DeleteFunc(found, func(res inventory.Resource) bool { return !f.Matches(res) })
	slices.SortStableFunc(found, func(a, b inventory.Resource) int { return cmp.Compare(a.ID, b.ID) })
	return inventory.Page(found, limit), err
}

// Resource finds one by its ID, or fails with inventory.ErrNoSuchResource. Of two that share the ID, it prefers one that is not terminated.
func (l *Ledger) Resource(ctx context.Context, id inventory.ID) (inventory.Resource, error) {
	found, err := l.listed(ctx, id-1, id, math.MaxInt, filterKey(inventory.Filter{}))
	if err != nil || len(found) == 0 {
		return inventory.Resource{}, cmp.Or(err, inventory.ErrNoSuchResource)
	}
	live := slices.IndexFunc(found, func(res inventory.Resource) bool { return res.State != inventory.Terminated })
	return found[max(live, 0)], nil
}

// listed reads one range of IDs under each key, up to limit resources of each.
func (l *Ledger) listed(ctx context.Context, after, last inventory.ID, limit int, keys ...searchKey) ([]inventory.Resource, error) {
	found := []inventory.Resource{}
	err := l.View(ctx, target.Scope{}, func(t *Tx) (err error) {
		var owner target.ID
		var body []byte
		var hasLapsed bool
		lapsed := map[target.ID][]int{}
		for i := 0; i < len(keys) && err == nil; i++ {
			err = scan(ctx, t.tx, `SELECT r.project, r.environment, r.target, r.body, EXISTS (
					SELECT 1 FROM leases WHERE project = r.project AND environment = r.environment AND target = r.target AND ends_at <= $5)
				FROM (SELECT id, line FROM listings WHERE filter_key = $1 AND id > $2 AND id <= $3 ORDER BY id, line LIMIT $4) AS page
				JOIN resources AS r ON r.line = page.line ORDER BY page.id, page.line`,
				list(keys[i], after, last, limit, t.Now.UnixMicro()), list(&owner.Project, &owner.Environment, &owner.Name, &body, &hasLapsed), func() error {
					if hasLapsed {
						lapsed[owner] = append(lapsed[owner], len(found))
					}
					found = append(found, inventory.Resource{})
					return json.Unmarshal(body, &found[len(found)-1])
				})
		}
		if err != nil {
			return failure(err)
		}
		// A lease lapses without any write, so only the record can say what that has made of its resources.
		for owner, places := range lapsed {
			t.scope = owner.Scope
			r, err := t.Record(owner.Name)
			if err != nil {
				return err
			}
			for _, i := range places {
				if res := r.Resource(found[i].Name); res != nil {
					found[i] = res.Resource
				}
			}
		}
		return nil
	})
	return found, err
}

// CountResources counts the whole inventory. A lease that lapses changes no count: its resource was not terminated, and is not now.
func (l *Ledger) CountResources(ctx context.Context) (inventory.Counts, error) {
	var class inventory.Class
	var n int
	counts := inventory.Counts{}
	return counts, failure(scan(ctx, l.reader, `SELECT type, external_state, resources FROM resource_counts WHERE resources <> 0`, nil,
		list(&class.Type, &class.ExternalState, &n), func() error { counts[class] += n; return nil }))
}

// Delegating lists the Targets whose record has a delegated resource.
func (l *Ledger) Delegating(ctx context.Context) ([]target.ID, error) {
	return l.identify(ctx, `SELECT DISTINCT project, environment, target FROM resources WHERE line IN (SELECT line FROM listings WHERE filter_key = $1)`,
		filterKey(inventory.Filter{Type: inventory.Delegated}))
}
