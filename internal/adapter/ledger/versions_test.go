package ledger_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/target"
	"pinion/internal/testbed"
)

func TestVersionOneOpensWholeAndCopiesToPostgreSQL(t *testing.T) {
	dump, err := os.ReadFile("testdata/version-1.sql")
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, unopened := sql.Open("sqlite", path)
	must(t, errors.Join(err, unopened))
	defer db.Close()
	_, err = db.Exec(string(dump))
	must(t, err)
	old, err := ledger.Open(t.Context(), path)
	must(t, err)
	defer old.Close()
	moved, err := ledger.Open(t.Context(), testbed.Postgres(t).URL)
	must(t, err)
	defer moved.Close()
	copied, err := old.CopyTo(t.Context(), moved)
	must(t, err)

	// A table that the copy does not know would lose its rows. The derived ones are compared below.
	var counts string
	must(t, db.QueryRow(`SELECT 'SELECT ' || group_concat('(SELECT count(*) FROM ' || name || ')', ' + ') FROM sqlite_master
		WHERE type = 'table' AND name NOT IN ('pinion_versions', 'sqlite_sequence', 'resources', 'listings', 'resource_counts', 'mentions')`).Scan(&counts))
	var rows int
	if must(t, db.QueryRow(counts).Scan(&rows)); copied != rows {
		t.Errorf("%d of %d rows were copied", copied, rows)
	}

	for _, l := range []*ledger.Ledger{old, moved} {
		scope := target.Scope{Project: "shop", Environment: "default"}
		if all := wantInventoryOfRecords(t, l, []target.Scope{scope}, inventory.Filter{Scope: scope, Type: inventory.Native}); len(all) != 3 {
			t.Errorf("the inventory is %+v", all)
		}
		must(t, l.View(t.Context(), target.Scope{Project: "shop", Environment: "prod"}, func(tx *ledger.Tx) error {
			owner, err := tx.Owner("terraform/default/shop/default/default/dns/terraform.tfstate", target.Location{})
			if owner == nil || owner.Name != "dns" {
				t.Errorf("the state of dns belongs to %+v", owner)
			}
			return err
		}))
		must(t, l.View(t.Context(), scope, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			must(t, err)
			dns := records["dns"]
			entries, err := tx.Grants("dns")
			must(t, err)
			closed, err := tx.Archived("dns", 3, dns.Latest.Holder)
			must(t, err)
			full, _, err := ledger.Results.Get(tx, dns.Latest.RunKey, "dns")
			got := fmt.Sprintln(len(records), dns.Attempts, dns.Objects, dns.State.Serial > 0, dns.Revision == dns.Applied.Revision, dns.Applied.Fingerprint.Grants,
				dns.DependsOn, dns.Identity.StateKey, dns.Resources[0].State, string(records["app"].Outputs["release"].Value),
				entries[grant.Grant{Change: "drop-legacy", Action: "destroy", Address: "terraform_data.legacy"}].Status, closed.Steps[0].Name, full.Reason)
			if want := "3 3 [terraform_data.www] true true [{drop-legacy destroy terraform_data.legacy}] [app] " +
				"terraform/default/shop/default/default/dns/terraform.tfstate active \"v2\" closed Apply saved plan 1 Destroy.\n"; got != want {
				t.Errorf("it reads\n%swant\n%s", got, want)
			}
			return err
		}))
	}
}

// The first format kept steps and leases inside the record, an approval only in its result, and the Targets that never
// came to a slot in a document of the run.
func TestVersionOnesStepsLeasesAndApprovalsGetRowsOnBothDatabases(t *testing.T) {
	schema, err := os.ReadFile("migrations/00001_start.sql")
	must(t, err)
	const rows = `
		CREATE TABLE pinion_versions (id %s, version_id BIGINT, is_applied BOOLEAN, tstamp TIMESTAMP DEFAULT CURRENT_TIMESTAMP);
		INSERT INTO pinion_versions (version_id, is_applied) VALUES (0, true), (1, true);
		INSERT INTO targets VALUES ('shop', 'default', 'a', '{"attempts": 2, "resources": [{"id": 7, "resource_name": "a", "own": true, "type": "native",
			"state": "provisioning", "created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z"}], "open": {"number": 2, "holder": "h", "run": "r", "admission": {},
			"cleared": {"writes": ["one", "two"]}, "steps": [{"name": "one", "verdict": {"outcome": "Succeeded"}},
			{"name": "two", "worker": "w", "until": "2020-01-02T00:00:00Z", "verdict": {"outcome": "Running"}, "in_flight": ["x.a"], "doomed": ["x.b"]}]}}', 'w', '');
		INSERT INTO attempts VALUES ('shop', 'default', 'a', 'g', 1, '{"number": 1, "holder": "g", "run": "q"}');
		INSERT INTO runs VALUES ('shop', 'default', 'r', 'e', 'work', 1, 0);
		INSERT INTO documents VALUES
			('shop', 'default', 'q', 'a', 'result', 1, '{"attempt": 1, "approval": {"digest": "d", "by": "ops", "approved": true, "at": "2020-01-01T00:00:00Z"}}'),
			('shop', 'default', 'p', '', 'unattempted', 1, '[{"target": "c", "outcome": "Blocked", "at": "2019-01-01T00:00:00Z"}]'),
			('shop', 'default', 'q', '', 'unattempted', 2, '[{"target": "b", "outcome": "Blocked", "reason": "Held up.", "next": "", "run": "q", "revision": "", "at": "2020-01-01T00:00:00Z"}]')`
	for driver, dsn := range map[string]string{"sqlite": filepath.Join(t.TempDir(), "ledger.db"), "pgx": testbed.Postgres(t).URL} {
		db, err := sql.Open(driver, dsn)
		must(t, err)
		_, err = db.Exec(string(schema) + fmt.Sprintf(rows, map[string]string{"sqlite": "INTEGER PRIMARY KEY", "pgx": "SERIAL"}[driver]))
		must(t, errors.Join(err, db.Close()))
		l, err := ledger.Open(t.Context(), dsn)
		must(t, err)
		defer l.Close()
		if all := wantInventoryOfRecords(t, l, []target.Scope{{Project: "shop", Environment: "default"}}); len(all) != 1 || all[0].State != inventory.Failed {
			t.Errorf("on %s, the inventory is %+v", driver, all)
		}
		leases, err := l.Leases(t.Context(), "w")
		must(t, errors.Join(err, l.View(t.Context(), target.Scope{Project: "shop", Environment: "default"}, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			closed, unread := tx.Archived("a", 1, "g")
			open, _ := tx.OpenRuns("work")
			must(t, errors.Join(err, unread))
			u := records["a"].Uncertain
			got := fmt.Sprintln(len(records), len(leases), len(open), len(records["a"].Open.Steps), records["a"].Open.Written(), u.Step, u.At.Day(), u.InFlight, u.Destructive,
				closed.Decisions[0].By, records["b"].Unattempted.Verdict.Reason)
			if want := "2 1 0 2 false two 2 [x.a] [x.b] ops Held up.\n"; got != want {
				t.Errorf("%s reads\n%swant\n%s", driver, got, want)
			}
			return nil
		})))
	}
}
