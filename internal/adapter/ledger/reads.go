package ledger

import (
	"slices"

	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
)

// Unfollowing lists at least the Targets whose latest Apply read a state that it does not follow.
func (t *Tx) Unfollowing() ([]target.Name, error) { return t.withField("unfollowed") }

// findMissed fills in each record's Missed. It looks a state up once, however many read it.
func (t *Tx) findMissed(records record.Records) (err error) {
	owners := map[searchKey][]Other{}
	for name, r := range records {
		if r.Applied == nil || r.Applied.Unfollowed == nil {
			continue
		}
		for _, place := range r.Applied.Unfollowed.Places {
			key := placeKey(place)
			if _, known := owners[key]; !known {
				if owners[key], err = t.allMentioning(key); err != nil {
					return err
				}
			}
			for _, owner := range owners[key] {
				id := t.In(owner.Environment).scope.ID(owner.Name)
				if id != t.scope.ID(name) && r.Applied.Unfollowed.Misses(owner.Record) && !slices.Contains(r.Missed, id) {
					r.Missed = append(r.Missed, id)
				}
			}
		}
		records[name] = r
	}
	return nil
}

func (t *Tx) allMentioning(key searchKey) (all []Other, err error) {
	_, err = t.firstOf(mentionedInProject, list(t.scope.Project, key), func(r Other) bool { all = append(all, r); return false })
	return all, err
}
