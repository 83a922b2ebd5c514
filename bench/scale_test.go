package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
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
		var cold float64
		one := func(grown bool) (*pinion, func() float64) {
			repo := r.repository(20, kind.declare)
			if grown {
				repo.grow(10_000, 50_000)
			}
			p := repo.serve()
			if first, _ := p.start(1, "apply", "--target", name(0)); grown {
				cold = first
			}
			p.apply(19)
			return p, func() float64 {
				defer time.Sleep(time.Second) // The worker removes its checkout, which must not slow the other's turn.
				return p.changeOne(kind.declare)
			}
		}
		large, inLarge := one(true)
		small, inSmall := one(false)
		medians := alternate(r.rounds+quickRounds, inLarge, inSmall)
		r.row(kind.work, "%.2f s | %.2f× that in a small repository (%.2f s); a worker's first takes %.1f s",
			medians[0], r.atMost(kind.unit, medians[0]/medians[1], 2), medians[1], cold)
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

// manyObjects declares an update of so many terraform_data, and writes their state. An apply that made them would
// take long, since OpenTofu copies the whole state after each.
func (repo *repository) manyObjects(count int) {
	repo.write("targets/t0000/main.tf", fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  count = %d\n  input = \"object ${count.index}\"\n}\n", count))
	repo.commit()
	instances := make([]string, count)
	for i := range instances {
		instances[i] = fmt.Sprintf(`{"index_key": %d, "schema_version": 0, "attributes": {"id": "object-%[1]d", "triggers_replace": null,
			"input": {"value": "old", "type": "string"}, "output": {"value": "old", "type": "string"}}}`, i)
	}
	repo.write("../data/state/shop/terraform/default/shop/default/default/t0000/terraform.tfstate", `{"version": 4, "terraform_version": "1.11.5",
		"serial": 1, "lineage": "bench", "outputs": {}, "resources": [{"mode": "managed", "type": "terraform_data", "name": "a",
		"provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [`+strings.Join(instances, ",")+"]}]}")
}

func BenchmarkLargePlan(b *testing.B) {
	r := newRig(b)
	planned := func(objects int) func() float64 {
		return func() float64 {
			p := r.repository(1, threeData).serve()
			defer p.stop()
			p.manyObjects(objects)
			if _, run := p.start(1, "plan"); run.Targets[0].Reason != fmt.Sprint(objects, " Update.") || len(run.Targets[0].Changes) != objects {
				r.Fatalf("the result lists %d changes, want %d: %s", len(run.Targets[0].Changes), objects, run.Targets[0].Reason)
			}
			return p.peakMB()
		}
	}
	// One round will do: memory varies little, and OpenTofu takes minutes over this plan.
	mb := alternate(1, planned(1), planned(2500), planned(10_000))
	r.row("A plan that updates 10,000 objects", "%.0f MB | over the %.0f MB for one object, %.1f× the growth for 2,500 (%.0f MB)",
		mb[2], mb[0], r.atMost("×quarter", (mb[2]-mb[0])/(mb[1]-mb[0]), 5), mb[1])
}

func BenchmarkLargeLog(b *testing.B) {
	r := newRig(b)
	logging := func(megabytes int) func() float64 {
		return func() float64 {
			p := r.repository(1, func(repo *repository, dir string, _ int) {
				repo.write(dir+"/main.tf", fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"yes %s | head -c %d000000\" }\n}\n",
					strings.Repeat("x", 999), megabytes))
			}).serve()
			defer p.stop()
			p.apply(1)
			p.wantObjects(1)
			return p.peakMB()
		}
	}
	mb := alternate(r.rounds, logging(100), logging(10))
	r.row("A log of 100 MB", "%.0f MB | %.2f× the worker's memory for one of 10 MB (%.0f MB)", mb[0], r.atMost("×tenth", mb[0]/mb[1], 1.5), mb[1])
}
