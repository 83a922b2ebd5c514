package ledger_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pinion/internal/grant"
	"pinion/internal/ledger"
	"pinion/internal/target"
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

	// A table that the copy does not know would lose its rows.
	var counts string
	must(t, db.QueryRow(`SELECT 'SELECT ' || group_concat('(SELECT count(*) FROM ' || name || ')', ' + ') FROM sqlite_master
		WHERE type = 'table' AND name NOT IN ('pinion_versions', 'sqlite_sequence')`).Scan(&counts))
	var rows int
	if must(t, db.QueryRow(counts).Scan(&rows)); copied != rows {
		t.Errorf("%d of %d rows were copied", copied, rows)
	}

	for _, l := range []*ledger.Ledger{old, moved} {
		must(t, l.View(t.Context(), target.Scope{Project: "shop", Environment: "default"}, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			must(t, err)
			dns := records["dns"]
			book, err := tx.Book("dns")
			must(t, err)
			closed, err := tx.Archived("dns", 3, dns.Latest.Holder)
			must(t, err)
			full, _, err := ledger.Results.Get(tx, dns.Latest.Run, "dns")
			got := fmt.Sprintln(len(records), dns.Attempts, dns.Objects, dns.State.Serial > 0, dns.Revision == dns.Applied.Revision, dns.Applied.Print.Grants,
				dns.DependsOn, dns.Identity.StateKey, dns.Resources[0].State, string(records["app"].Outputs["release"].Value),
				book[grant.Grant{Change: "drop-legacy", Action: "destroy", Address: "terraform_data.legacy"}].Status, closed.Steps[0].Name, full.Reason)
			if want := "3 3 [terraform_data.www] true true [{drop-legacy destroy terraform_data.legacy}] [app] " +
				"terraform/default/shop/default/default/dns/terraform.tfstate active \"v2\" closed Apply saved plan 1 Destroy.\n"; got != want {
				t.Errorf("it reads\n%swant\n%s", got, want)
			}
			return err
		}))
	}
}
