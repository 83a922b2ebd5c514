// Package bench measures the built binaries beside Terragrunt and a bare loop of OpenTofu commands. Every figure
// that counts is a ratio of medians from one run. docs/performance.md says how to read them.
package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pinion/internal/testbed"
)

// rig holds the binaries, and the environment that every contender gets.
type rig struct {
	*testing.B
	bin string
	env []string
	// flags go to every worker.
	flags []string
	// bucket holds the states, unless it is nil.
	bucket *testbed.S3Server
	// parallel is how many Targets each contender works on at once.
	parallel, rounds int
}

func newRig(b *testing.B) *rig {
	dir := b.TempDir()
	r := &rig{B: b, parallel: setting(b, "PINION_PARALLEL", 8), rounds: setting(b, "PINION_ROUNDS", 3)}
	var err error
	r.bin, err = filepath.Abs(cmp.Or(os.Getenv("PINION_BIN"), "../bin"))
	r.must(err)
	mirror, err := testbed.Mirror(dir)
	r.must(err)
	r.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8", "TF_CLI_CONFIG_FILE=" + mirror, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
		"TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1", "TG_TF_PATH=tofu", "TG_NON_INTERACTIVE=true",
	}
	return r
}

func setting(b *testing.B, name string, usual int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(usual)))
	if err != nil || n < 1 {
		b.Fatalf("%s takes a whole number above 0", name)
	}
	return n
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, r.env
	return cmd
}

func (r *rig) try(dir, name string, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	cmd := r.command(dir, name, args...)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%.1000s\n%.1000s", name, strings.Join(args, " "), err, complaint.String(), output)
	}
	return output, err
}

func (r *rig) run(dir, name string, args ...string) []byte {
	r.Helper()
	output, err := r.try(dir, name, args...)
	r.must(err)
	return output
}

func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// alternate takes each measure once a round, beginning with another each time, and returns their medians.
func alternate(rounds int, measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for round := range rounds {
		for turn := range measures {
			i := (round + turn) % len(measures)
			samples[i] = append(samples[i], measures[i]())
		}
	}
	medians := make([]float64, len(measures))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// row prints one line of the report.
func (r *rig) row(work, format string, args ...any) {
	fmt.Printf("| %s | %s |\n", work, fmt.Sprintf(format, args...))
}

// atMost reports a figure, and fails the benchmark if it is past its bound.
func (r *rig) atMost(unit string, figure, bound float64) float64 {
	r.Helper()
	r.ReportMetric(0, "ns/op")
	if r.ReportMetric(figure, unit); figure > bound {
		r.Errorf("%s is %.2f, and must be at most %g", unit, figure, bound)
	}
	return figure
}
