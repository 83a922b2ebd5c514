package tofu

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/parse/events"
	"pinion/internal/parse/rootscan"
	"pinion/internal/platform/process"
	"pinion/internal/rules/target"
)

func TestCollectsLessOftenOnlyWhereThatCostsNoOneElse(t *testing.T) {
	program, err := exec.LookPath("tofu")
	must(t, err)
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "tofu"), fmt.Appendf(nil, "#!/bin/sh\n[ $1 = version ] || echo \"$1=$GOGC\" >>paces\nexec %q \"$@\"\n", program), 0o700))
	t.Setenv("PATH", bin)

	for name, c := range map[string]struct {
		setup Setup
		want  string
	}{
		"a small root":        {Setup{}, "init=400 plan=400 show=400 apply=400"},
		"a provisioner":       {Setup{Scan: rootscan.Root{RunsPrograms: true}}, "init=400 plan=400 show=400 apply="},
		"an external program": {Setup{Scan: rootscan.Root{RunsPrograms: true, PlansWithPrograms: true}}, "init=400 plan= show=400 apply="},
		"a large state":       {Setup{Objects: 501}, "init= plan= show= apply="},
		"the user's choice":   {Setup{Env: process.Env{"GOGC": "150"}}, "init=150 plan=150 show=150 apply=150"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.setup
			s.Checkout, s.Scratch, s.Cache, s.Log = t.TempDir(), t.TempDir(), NewCache(t.TempDir()), io.Discard
			s.Backend = Backend{Backend: target.Backend{Type: target.LocalBackend, Keyed: true}, KeySetting: "path", Key: new(filepath.Join(t.TempDir(), "state"))}
			s.Env = s.Env.With(process.Env{"HOME": t.TempDir()})
			must(t, os.WriteFile(filepath.Join(s.Checkout, "main.tf"), []byte(`resource "terraform_data" "a" {}`), 0o600))
			root, err := Open(t.Context(), s)
			must(t, err)
			must(t, root.Init(t.Context()))
			_, err = root.Plan(t.Context(), Request{})
			must(t, err)
			applied, err := root.Apply(t.Context(), nil, nil, func(*events.Log) {})
			must(t, err)

			paces, err := os.ReadFile(filepath.Join(s.Checkout, "paces"))
			must(t, err)
			if got := strings.Join(strings.Fields(string(paces)), " "); got != c.want || !applied.Exit.OK() {
				t.Errorf("got %q and %+v, want %q", got, applied.Exit, c.want)
			}
		})
	}
}
