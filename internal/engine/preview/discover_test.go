package preview

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/parse/state"
	"pinion/internal/platform/mask"
	"pinion/internal/rules/discovery"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
)

func TestAWorkerIsManagedOnlyInItsOwnAccount(t *testing.T) {
	l, err := ledger.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	stored, err := state.Parse([]byte(`{"version": 4, "resources": [
		{"mode": "managed", "type": "cloudflare_workers_script", "name": "a", "instances": [{"attributes": {"id": "in-state", "account_id": "prod"}}]},
		{"mode": "managed", "type": "cloudflare_workers_script", "name": "b", "instances": [{"attributes": {"id": "no-account"}}]},
		{"mode": "managed", "type": "other_thing", "name": "c", "instances": [{"attributes": {"id": "other", "account_id": 7}}]}]}`), &mask.Set{})
	if err != nil {
		t.Fatal(err)
	}
	run := job.Run{Scope: target.Scope{Project: "shop", Environment: "prod"}}
	released := release.Unit{Kind: release.Workers, Name: "released", Spec: []byte(`{"account": "prod"}`)}
	if err := l.Update(t.Context(), run.Scope, func(tx *ledger.Tx) error {
		_, err := tx.Start(ledger.Run{RunKey: run.Key(), Started: tx.Now}, false)
		return errors.Join(err, tx.Put("edge", record.Record{IDs: stored.IDs, Services: []release.Unit{released}}))
	}); err != nil {
		t.Fatal(err)
	}
	for account, want := range map[string][]string{"prod": {"in-state", "no-account", "other", "released"}, "staging": {"no-account", "other"}} {
		o, err := (&Previewer{Ledger: l}).ownership(t.Context(), run, discovery.Scope{Source: discovery.CloudflareWorkers, Account: account})
		var got []string
		for object := range o.Owned {
			got = append(got, object.ID)
		}
		if slices.Sort(got); !slices.Equal(got, want) || err != nil {
			t.Errorf("in %s, got %q and %v, want %q", account, got, err, want)
		}
	}
}
