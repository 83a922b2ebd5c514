package ledger_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/change"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/testbed"
)

func onBothDatabases(t *testing.T, test func(*testing.T, *ledger.Ledger)) {
	for driver, dsn := range map[string]string{"sqlite": filepath.Join(t.TempDir(), "ledger.db"), "pgx": testbed.Postgres(t).URL} {
		t.Run(driver, func(t *testing.T) {
			l, err := ledger.Open(t.Context(), dsn)
			must(t, err)
			defer l.Close()
			test(t, l)
		})
	}
}

// everyRecord is the oracle: it reads whole records, and no derived table.
func everyRecord(t *testing.T, l *ledger.Ledger, scopes []target.Scope) map[target.ID]record.Record {
	all := map[target.ID]record.Record{}
	for _, scope := range scopes {
		must(t, l.View(t.Context(), scope, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			for name, r := range records {
				all[scope.ID(name)] = r
			}
			return err
		}))
	}
	return all
}

// shown leaves out the order of resources that share an ID, and the time of a change that a lapsed lease has made, which
// is that of the read.
func shown(since time.Time, resources ...inventory.Resource) string {
	var ids []inventory.ID
	var lines []string
	for _, res := range resources {
		if res.Updated.After(since) {
			res.Updated = since
		}
		line, _ := json.Marshal(res)
		ids, lines = append(ids, res.ID), append(lines, string(line))
	}
	slices.Sort(lines)
	return fmt.Sprintln(ids, strings.Join(lines, "\n"))
}

// wantInventoryOfRecords compares every read of the inventory with what the records say, and returns the resources.
func wantInventoryOfRecords(t *testing.T, l *ledger.Ledger, scopes []target.Scope, filters ...inventory.Filter) (all []inventory.Resource) {
	t.Helper()
	since, counts, delegating := time.Now().UTC(), inventory.Counts{}, map[target.ID]bool{}
	for id, r := range everyRecord(t, l, scopes) {
		for _, res := range r.Resources {
			if all = append(all, res.Resource); res.State != inventory.Terminated {
				counts[inventory.Class{Type: res.Type, ExternalState: res.ExternalState}]++
			}
			if res.Type == inventory.Delegated {
				delegating[id] = true
			}
		}
	}
	slices.SortFunc(all, func(a, b inventory.Resource) int { return cmp.Compare(a.ID, b.ID) })
	if got, err := l.CountResources(t.Context()); err != nil || !maps.Equal(got, counts) {
		t.Fatalf("the counts are %v, want %v: %v", got, counts, err)
	}
	if got, err := l.Delegating(t.Context()); err != nil || len(got) != len(delegating) || slices.ContainsFunc(got, func(id target.ID) bool { return !delegating[id] }) {
		t.Fatalf("those that delegate are %v, want %v: %v", got, delegating, err)
	}
	for _, f := range append(filters, inventory.Filter{}) {
		want := slices.DeleteFunc(slices.Clone(all), func(res inventory.Resource) bool { return !f.Matches(res) })
		if got, err := l.Resources(t.Context(), f, -1, math.MaxInt); err != nil || shown(since, got...) != shown(since, want...) {
			t.Fatalf("%+v chooses\n%swant\n%s%v", f, shown(since, got...), shown(since, want...), err)
		}
		if len(want) == 0 {
			continue
		}
		after := want[len(want)/3].ID
		want = slices.DeleteFunc(want, func(res inventory.Resource) bool { return res.ID <= after })
		got, err := l.Resources(t.Context(), f, after, 3)
		if err != nil || !slices.EqualFunc(got, inventory.Page(want, 3), func(a, b inventory.Resource) bool { return a.ID == b.ID && f.Matches(a) }) {
			t.Fatalf("after %d, %+v chooses %v of %v: %v", after, f, got, want, err)
		}
	}
	for _, res := range all {
		got, err := l.Resource(t.Context(), res.ID)
		known := slices.ContainsFunc(all, func(other inventory.Resource) bool { return shown(since, other) == shown(since, got) })
		if err != nil || !known || got.ID != res.ID || got.State == inventory.Terminated && res.State != inventory.Terminated {
			t.Fatalf("for %+v it finds %+v: %v", res, got, err)
		}
	}
	if got, err := l.Resource(t.Context(), 1); !errors.Is(err, inventory.ErrNoSuchResource) {
		t.Fatalf("an unknown ID gives %+v: %v", got, err)
	}
	return all
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var (
	someScopes = []target.Scope{{Project: "blog", Environment: "prod"}, {Project: "shop", Environment: "dev"}, {Project: "shop", Environment: "prod"}}
	someNames  = []target.Name{"a", "b", "c"}
	// PostgreSQL takes neither a NUL in a text column nor this much text in an index.
	someApplications = []string{"shop", "100%_", "nul \x00" + strings.Repeat("é", 3000)}
	someKeys         = []target.StateKey{"one", "two", "three"}
)

func locationOf(key target.StateKey) target.Location {
	return target.Location{Backend: "s3", Path: string(key)}
}

// changeSomehow moves a record on as an attempt, a callback, a rename or a departure would.
func changeSomehow(random *rand.Rand, tx *ledger.Tx, id target.ID, r *record.Record) error {
	if r.Open != nil {
		if r.Open.Running() != nil {
			r.Finish(record.Done(""))
		}
		return tx.Archive(id.Name, r.Close(result.Verdict{Outcome: pick(random, result.Succeeded, result.Failed)}, nil, tx.Now))
	}
	switch random.IntN(8) {
	case 0:
		*r = record.Record{Attempts: r.Attempts}
	case 1:
		old := pick(random, someNames...)
		departed, err := tx.Record(old)
		if err != nil || old == id.Name || departed.Open != nil {
			return err
		}
		r.TakeOver(&departed)
		return tx.Put(old, departed)
	case 2, 3:
		for i := range r.Resources {
			if res := &r.Resources[i]; res.Type == inventory.Delegated {
				r.Call(res, inventory.Callback{ExternalState: pick(random, inventory.ExternalStates()...), Outputs: target.Values{"n": fmt.Append(nil, random.IntN(3))}}, tx.Now)
			}
		}
	default:
		var declared []inventory.Resource
		for _, name := range []string{string(id.Name), "db", "queue"}[:1+random.IntN(3)] {
			declared = append(declared, inventory.Resource{
				ID: inventory.IDOf(id, name), Scope: id.Scope, Target: id.Name, Name: name, Application: pick(random, someApplications...),
				Type: pick(random, append(inventory.Types(), inventory.Native)...), Provider: pick(random, "", "aws", "shop"),
			})
		}
		r.Attempts++
		r.Open = &record.Attempt{
			Number: r.Attempts, Holder: "h", Operation: result.Apply, Cleared: &record.Clearance{},
			Admission: &record.Admission{Identity: target.Identity{Mode: target.Terraform, StateKey: pick(random, someKeys...)}},
		}
		r.Objects, r.ShownKey, r.Location = []change.Address{"x.a"}, pick(random, "", someKeys[0]), pick(random, target.Location{}, locationOf(pick(random, someKeys...)))
		r.Reaches = []string{"host " + pick(random, "one", "two")}
		r.Declare(declared, random.IntN(5) == 0)
		r.Begin(record.Step{Name: "write", Until: tx.Now.Add(pick(random, 0, time.Hour))})
	}
	return nil
}

// wantSearchesOfRecords compares the searches for a state and a host, made from one environment, with what the records say.
func wantSearchesOfRecords(t *testing.T, l *ledger.Ledger, from target.Scope, key target.StateKey) (hits [3]int) {
	t.Helper()
	records, host := everyRecord(t, l, someScopes), "host "+string(key)
	must(t, l.View(t.Context(), from, func(tx *ledger.Tx) error {
		owner, err1 := tx.Owner(key, target.Location{})
		located, err2 := tx.Located(locationOf(key), func(ledger.Other) bool { return true })
		var declared registry.Target
		declared.Hosts = []target.Host{{Address: string(key)}}
		forerunner, _, err3 := tx.Forerunner(&registry.Registry{}, &declared)
		for i, search := range []struct {
			got  *ledger.Other
			fits func(here bool, r record.Record) bool
		}{
			{owner, func(here bool, r record.Record) bool { return !here && r.HasState(key, target.Location{}) && r.Holds() }},
			{located, func(_ bool, r record.Record) bool { return r.Location == locationOf(key) }},
			{forerunner, func(here bool, r record.Record) bool { return !here && slices.Contains(r.Reaches, host) }},
		} {
			var got, want string
			for id, r := range records {
				if id.Project == from.Project && search.fits(id.Scope == from, r) && (want == "" || id.String() < want) {
					want = id.String()
				}
			}
			if search.got != nil {
				got, hits[i] = target.Scope{Project: from.Project, Environment: search.got.Environment}.ID(search.got.Name).String(), 1
			}
			if got != want {
				t.Errorf("search %d for %s from %v finds %q, want %q", i, key, from, got, want)
			}
		}
		return errors.Join(err1, err2, err3)
	}))
	return hits
}

func TestDerivedReadsAgreeWithTheRecords(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, l *ledger.Ledger) {
		random, errUndone := rand.New(rand.NewPCG(19, 1)), errors.New("undone")
		seen := map[string]bool{}
		for round := range 200 {
			id := pick(random, someScopes...).ID(pick(random, someNames...))
			err := l.Update(t.Context(), id.Scope, func(tx *ledger.Tx) error {
				r, err := tx.Record(id.Name)
				must(t, errors.Join(err, changeSomehow(random, tx, id, &r)))
				must(t, tx.Put(id.Name, r))
				return pick(random, errUndone, nil, nil, nil, nil, nil)
			})
			if !errors.Is(err, errUndone) {
				must(t, err)
			}
			if round%10 != 9 {
				continue
			}
			filters := make([]inventory.Filter, 8)
			for i := range filters {
				filters[i] = inventory.Filter{
					Scope:       target.Scope{Project: pick[target.Project](random, "", "", "shop", "blog"), Environment: pick[target.Environment](random, "", "", "dev", "prod")},
					Application: pick(random, "", "", "", pick(random, someApplications...)), Type: pick(random, "", pick(random, inventory.Types()...)),
					Provider: pick(random, "", "", "", "", "aws", "shop", "\xff"), Targets: pick(random, nil, nil, nil, []target.Name{"b", "a", "b"}),
				}
			}
			all := wantInventoryOfRecords(t, l, someScopes, filters...)
			for i, res := range all {
				seen[string(res.State)] = true
				if i > 0 && all[i-1].ID == res.ID {
					seen["a shared ID"] = true
				}
			}
			for i, hit := range wantSearchesOfRecords(t, l, pick(random, someScopes...), pick(random, someKeys...)) {
				seen[fmt.Sprint("search ", i, " finds ", hit)] = true
			}
		}
		for _, want := range []string{"failed", "terminated", "a shared ID", "search 0 finds 1", "search 1 finds 1", "search 2 finds 1"} {
			if !seen[want] {
				t.Errorf("the seed never led to %q", want)
			}
		}
		scopes, err := l.Scopes(t.Context())
		if slices.SortFunc(scopes, func(a, b target.Scope) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }); err != nil || !slices.Equal(scopes, someScopes) {
			t.Errorf("the scopes are %v: %v", scopes, err)
		}
	})
}

// grow adds Targets, each with a run and an ended attempt. The first ten are delegated. Each of the others fits all but one
// field of the filter that chooses those ten.
func grow(t *testing.T, l *ledger.Ledger, scope target.Scope, from, to int) {
	must(t, l.Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for i := from; i < to; i++ {
			name := target.Name(fmt.Sprint("target-with-a-name-of-some-length-", i))
			res := inventory.Resource{
				ID: inventory.IDOf(scope.ID(name), "r"), Scope: scope, Target: name, Name: "r", Application: "pay", Type: inventory.Delegated, Provider: "manual",
			}
			switch {
			case i < 10:
			case i%2 == 0:
				res.Type = inventory.Native
			default:
				res.Provider = "gitops"
			}
			r := record.Record{Identity: target.Identity{StateKey: target.StateKey(name)}, Location: locationOf(target.StateKey(name)), Objects: []change.Address{"x.a"}}
			r.Declare([]inventory.Resource{res}, false)
			run := key(result.RunID(name), "e")
			_, err := tx.Start(ledger.Run{RunKey: run, Work: "w", Started: tx.Now.Add(time.Duration(i) * time.Second)}, false)
			must(t, errors.Join(err, tx.Put(name, r), tx.End(run), tx.Archive(name, record.Closed{At: tx.Now})))
		}
		return nil
	}))
}

func TestCostDoesNotGrowWithTheLedger(t *testing.T) {
	const first = "target-with-a-name-of-some-length-0"
	prod, dev := someScopes[2], someScopes[1]
	onBothDatabases(t, func(t *testing.T, l *ledger.Ledger) {
		ctx, db := t.Context(), l.OneConnection()
		page := func(f inventory.Filter) func() (bool, error) {
			return func() (bool, error) { found, err := l.Resources(ctx, f, 0, 10); return len(found) > 0, err }
		}
		in := func(scope target.Scope, read func(*ledger.Tx) (bool, error)) func() (bool, error) {
			return func() (found bool, err error) {
				err = l.Update(ctx, scope, func(tx *ledger.Tx) (err error) { found, err = read(tx); return err })
				return found, err
			}
		}
		calls := 0
		works := map[string]func() (found bool, err error){
			"a page":              page(inventory.Filter{}),
			"a page of a scope":   page(inventory.Filter{Scope: prod}),
			"a page of a Target":  page(inventory.Filter{Scope: prod, Targets: []target.Name{first}}),
			"a page, all filters": page(inventory.Filter{Scope: prod, Application: "pay", Type: inventory.Delegated, Provider: "manual"}),
			"one resource":        func() (bool, error) { _, err := l.Resource(ctx, inventory.IDOf(prod.ID(first), "r")); return true, err },
			"the counts":          func() (bool, error) { counts, err := l.CountResources(ctx); return len(counts) > 0, err },
			"the scopes": func() (bool, error) {
				scopes, err := l.Scopes(ctx)
				return slices.Equal(scopes, []target.Scope{prod}), err
			},
			"the environments": func() (bool, error) { all, err := l.Environments(ctx, "shop"); return fmt.Sprint(all) == "[prod]", err },
			"a callback": in(prod, func(tx *ledger.Tx) (bool, error) {
				r, err := tx.Unsettled(first)
				calls++
				r.Call(r.Resource("r"), inventory.Callback{ExternalState: inventory.ExternalStates()[calls%5]}, tx.Now)
				return true, errors.Join(err, tx.Put(first, r))
			}),
			"a state's owner": in(dev, func(tx *ledger.Tx) (bool, error) { r, err := tx.Owner(first, target.Location{}); return r != nil, err }),
			"a location": in(prod, func(tx *ledger.Tx) (bool, error) {
				r, err := tx.Located(locationOf(first), func(ledger.Other) bool { return true })
				return r != nil, err
			}),
			"a Target's history": in(prod, func(tx *ledger.Tx) (bool, error) {
				all, err := tx.History(first, job.Period{Limit: 5})
				return len(all) == 1, err
			}),
			"a run":         in(prod, func(tx *ledger.Tx) (bool, error) { run, err := tx.Newest(first); return run.Execution == "e", err }),
			"the open runs": in(prod, func(tx *ledger.Tx) (bool, error) { runs, err := tx.OpenRuns("other"); return len(runs) == 0, err }),
		}
		costs := func() map[string]int {
			counted := map[string]int{}
			for name, work := range works {
				counted[name] = l.Cost(t, func() {
					if found, err := work(); !found || err != nil {
						t.Errorf("%s gives the wrong answer: %v", name, err)
					}
				})
			}
			return counted
		}
		grow(t, l, prod, 0, 20)
		small := costs()
		if small["a page"] < 10 {
			t.Fatalf("the database counts no reads: %v", small)
		}
		grow(t, l, prod, 20, 1000)
		if strings.HasSuffix(t.Name(), "pgx") {
			_, err := db.Exec(`ANALYZE`) // As autovacuum would, within a minute.
			must(t, err)
		}
		for name, large := range costs() {
			// A tree of 50 times the rows is up to two levels deeper.
			if large > 3*small[name] {
				t.Errorf("%s costs %d with 20 records, and %d with 1,000", name, small[name], large)
			}
		}
	})
}

func TestAWriteThatChangesNoResourceWritesOnlyItsRecord(t *testing.T) {
	l, err := ledger.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	must(t, err)
	defer l.Close()
	db := l.OneConnection()
	grow(t, l, someScopes[0], 0, 1)
	rowsWritten := func(edit func(*record.Record)) int {
		var before, after int
		must(t, db.QueryRow(`SELECT total_changes()`).Scan(&before))
		must(t, l.Update(t.Context(), someScopes[0], func(tx *ledger.Tx) error {
			records, err := tx.Records()
			for name, r := range records {
				edit(&r)
				err = errors.Join(err, tx.Put(name, r))
			}
			return err
		}))
		must(t, db.QueryRow(`SELECT total_changes()`).Scan(&after))
		return after - before
	}
	if n := rowsWritten(func(r *record.Record) { r.Attempts++ }); n != 1 {
		t.Errorf("a new attempt writes %d rows", n)
	}
	if n := rowsWritten(func(r *record.Record) { r.Resources[0].Move(inventory.Active, inventory.Well) }); n != 2 {
		t.Errorf("a resource's new state writes %d rows", n)
	}
}
