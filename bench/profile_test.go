package bench

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// BenchmarkProfile says where the CPU time of a first Apply goes.
func BenchmarkProfile(b *testing.B) {
	newRig(b).profile("CPU for a small Target", 100, threeData, "GOGC=400")
}

func BenchmarkAWSProfile(b *testing.B) {
	r := newRig(b)
	r.profile("CPU for an AWS root", len(awsRoots), r.onAWS(), "GOGC=400")
}

// profile also runs the bare loop: as it is, and then with each setting added to those before.
func (r *rig) profile(work string, targets int, declare root, settings ...string) {
	r.ReportMetric(0, "ns/op")
	var tofu, temporal, worker []float64
	measures := []func() float64{func() float64 {
		p := r.repository(targets, declare).serve()
		defer p.stop()
		before := p.cpu()
		starter := childrenCPU(func() { p.apply(targets) })
		after := p.cpu()
		tofu, temporal, worker = append(tofu, after.tofu-before.tofu), append(temporal, after.temporal-before.temporal), append(worker, after.worker-before.worker)
		return starter
	}}
	for n := range len(settings) + 1 {
		with := *r
		with.env = slices.Concat(r.env, settings[:n])
		measures = append(measures, func() float64 { return childrenCPU(with.repository(targets, forPeers(declare)).bareLoop) })
	}
	medians := alternate(r.rounds, measures...)
	each := func(seconds float64) string { return fmt.Sprintf("%.0f ms", seconds*1000/float64(targets)) }
	bare := each(medians[1])
	for i, setting := range settings {
		bare += fmt.Sprintf(", %s with %s", each(medians[2+i]), setting)
	}
	r.row(work, "OpenTofu %s, Temporal %s, the worker %s, starter %s | the bare loop %s",
		each(median(tofu)), each(median(temporal)), each(median(worker)), each(medians[0]), bare)
}

func childrenCPU(work func()) float64 {
	spent := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // It fails only for a wrong argument.
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	before := spent()
	work()
	return spent() - before
}

// spent is CPU time in seconds. OpenTofu's includes its providers'.
type spent struct{ tofu, temporal, worker float64 }

// cpu is what has been spent so far. OpenTofu is the worker's children that have ended, and Temporal the one left.
func (p *pinion) cpu() (s spent) {
	times := func(pid string) (own, children float64) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		p.must(err)
		var ticks [4]float64
		_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))[12:16], " "), &ticks[0], &ticks[1], &ticks[2], &ticks[3])
		p.must(err)
		return (ticks[0] + ticks[1]) / 100, (ticks[2] + ticks[3]) / 100
	}
	pid := fmt.Sprint(p.worker.Process.Pid)
	s.worker, s.tofu = times(pid)
	s.temporal, _ = times(strings.TrimSpace(string(p.run(".", "pgrep", "-P", pid, "-f", "start-dev"))))
	return s
}
