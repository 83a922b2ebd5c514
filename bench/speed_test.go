package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"pinion/internal/testbed"
)

// quickRounds is added to the rounds of what takes under a second, since that varies more.
const quickRounds = 8

// firstApply measures Pinion, Terragrunt and the bare loop, each time on a fresh repository and a cold worker.
func (r *rig) firstApply(targets int, declare root) (ours, terragrunt, bare float64) {
	peer := func(apply func(*repository)) func() float64 {
		return func() float64 {
			repo := r.repository(targets, forPeers(declare))
			defer repo.wantObjects(3 * targets)
			return seconds(func() { apply(repo) })
		}
	}
	medians := alternate(r.rounds, func() float64 {
		p := r.repository(targets, declare).serve()
		defer p.stop()
		defer p.wantObjects(3 * targets)
		return p.apply(targets)
	}, peer((*repository).terragruntSaved), peer((*repository).bareLoop))
	return medians[0], medians[1], medians[2]
}

func BenchmarkFirstApply(b *testing.B) {
	r := newRig(b)
	ours, terragrunt, bare := r.firstApply(100, threeData)
	r.row("First Apply, 100 Targets", "%.1f s | %.2f× Terragrunt (%.1f s), %.2f× the bare loop (%.1f s)",
		ours, r.atMost("×terragrunt", ours/terragrunt, 1.15), terragrunt, ours/bare, bare)
}

func BenchmarkFirstApplyWithProvider(b *testing.B) {
	r := newRig(b)
	ours, terragrunt, bare := r.firstApply(50, r.localFiles())
	r.row("First Apply, 50 Targets with a provider", "%.1f s | %.2f× Terragrunt (%.1f s), %.2f× the bare loop (%.1f s)",
		ours, ours/terragrunt, terragrunt, r.atMost("×bare", ours/bare, 1.2), bare)
}

func BenchmarkOneChanged(b *testing.B) {
	r := newRig(b)
	p, peer := r.repository(100, threeData).serve(), r.repository(100, forPeers(threeData))
	p.apply(100)
	peer.terragrunt("--", "apply", "-auto-approve")
	medians := alternate(r.rounds+quickRounds, func() float64 { return p.changeOne(threeData) }, func() float64 {
		defer peer.wantInState(peer.change(threeData))
		return seconds(peer.terragruntFiltered)
	})
	r.row("One changed Target of 100", "%.2f s | %.2f× Terragrunt's Git filter (%.2f s)", medians[0], r.atMost("×terragrunt", medians[0]/medians[1], 1.5), medians[1])
}

func BenchmarkNothingChanged(b *testing.B) {
	r := newRig(b)
	calls := r.countTofu()
	p := r.repository(100, threeData).serve()
	p.apply(100)
	before := calls()
	if before == 0 {
		b.Fatal("OpenTofu's processes are not being counted")
	}
	children := 0
	took := alternate(r.rounds+quickRounds, func() float64 {
		took, run := p.start(0, "apply")
		_, _, started := p.history(run.Run)
		children += started
		return took
	})
	r.row("Nothing changed", "%.2f s | %.0f OpenTofu processes, %.0f child workflows",
		took[0], r.atMost("processes", float64(calls()-before), 0), r.atMost("children", float64(children), 0))
}

// countTofu puts a script on PATH that leaves a byte for each process.
func (r *rig) countTofu() (calls func() int) {
	dir := r.TempDir()
	tofu, err := exec.LookPath("tofu")
	r.must(err)
	r.must(os.WriteFile(filepath.Join(dir, "tofu"), fmt.Appendf(nil, "#!/bin/sh\necho >>'%s/calls'\nexec '%s' \"$@\"\n", dir, tofu), 0o755))
	r.env = append(r.env, "PATH="+dir+":"+os.Getenv("PATH"))
	return func() int {
		counted, _ := os.ReadFile(filepath.Join(dir, "calls"))
		return len(counted)
	}
}

// BenchmarkThousandTargets applies the thousand once, between the rounds of a hundred. It has two rows, since the second
// needs what the first has applied.
func BenchmarkThousandTargets(b *testing.B) {
	r := newRig(b)
	var peak float64
	first := func(targets int) (*pinion, float64) {
		p := r.repository(targets, threeData).serve()
		defer p.stop()
		defer p.wantObjects(3 * targets)
		took := p.apply(targets)
		peak = max(peak, p.peakMB())
		return p, took
	}
	_, before := first(100)
	thousand, took := first(1000)
	hundred, after := first(100)
	mean := (before + after) / 2
	r.row("First Apply, 1,000 Targets", "%.0f s | %.1f× that of 100 (%.1f s); the worker peaks at %.0f MB",
		took, r.atMost("×hundred", took/mean, 11), mean, r.atMost("MB", peak, 500))

	one := func(applied *pinion) func() float64 {
		p := applied.serve()
		return func() float64 { return p.changeOne(threeData) }
	}
	medians := alternate(r.rounds+quickRounds, one(thousand), one(hundred))
	r.row("One changed Target of 1,000", "%.2f s | %.2f× that of one in 100 (%.2f s)", medians[0], r.atMost("×one-of-hundred", medians[0]/medians[1], 2), medians[1])
}

// BenchmarkTeam has the ledger on PostgreSQL and three workers, each with a data directory of its own, and the states in
// the same database. The one worker beside them has the capacity of all three.
func BenchmarkTeam(b *testing.B) {
	const targets, workers, capacity = 100, 3, 3
	r := newRig(b)
	with := func(team bool) func() float64 {
		return func() float64 {
			database := testbed.Postgres(r).URL
			own := *r
			own.env, own.flags = append(slices.Clip(r.env), "PG_CONN_STR="+database), []string{"--pass-env", "PG_CONN_STR"}
			if own.parallel = workers * capacity; team {
				own.parallel, own.env = capacity, append(own.env, "PINION_LEDGER="+database)
			}
			p := own.repository(targets, func(repo *repository, dir string, n int) {
				threeData(repo, dir, n)
				repo.write(dir+"/backend.tf", fmt.Sprintf("terraform {\n  backend \"pg\" { schema_name = %q }\n}\n", name(n)))
			}).serve()
			defer p.stop()
			for n := 1; team && n < workers; n++ {
				_, stop := p.startWorker("--address", p.address, "--data-dir", r.TempDir())
				defer stop()
			}
			took := p.apply(targets)
			for _, target := range p.targets {
				if held := r.run(".", "psql", "-Atc", "select json_array_length(data::json->'resources') from "+target+".states", database); string(held) != "3\n" {
					r.Fatalf("the state of %s holds %q objects, want 3", target, held)
				}
			}
			return took
		}
	}
	medians := alternate(r.rounds, with(true), with(false))
	r.row("First Apply, 100 Targets, on PostgreSQL with three workers", "%.1f s | %.2f× one worker on SQLite (%.1f s)", medians[0], medians[0]/medians[1], medians[1])
}
