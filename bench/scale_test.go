package bench

import (
	"fmt"
	"strings"
	"testing"
)

// Temporal's own limits on one workflow.
const (
	maxEvents    = 51_200
	maxHistoryMB = 52.4
)

// fits applies every Target, and reports how much of Temporal's limits the run's history took.
func (r *rig) fits(work string, targets int, declare root) {
	p := r.repository(targets, declare).serve()
	took, run := p.start(targets, "apply")
	p.wantObjects(3 * targets)
	for _, t := range run.Targets {
		if len(t.Changes) != 3 {
			r.Fatalf("the result lists %d changes of %s, want 3", len(t.Changes), t.Target)
		}
	}
	events, megabytes, _ := p.history(run.Run)
	r.row(work, "%.0f s | %.0f events and %.1f MB of history; the worker peaks at %.0f MB",
		took, r.atMost("events", events, maxEvents), r.atMost("history-MB", megabytes, maxHistoryMB), r.atMost("MB", p.peakMB(), 500))
}

func BenchmarkLargestEnvironment(b *testing.B) {
	newRig(b).fits("First Apply, 2,000 Targets", 2000, threeData)
}

func BenchmarkChain(b *testing.B) {
	newRig(b).fits("A chain of 200 inputs", 200, func(repo *repository, dir string, n int) {
		if threeData(repo, dir, n); n > 0 {
			repo.write(dir+"/input.tf", "variable \"before\" {}\noutput \"before\" { value = var.before }\n")
			repo.write(dir+"/target.yaml", fmt.Sprintf("inputs: {before: %s.id}\n", name(n-1)))
		}
	})
}

// checked has a check, which may open any file and so gets the whole commit.
func checked(repo *repository, dir string, n int) {
	threeData(repo, dir, n)
	repo.write(dir+"/target.yaml", "verify: [{command: ['true']}]\n")
}

func BenchmarkLargeRepository(b *testing.B) {
	r := newRig(b)
	for _, kind := range []struct {
		work, unit string
		declare    root
	}{{"One changed Target, among 10,000 commits and 50,000 files", "×small", threeData}, {"The same, for a Target that runs a program", "×small-whole", checked}} {
		one := func(grown bool) (*pinion, func() float64) {
			repo := r.repository(20, kind.declare)
			if grown {
				repo.grow(10_000, 50_000)
			}
			p := repo.serve()
			p.apply(20)
			return p, func() float64 { return p.changeOne(kind.declare) }
		}
		large, inLarge := one(true)
		small, inSmall := one(false)
		medians := alternate(r.rounds+quickRounds, inLarge, inSmall)
		r.row(kind.work, "%.2f s | %.2f× that in a small repository (%.2f s)", medians[0], r.atMost(kind.unit, medians[0]/medians[1], 2), medians[1])
		large.stop()
		small.stop()
	}
}

func BenchmarkWorkers(b *testing.B) {
	const targets, capacity = 24, 2
	r := newRig(b)
	r.parallel = capacity
	with := func(workers int) func() float64 {
		return func() float64 {
			p := r.repository(targets, func(repo *repository, dir string, _ int) {
				repo.write(dir+"/main.tf", "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"sleep 4\" }\n}\n")
			}).serve()
			defer p.stop()
			for range workers - 1 {
				_, stop := p.startWorker("--address", p.address)
				defer stop()
			}
			defer p.wantObjects(targets)
			return p.apply(targets)
		}
	}
	medians := alternate(r.rounds, with(4), with(1))
	r.row("Four workers, on Targets that wait 4 s", "%.1f s | %.2f× the throughput of one (%.1f s)",
		medians[0], 1/r.atMost("×one-worker", medians[0]/medians[1], 1.0/3), medians[1])
}

// peak is the worker's memory after the Apply of one root, and a second look at its result.
func (r *rig) peak(objects int, configuration string) (megabytes, took float64) {
	p := r.repository(1, func(repo *repository, dir string, _ int) { repo.write(dir+"/main.tf", configuration) }).serve()
	defer p.stop()
	took, run := p.start(1, "apply")
	if p.wantObjects(objects); len(run.Targets[0].Changes) != objects {
		r.Fatalf("the result lists %d changes, want %d", len(run.Targets[0].Changes), objects)
	}
	return p.peakMB(), took
}

func BenchmarkLargePlan(b *testing.B) {
	r := newRig(b)
	// OpenTofu copies the whole state after each object that it creates, so the plan is not applied.
	planned := func(objects int) func() float64 {
		return func() float64 {
			p := r.repository(1, func(repo *repository, dir string, _ int) {
				repo.write(dir+"/main.tf", fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  count = %d\n  input = \"object ${count.index}\"\n}\n", objects))
			}).serve()
			defer p.stop()
			if _, run := p.start(1, "plan"); len(run.Targets[0].Changes) != objects {
				r.Fatalf("the result lists %d changes, want %d", len(run.Targets[0].Changes), objects)
			}
			return p.peakMB()
		}
	}
	mb := alternate(r.rounds, planned(1), planned(2500), planned(10_000))
	r.row("A plan of 10,000 objects", "%.0f MB | over the %.0f MB of one object, %.1f× the growth for 2,500 (%.0f MB)",
		mb[2], mb[0], r.atMost("×quarter", (mb[2]-mb[0])/(mb[1]-mb[0]), 5), mb[1])
}

func BenchmarkLargeLog(b *testing.B) {
	r := newRig(b)
	logging := func(megabytes int) func() float64 {
		return func() float64 {
			peak, _ := r.peak(1, fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"yes %s | head -c %d000000\" }\n}\n",
				strings.Repeat("x", 999), megabytes))
			return peak
		}
	}
	mb := alternate(r.rounds, logging(100), logging(10))
	r.row("A log of 100 MB", "%.0f MB | %.2f× the worker's memory for one of 10 MB (%.0f MB)", mb[0], r.atMost("×tenth", mb[0]/mb[1], 1.5), mb[1])
}
