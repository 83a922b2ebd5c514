package cli

import (
	"fmt"
	"slices"
	"testing"

	"pinion/internal/app/client"
	"pinion/internal/testbed"
)

// onALaptop has none of a worker's programs, and its owner's own Vault settings.
func onALaptop(t *testing.T) {
	for _, name := range append([]string{"PINION_FORGE", "VAULT_TOKEN", "TEMPORAL_PROFILE", "TEMPORAL_NAMESPACE"}, workerSettings...) {
		t.Setenv(name, "")
	}
	t.Setenv("PATH", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("VAULT_ADDR", fmt.Sprintf("http://127.0.0.1:%d", testbed.FreePort(t)))
}

func checksOf(t *testing.T, address string, onWorker bool) (checks []string) {
	s := &starter{repo: t.TempDir(), temporal: client.Settings{Address: address}}
	for _, f := range s.diagnose(t.Context(), onWorker).Checks {
		if checks = append(checks, f.Name+"="+string(f.Status)); f.Status == failed && f.Next == "" {
			t.Errorf("%s has no next move", f.Name)
		}
	}
	return checks
}

func TestDoctorAsksNothingOfAClientThatOnlyAWorkerNeeds(t *testing.T) {
	reachable, absent := testbed.Temporal(t).Address(), fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t))
	onALaptop(t)
	for address, want := range map[string][]string{
		reachable: {"server=ok", "plan workers=failed", "apply workers=failed", "ledger=unchecked", "worker machines=unchecked"},
		absent:    {"server=failed", "plan workers=unchecked", "apply workers=unchecked", "ledger=unchecked", "worker machines=unchecked"},
	} {
		if got := checksOf(t, address, false); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDoctorChecksAWorkersMachine(t *testing.T) {
	for name, c := range map[string]struct {
		flag   bool
		ledger string
	}{"with --worker": {flag: true}, "in a worker's environment": {ledger: "ledger.db"}} {
		t.Run(name, func(t *testing.T) {
			onALaptop(t)
			t.Setenv("PINION_LEDGER", c.ledger)
			got := checksOf(t, fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t)), c.flag)
			if !slices.Contains(got, "tofu=warning") || !slices.Contains(got, "vault=failed") || slices.Contains(got, "worker machines=unchecked") {
				t.Errorf("got %q", got)
			}
		})
	}
}
