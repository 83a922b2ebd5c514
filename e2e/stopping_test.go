package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"pinion/internal/testbed"
)

// twoInARow is a Target that is held in its first write, and one that follows it.
func twoInARow(t *testing.T) *world {
	w := newWorld(t)
	w.objects("a", "slow")
	w.objects("b", "later")
	w.write("targets/b/target.yaml", "depends_on: [a]\n")
	w.commit()
	w.hold("before-create-slow")
	return w
}

func (w *world) wantGone(pids ...int) {
	w.t.Helper()
	for _, pid := range pids {
		w.until(fmt.Sprintf("process %d has gone", pid), func() bool { return !alive(pid) })
	}
}

func TestCtrlCLetsAWriteFinishAndStartsNoFurtherTarget(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"local", "standing"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := twoInARow(t)
			start := w.local
			if mode == "standing" {
				w.worker()
				start = w.starter
			}
			p := start("apply")
			tofu, provider := w.reached("before-create-slow")
			p.signal(syscall.SIGINT)
			p.says("Cancelling")
			w.release("before-create-slow")
			w.wantIn(p.want(1, "a=Succeeded b=Failed").Targets[1].Reason, "cancelled")
			w.wantEffects("create slow")
			w.wantGone(tofu, provider)
		})
	}
}

func TestADrainingWorkerLetsAWriteFinish(t *testing.T) {
	t.Parallel()
	w := twoInARow(t)
	worker := w.worker()
	p := w.starter("apply")
	w.reached("before-create-slow")
	worker.signal(syscall.SIGTERM)
	worker.says("Draining")
	w.release("before-create-slow")
	if worker.status() != 0 {
		t.Fatal(worker.said())
	}
	w.wantEffects("create slow")
	w.worker()
	p.want(0, "a=Succeeded b=Succeeded")
	w.wantEffects("create slow", "create later")
}

func TestADrainingWorkerInterruptsAtItsDeadline(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "quick", "slow")
	w.commit()
	w.hold("before-create-slow")
	worker := w.worker("--drain", "1s")
	p := w.starter("apply")
	tofu, provider := w.reached("before-create-slow")
	w.until("quick is made", func() bool { return len(w.effects()) == 1 })
	worker.signal(syscall.SIGTERM)
	worker.status()
	w.wantGone(tofu, provider)

	w.release("before-create-slow")
	w.worker()
	a := p.want(1, "a=Failed").Targets[0]
	if w.wantIn(a.Reason, "interrupted after 1 of 2 changes"); a.Uncertain || a.Changes[0].Status != "done" || a.Changes[1].Status != "unfinished" {
		t.Fatalf("the report is not what happened: %+v", a)
	}
	w.starter("apply").want(0, "a=Succeeded")
	w.wantEffects("create quick", "create slow")
}

func TestAWriteIsInterruptedWhenItsLeaseCannotBeRenewed(t *testing.T) {
	t.Parallel()
	w := twoInARow(t)
	w.worker()
	p := w.starter("apply")
	tofu, provider := w.reached("before-create-slow")
	unlock := w.lockLedger()
	w.wantGone(tofu, provider)
	unlock()
	w.wantIn(p.want(1, "a=Failed b=Blocked").Targets[0].Reason, "OpenTofu was interrupted")
	w.wantEffects()
}

func TestAKillDuringACreateIsUncertainAndNeverRetried(t *testing.T) {
	t.Parallel()
	w := twoInARow(t)
	w.write("targets/a/reads.tf", `output "any" { value = fileexists(base64decode("eA==")) }`)
	w.commit()
	w.holdWith("before-create-slow", "stubborn")
	p := w.local("apply")
	tofu, provider := w.reached("before-create-slow")
	p.signal(syscall.SIGSTOP)
	w.must(syscall.Kill(-tofu, syscall.SIGKILL))
	p.kill()
	w.wantGone(tofu, provider)
	w.release("before-create-slow")

	if s := w.standing("a", "--local", "--data-dir", w.data); !s.Uncertain || s.Outcome != "Failed" {
		t.Fatalf("status says %+v", s)
	}
	// Its fingerprint covers the whole repository, and still this is no change to it.
	w.write("README.md", "Unrelated.")
	w.commit()
	a := w.local("apply").want(2, "a=Blocked b=Blocked").Targets[0]
	if w.wantIn(a.Reason+a.Next, "In flight: probe_object.slow", "--local", "--target a"); !a.Uncertain {
		t.Fatal("it is not marked uncertain")
	}
	w.write("targets/a/target.yaml", "retire: true\n")
	w.commit()
	w.wantIn(w.local("apply", "--target", "a").want(2, "a=Blocked").Targets[0].Reason, "outside the state: probe_object.slow")
	w.git("revert", "--no-edit", "HEAD")
	w.wantEffects()
	w.local("apply", "--target", "a").want(0, "a=Succeeded")
	w.local("apply").want(0, "b=Succeeded")
}

func TestProofAnAmbiguousDestructiveRetryNeedsRenewedPermission(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.blind("a", "1")
	w.objects("a")
	w.commit()
	w.worker()
	w.starter("apply").want(0, "a=Succeeded")
	w.blind("a", "2")
	w.objects("a", "slow")
	w.permit("a", "once", "replace: [terraform_data.blind]")
	w.commit()
	w.hold("before-create-slow")
	p := w.starter("apply")
	tofu, provider := w.reached("before-create-slow")
	w.until("blind is replaced", func() bool { return count(w.effects(), "delete blind") == 1 })
	w.must(syscall.Kill(tofu, syscall.SIGKILL))
	w.wantIn(p.want(1, "a=Failed").Targets[0].Reason, "uncertain: OpenTofu was killed", "probe_object.slow")
	w.wantGone(provider)
	w.release("before-create-slow")

	// Deleting the grant is no change that ends the block, and adding it again revives nothing.
	w.remove("permissions")
	w.commit()
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "uncertain")
	w.git("revert", "--no-edit", "HEAD")
	a := w.starter("apply", "--target", "a").want(2, "a=Blocked").Targets[0]
	w.wantIn(a.Reason, "The grant of once is spent")
	w.wantEffects("delete blind")
	w.paste(a)
	w.commit()
	w.starter("apply").want(0, "a=Succeeded")
}

func TestAnotherWorkerPlansAgainWhenTheSavedPlanIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "swap=1")
	w.objects("other", "read")
	w.commit()
	first := w.worker("--capacity", "1")
	w.starter("apply").want(0, "a=Succeeded other=Succeeded")
	w.objects("a", "swap=2")
	w.permit("a", "once", "replace: [probe_object.swap]")
	w.commit()

	// A Plan takes the worker's only turn just after the plan is saved, and so keeps the write from beginning.
	w.hold("before-read-swap")
	w.hold("before-read-read")
	p := w.starter("apply")
	w.reached("before-read-swap")
	plan := w.starter("plan", "--target", "other")
	w.until("the Plan waits for its turn", func() bool {
		return strings.Contains(w.cli("workflow", "describe", "--workflow-id", plan.id(), "--output", "json"), "lastHeartbeatTime")
	})
	w.release("before-read-swap")
	w.reached("before-read-read")
	w.until("the slot has a child", func() bool {
		return strings.Contains(w.cli("workflow", "describe", "--workflow-id", slot), "selfhost/")
	})
	first.kill()
	w.release("before-read-read")
	w.must(os.Remove(filepath.Join(w.cloud, "calls")))

	w.worker()
	p.want(0, "a=Succeeded")
	plan.want(0, "other=Ready")
	if calls := w.lines("calls"); count(calls, "tofu-plan") != 2 || count(calls, "tofu-apply") != 1 {
		t.Fatalf("the second worker ran %q", calls)
	}
	w.wantEffects("create swap", "create read", "delete swap", "create swap")
}

func TestTwoLocalRunsAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	w := twoInARow(t)
	first := w.local("apply")
	w.reached("before-create-slow")
	second := w.local("apply")
	second.says("Waiting for another starter --local")
	w.release("before-create-slow")
	first.want(0, "a=Succeeded b=Succeeded")
	second.want(0, "")
	w.wantEffects("create slow", "create later")
}

func TestFiftyRunsSomeKilledLeaveOnlyTheOneSpareCheckout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("targets/a/main.tf", `resource "terraform_data" "a" {}`)
	w.write("targets/a/ballast", strings.Repeat("x", 2<<20))
	w.commit()
	for range 5 {
		w.hold("tofu-plan")
		p := w.local("apply")
		w.reached("tofu-plan")
		p.kill()
		w.release("tofu-plan")
	}
	w.worker()
	for i := range 45 {
		if i%5 == 0 {
			w.starter("apply", "--all").want(0, "a=Succeeded")
		} else {
			w.starter("apply").want(0, "")
		}
	}
	if left := w.sh(`find "$1/work" -mindepth 2 -maxdepth 3`, w.data); !regexp.MustCompile(`^\S+\n\S+/spare$`).MatchString(left) {
		t.Fatalf("left behind:\n%s", left)
	}
}

func TestTheDevelopmentWorkerAndAQueueWithNoWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("targets/a/main.tf", `resource "terraform_data" "a" {}`)
	w.commit()
	port, listen := testbed.FreePort(t), fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t))
	dev := w.launch(filepath.Join(binDir, "worker"), "--dev", "--repo", ".", "--data-dir", w.data, "--port", fmt.Sprint(port), "--listen", listen)
	dev.says("The worker is ready")
	get := func(url string) string {
		reply, err := http.Get(url)
		w.must(err)
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return fmt.Sprint(reply.StatusCode, " ", string(body))
	}
	w.wantIn(get("http://"+listen+"/healthz"), "200 ok")

	address := fmt.Sprintf("127.0.0.1:%d", port)
	detached := w.starter("apply", "--detach", "--address", address).want(0, "")
	w.wantIn(w.cli("workflow", "result", "--address", address, "--workflow-id", string(detached.Run)), "Succeeded")
	w.wantIn(w.cli("workflow", "show", "--address", address, "--workflow-id", string(detached.Run), "--output", "json"), `"v9.8.7"`)
	shown := w.starter("show", "--run", string(detached.Run), "--address", address).want(0, "a=Succeeded")
	w.wantIn(get(shown.Targets[0].Details), "200 ", "<html")
	w.until("the slot can be found", func() bool {
		query := fmt.Sprintf("PinionProject = 'shop' AND PinionEnvironment = 'default' AND PinionTarget = 'a' AND PinionOutcome = 'Succeeded' AND PinionRevision = '%s'", shown.Revision)
		return strings.Contains(w.cli("workflow", "list", "--address", address, "--query", query), slot)
	})
	w.wantIn(w.local("apply").want(1, "").Reason, "--dev is using the data directory", address)
	dev.signal(syscall.SIGTERM)
	dev.status()
	w.wantIn(w.starter("apply", "--address", address).want(1, "").Reason, "cannot be reached")

	// Neither a queue that never had a worker nor one whose worker has died keeps the run for later.
	w.serve()
	w.wantIn(w.starter("apply").want(1, "").Reason, "o worker listens on the task queue pinion,")
	worker := w.worker("--role", "apply")
	w.wantIn(w.starter("plan").want(1, "").Reason, "pinion-plan")
	worker.kill()
	w.wantIn(w.starter("apply", "--all").want(1, "").Reason, "o worker listens")
	if open := w.cli("workflow", "list", "--query", "ExecutionStatus = 'Running'"); strings.Contains(open, "apply/") {
		t.Fatalf("still open:\n%s", open)
	}
}
