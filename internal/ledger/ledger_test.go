package ledger_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pinion/internal/change"
	"pinion/internal/grant"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBothDatabases(t *testing.T) {
	for driver, dsn := range map[string]string{"sqlite": filepath.Join(t.TempDir(), "ledger ?#%.db"), "pgx": testbed.Postgres(t).URL} {
		t.Run(driver, func(t *testing.T) {
			// Workers that start together all migrate it.
			workers, failures := make([]*ledger.Ledger, 4), make([]error, 4)
			var opening sync.WaitGroup
			for i := range workers {
				opening.Go(func() { workers[i], failures[i] = ledger.Open(t.Context(), dsn) })
			}
			opening.Wait()
			must(t, errors.Join(failures...))
			for name, test := range map[string]func(*testing.T, []*ledger.Ledger, target.Scope){
				"serial": writesAreSerial, "rollback": aFailureWritesNothing, "grants": aClosedGrantStaysClosed,
				"leases": aLapsedLeaseReadsAsUncertain, "starts": onlyANewExecutionIsANewStart, "pruning": pruningKeepsEachTargetsLatest,
			} {
				t.Run(name, func(t *testing.T) {
					test(t, workers, target.Scope{Project: "shop", Environment: target.Environment(name)})
				})
			}
			for _, l := range workers {
				l.Close()
			}
		})
	}
}

func read(t *testing.T, l *ledger.Ledger, scope target.Scope) (r record.Record) {
	must(t, l.View(t.Context(), scope, func(tx *ledger.Tx) error {
		records, err := tx.Records("a")
		r = records["a"]
		return err
	}))
	return r
}

func writesAreSerial(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	var writing sync.WaitGroup
	for i := range 40 {
		writing.Go(func() {
			if err := workers[i%len(workers)].Update(t.Context(), scope, func(tx *ledger.Tx) error {
				r, err := tx.Unsettled("a")
				r.Attempts++
				return errors.Join(err, tx.Put("a", r))
			}); err != nil {
				t.Error(err)
			}
		})
	}
	if writing.Wait(); read(t, workers[0], scope).Attempts != 40 {
		t.Fatalf("40 increments gave %d", read(t, workers[0], scope).Attempts)
	}
}

func aFailureWritesNothing(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	err := workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error { return errors.Join(tx.Put("a", record.Record{Attempts: 1}), os.ErrClosed) })
	if !errors.Is(err, os.ErrClosed) || read(t, workers[0], scope).Attempts != 0 {
		t.Fatalf("got %v, and %+v", err, read(t, workers[0], scope))
	}
}

func aClosedGrantStaysClosed(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	g := grant.Grant{Change: "c'; --", Action: change.Destroying, Address: change.Address(strings.Repeat("é", 9000))}
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for _, step := range [][2]grant.Status{{grant.Spent, grant.Spent}, {grant.Revived, grant.Revived}, {grant.Closed, grant.Closed}, {grant.Revived, grant.Closed}} {
			must(t, tx.Enter("a", grant.Book{g: {Status: step[0], Objects: []change.Object{{Deposed: "k"}}}}))
			if book, err := tx.Book("a"); err != nil || len(book) != 1 || book[g].Status != step[1] || book[g].Objects[0].Deposed != "k" {
				t.Errorf("after %s it is %+v: %v", step[0], book[g], err)
			}
		}
		return nil
	}))
}

func aLapsedLeaseReadsAsUncertain(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	for _, left := range []time.Duration{time.Hour, 0} {
		must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
			r := record.Record{Open: &record.Attempt{Admission: &record.Admission{}, Cleared: &record.Clearance{}}}
			r.Begin(record.Step{Worker: "w", Until: tx.Now.Add(left)})
			return tx.Put("a", r)
		}))
		if r := read(t, workers[1], scope); (r.Uncertain == nil) != (left > 0) {
			t.Errorf("with %s left, it reads %+v", left, r)
		}
	}
	if ids, err := workers[1].Leases(t.Context(), "w"); err != nil || len(ids) != 1 || ids[0] != scope.ID("a") {
		t.Errorf("the worker's leases are %v: %v", ids, err)
	}
}

func onlyANewExecutionIsANewStart(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for i, c := range []struct {
			execution string
			want      int64
		}{{"", 0}, {"promised", 0}, {"promised", 0}, {"another", 3}} {
			started, err := tx.Start(ledger.Run{ID: "r", Execution: c.execution, Work: "w", Started: time.Unix(1<<31+int64(i), 0)})
			if err != nil || started.Unix() != 1<<31+c.want {
				t.Errorf("start %d counts from %v: %v", i, started, err)
			}
		}
		open, err := tx.OpenRuns("w")
		must(t, errors.Join(err, tx.End("r")))
		ended, err := tx.OpenRuns("w")
		if len(open) != 1 || len(ended) != 0 {
			t.Errorf("open before its end: %v; after: %v", open, ended)
		}
		return err
	}))
}

func pruningKeepsEachTargetsLatest(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for i := range 5 {
			id := result.RunID(fmt.Sprint(i))
			_, err := tx.Start(ledger.Run{ID: id, Execution: "e", Started: time.Unix(int64(i), 0)})
			must(t, errors.Join(err, tx.End(id), ledger.Logs.Put(tx, id, "a", []job.Log{{Text: "nul \x00 and \xff"}})))
		}
		must(t, errors.Join(tx.Put("a", record.Record{Latest: &record.Closed{Run: "1"}}), tx.Prune(2)))
		for i, want := range []bool{false, true, false, true, true} {
			if _, found, err := ledger.Logs.Get(tx, result.RunID(fmt.Sprint(i)), "a"); found != want || err != nil {
				t.Errorf("run %d has logs: %t, %v", i, found, err)
			}
		}
		return nil
	}))
}

func TestAnotherDatabaseIsNotMadeALedgerByCopyingFromIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.db")
	must(t, os.WriteFile(path, nil, 0o600))
	_, err := ledger.OpenExisting(t.Context(), path)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "not one of Pinion's") || len(after) > 0 {
		t.Fatalf("got %v, and %d bytes", err, len(after))
	}
}

func TestANewerLedgerIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	l, err := ledger.Open(t.Context(), "sqlite://"+path)
	must(t, err)
	l.Close()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec(`INSERT INTO pinion_versions (version_id, is_applied) VALUES (99, true)`)
	must(t, errors.Join(err, db.Close()))
	before, _ := os.ReadFile(path)
	_, err = ledger.Open(t.Context(), path)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "version 99") || string(after) != string(before) {
		t.Fatalf("got %v", err)
	}
}
