package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/result"
)

// Held up by one failure, no Target waits for the server, and so all that the run has to say of them comes at once.
func TestTheLargestEnvironmentKeepsItsWholeResult(t *testing.T) {
	t.Parallel()
	const targets = 2000
	w := newWorld(t)
	w.write("targets/base/main.tf", "output \"broken\" { value = var.missing }\n")
	name := func(n int) string { return fmt.Sprintf("%s-%04d", strings.Repeat("service", 8), n) }
	rows := []string{"namespace: base"}
	for n := 1; n < targets; n++ {
		upstreams := []string{"base"}
		for earlier := 1; earlier < min(n, 21); earlier++ {
			upstreams = append(upstreams, name(earlier))
		}
		rows = append(rows, fmt.Sprintf("namespace: %s, root: targets/base, depends_on: [%s]", name(n), strings.Join(upstreams, ", ")))
	}
	w.matrix("", rows...)
	w.commit()
	w.worker()

	p := w.starter("apply", "--env", "prod")
	run := p.result()
	if blocked := strings.Count(outcomes(run), "=Blocked"); p.status() != 1 || blocked != targets-1 || run.TargetsOmitted != 0 {
		t.Fatalf("status %d, %d Blocked, %d omitted: %s", p.status(), blocked, run.TargetsOmitted, run.Reason)
	}
	if last := run.Targets[targets-1]; last.Outcome != result.Blocked || len(last.DependsOn) != 21 {
		t.Errorf("the last Target is %+v", last)
	}
	w.wantIn(p.said(), name(targets-1)+": Blocked")
}

func TestAFullWorkerLeavesWorkToAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("slow", "slow")
	w.objects("quick", "quick")
	w.commit()
	w.worker("--capacity", "1")
	w.hold("before-create-slow")
	slow := w.starter("apply", "--target", "slow")
	w.reached("before-create-slow")

	quick := w.starter("apply", "--target", "quick")
	w.until("its plan is asked for", func() bool {
		return strings.Contains(w.sh(`temporal workflow describe --workflow-id "$1" 2>&1 || true`, slotOf("quick")), "Create saved plan")
	})
	w.worker("--capacity", "1")
	quick.want(0, "quick=Succeeded")
	w.wantEffects("create quick")
	w.release("before-create-slow")
	slow.want(0, "slow=Succeeded")
}
