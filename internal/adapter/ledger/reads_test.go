package ledger_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/parse/state"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
)

func TestAReaderMissesOutputsThatWereRecordedAfterItsAttemptOpened(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, l *ledger.Ledger) {
		blog, dev, prod := someScopes[0], someScopes[1], someScopes[2]
		at := func(bucket string) target.Location {
			return target.Location{Backend: "s3", Container: bucket, Path: "net"}
		}
		output := func(id target.ID, bucket, value string, second int64) {
			must(t, l.Update(t.Context(), id.Scope, func(tx *ledger.Tx) error {
				r, err := tx.Record(id.Name)
				s := state.State{Outputs: map[string]state.Output{"id": {Value: []byte(value)}}}
				r.Location = at(bucket)
				r.Take(record.NewSnapshot(s, s), time.Unix(second, 0))
				return errors.Join(err, tx.Put(id.Name, r))
			}))
		}
		wantMissed := func(when string, want ...target.ID) {
			must(t, l.View(t.Context(), prod, func(tx *ledger.Tx) error {
				names, err := tx.Unfollowing()
				records, unread := tx.Only(names)
				if len(records) != 1 || fmt.Sprint(records["app"].Missed) != fmt.Sprint(want) {
					t.Errorf("%s: got %+v, want %v", when, records, want)
				}
				return errors.Join(err, unread)
			}))
		}
		must(t, l.Update(t.Context(), prod, func(tx *ledger.Tx) error {
			read := &record.Unfollowed{Places: []record.Place{record.PlaceOf(at("one"))}, Since: time.Unix(10, 0)}
			return tx.Put("app", record.Record{Applied: &record.Applied{Unfollowed: read}})
		}))
		output(dev.ID("net"), "one", "1", 9)
		wantMissed("before the read")
		output(dev.ID("net"), "one", "1", 11)
		wantMissed("the same outputs again")
		output(prod.ID("net"), "two", "2", 11)
		output(blog.ID("net"), "one", "2", 11)
		output(prod.ID("app"), "one", "2", 11)
		wantMissed("another bucket, another project and its own state")
		output(dev.ID("net"), "one", "2", 11)
		wantMissed("other outputs", dev.ID("net"))
	})
}

func TestNoPageEndsBetweenResourcesWithOneID(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, l *ledger.Ledger) {
		scope := someScopes[0]
		for name, id := range map[target.Name]inventory.ID{"a": 1, "b": 2, "c": 2, "d": 2, "e": 3} {
			must(t, l.Update(t.Context(), scope, func(tx *ledger.Tx) error {
				return tx.Put(name, record.Record{Resources: []record.Resource{{Resource: inventory.Resource{ID: id, Scope: scope, Target: name}}}})
			}))
		}
		for _, f := range []inventory.Filter{{}, {Targets: []target.Name{"a", "b", "c", "d", "e"}}} {
			for limit, want := range map[int]int{1: 1, 2: 4, 3: 4, 4: 4, 5: 5, 6: 5} {
				if page, err := l.Resources(t.Context(), f, -1, limit); err != nil || len(page) != want {
					t.Errorf("%+v with a limit of %d has %d resources, want %d: %v", f, limit, len(page), want, err)
				}
			}
		}
	})
}
