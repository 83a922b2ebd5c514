// Package e2e drives the built binaries, on real Temporal and real OpenTofu. Effects are counted from outside:
// in the journal of the probe provider's cloud, and in the files that provisioners and playbooks write.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"pinion/internal/testbed"
)

// Set by TestMain.
var binDir, tofuConfig, realTofu string

func TestMain(m *testing.M) {
	// Most of these tests wait more than they compute.
	_ = flag.Set("test.parallel", fmt.Sprint(min(3*runtime.NumCPU(), 12)))
	dir, err := os.MkdirTemp("", "pinion-e2e-")
	if err == nil {
		err = build(dir)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func build(dir string) (err error) {
	binDir = filepath.Join(dir, "bin")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binDir+"/", "pinion/cmd/starter", "pinion/cmd/worker").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	if realTofu, err = exec.LookPath("tofu"); err != nil {
		return fmt.Errorf("%w: run make test, which installs it", err)
	}
	tofuConfig, err = testbed.Mirror(dir)
	return err
}
