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

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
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
				"renewals": renewingLeavesTheRecordAlone, "decisions": theFirstDecisionStands,
				"live": aLiveLogKeepsItsEnd, "history": historyOutlivesPruning, "reviews": theNewestReviewStands,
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
			must(t, tx.Enter("a", grant.Entries{g: {Status: step[0], Objects: []change.Object{{Deposed: "k"}}}}))
			if entries, err := tx.Grants("a"); err != nil || len(entries) != 1 || entries[g].Status != step[1] || entries[g].Objects[0].Deposed != "k" {
				t.Errorf("after %s it is %+v: %v", step[0], entries[g], err)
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

func key(run result.RunID, execution result.Execution) result.RunKey {
	return result.RunKey{Run: run, Execution: execution}
}

func onlyANewExecutionIsANewStart(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for i, c := range []struct {
			execution result.Execution
			retried   bool
			want      int64
		}{{"", false, 0}, {"promised", false, 0}, {"promised", false, 0}, {"second", false, 3}, {"third", true, 3}} {
			started, err := tx.Start(ledger.Run{RunKey: key("r", c.execution), Work: "w", Started: time.Unix(1<<31+int64(i), 0)}, c.retried)
			if err != nil || started.Unix() != 1<<31+c.want {
				t.Errorf("start %d counts from %v: %v", i, started, err)
			}
		}
		must(t, errors.Join(tx.End(key("r", "promised")), tx.End(key("r", "second")), tx.KeepLog(key("r", "second"), "a", "step", "text")))
		open, err := tx.OpenRuns("w")
		newest, _ := tx.Newest("r")
		if _, found, _ := ledger.Logs.Get(tx, newest, "a"); len(open) != 1 || newest != key("r", "third") || found {
			t.Errorf("open: %v; newest: %v; it has an earlier one's log: %t", open, newest, found)
		}
		return err
	}))
}

func renewingLeavesTheRecordAlone(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	step := record.StepID{Attempt: 1, Holder: "h", Name: "write"}
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		r := record.Record{Open: &record.Attempt{Number: 1, Holder: "h", Admission: &record.Admission{}, Cleared: &record.Clearance{}}}
		r.Begin(record.Step{Name: "write", Until: tx.Now, InFlight: []change.Address{"x.a", "x.b"}})
		must(t, tx.Put("a", r))
		for _, inFlight := range [][]change.Address{{"x.b"}, {}} {
			held, err := tx.Renew("a", step, tx.Now.Add(time.Hour), inFlight)
			if got, _ := tx.Record("a"); !held || err != nil || fmt.Sprint(got.Open.Running().InFlight) != "[x.b]" {
				t.Errorf("renewed with %q: %t, %v, %+v", inFlight, held, err, got.Open.Steps)
			}
		}
		other, err := tx.Renew("a", record.StepID{Attempt: 1, Holder: "other", Name: "write"}, tx.Now, nil)
		r.Settle(tx.Now)
		must(t, errors.Join(err, tx.Put("a", r)))
		lapsed, err := tx.Renew("a", step, tx.Now, nil)
		if other || lapsed {
			t.Errorf("another step renews it: %t; a lapsed one is renewed: %t", other, lapsed)
		}
		return err
	}))
}

func theFirstDecisionStands(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	open := &record.Attempt{Number: 1, Holder: "h"}
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		return errors.Join(tx.Put("a", record.Record{Open: open}),
			tx.Decide("a", open, result.Approval{Digest: "d", By: "first"}), tx.Decide("a", open, result.Approval{Digest: "d", By: "second", Approved: true}))
	}))
	if a := read(t, workers[1], scope).Open; a.Approved("d") || a.Decision("d").By != "first" {
		t.Errorf("got %+v", a.Decisions)
	}
}

func pruningKeepsEachTargetsLatest(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for i := range 5 {
			id := key("r", result.Execution(fmt.Sprint(i)))
			_, err := tx.Start(ledger.Run{RunKey: id, Started: time.Unix(int64(i), 0)}, false)
			must(t, errors.Join(err, tx.End(id), ledger.Logs.Put(tx, id, "a", []job.Log{{Text: "nul \x00 and \xff"}})))
		}
		must(t, errors.Join(tx.Put("a", record.Record{Latest: &record.Closed{RunKey: key("r", "1")}}), tx.Prune(2)))
		for i, want := range []bool{false, true, false, true, true} {
			if _, found, err := ledger.Logs.Get(tx, key("r", result.Execution(fmt.Sprint(i))), "a"); found != want || err != nil {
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
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "not a Pinion ledger") || len(after) > 0 {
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
