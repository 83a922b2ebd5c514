package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"pinion/internal/rules/result"
	"pinion/internal/testbed"
)

// pinion is a standing worker --dev on a repository.
type pinion struct {
	*repository
	address string
	worker  *exec.Cmd
	stop    func()
}

func (repo *repository) serve(flags ...string) *pinion {
	port := testbed.FreePort(repo)
	p := &pinion{repository: repo, address: fmt.Sprint("127.0.0.1:", port)}
	p.worker, p.stop = repo.startWorker(append([]string{"--dev", "--port", fmt.Sprint(port)}, flags...)...)
	return p
}

func (repo *repository) startWorker(flags ...string) (_ *exec.Cmd, stop func()) {
	log, err := os.CreateTemp(filepath.Dir(repo.dir), "worker-*.log")
	repo.must(err)
	defer log.Close()
	cmd := repo.command(repo.dir, filepath.Join(repo.bin, "worker"),
		slices.Concat([]string{"--repo", ".", "--data-dir", repo.data, "--capacity", fmt.Sprint(repo.parallel)}, repo.flags, flags)...)
	cmd.Stderr = log
	repo.must(cmd.Start())
	stop = sync.OnceFunc(func() { _ = cmd.Process.Signal(syscall.SIGTERM); _ = cmd.Wait() })
	repo.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if said, _ := os.ReadFile(log.Name()); strings.Contains(string(said), "The worker is ready") {
			return cmd, stop
		} else if time.Now().After(deadline) {
			repo.Fatalf("the worker did not start:\n%s", said)
		}
	}
}

// start times one operation, which must end well and list so many Targets.
func (p *pinion) start(targets int, args ...string) (took float64, run result.Run) {
	p.Helper()
	var output []byte
	took = seconds(func() {
		output = p.run(p.dir, filepath.Join(p.bin, "starter"), append(args, "--json", "--address", p.address)...)
	})
	p.must(json.Unmarshal(output, &run))
	if len(run.Targets) != targets {
		p.Fatalf("%s lists %d Targets, want %d", run.Run, len(run.Targets), targets)
	}
	return took, run
}

func (p *pinion) apply(targets int) float64 {
	p.Helper()
	took, _ := p.start(targets, "apply")
	return took
}

// changeOne times the Apply of a commit that updates one Target.
func (p *pinion) changeOne(declare root) float64 {
	text := p.change(declare)
	took := p.apply(1)
	p.wantInState(text)
	return took
}

// peakMB is the most memory that the worker has ever held. Temporal and OpenTofu are other processes.
func (p *pinion) peakMB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.worker.Process.Pid))
	p.must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	p.must(err)
	return kib * 1024 / 1e6
}

// history is the size of a run's own history, as Temporal tells it.
func (p *pinion) history(run result.RunID) (events, megabytes float64, children int) {
	var described struct {
		WorkflowExecutionInfo struct {
			HistoryLength, HistorySizeBytes float64 `json:",string"`
		}
	}
	where := []string{"--workflow-id", string(run), "--address", p.address, "--output", "json"}
	p.must(json.Unmarshal(p.run(p.dir, "temporal", append([]string{"workflow", "describe"}, where...)...), &described))
	shown := p.run(p.dir, "temporal", append([]string{"workflow", "show"}, where...)...)
	info := described.WorkflowExecutionInfo
	return info.HistoryLength, info.HistorySizeBytes / 1e6, strings.Count(string(shown), "EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED")
}
