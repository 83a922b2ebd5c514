package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/testbed"
)

// inOrder has pre in staging, with a check that a gate can hold, and app in prod.
func (w *world) inOrder(soak string) {
	w.write("pinion.yaml", openSettings+"environments: {prod: {after: staging, soak: "+soak+"}}\n")
	w.write("targets/pre/target.yaml", "environment: staging\nverify: [{command: [gate, smoke], retries: 0, timeout: 5m}]\n")
	w.write("targets/app/target.yaml", "environment: prod\n")
	w.objects("pre", "pre")
	w.objects("app", "app")
}

func (w *world) printedBy(answer any, args ...string) {
	w.t.Helper()
	p := w.starter(args...)
	p.status()
	if err := json.Unmarshal([]byte(p.printed()), answer); err != nil {
		w.t.Fatalf("%q: %v\n%s", args, err, p.said())
	}
}

func TestAPromotionOutlivesItsWorkerAndStopsAtAFailedCheck(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inOrder("4s")
	first := w.commit()
	worker := w.worker()
	w.starter("apply", "--env", "staging").want(0, "pre=Succeeded")
	w.hold("smoke")
	promoting := w.starter("promote")
	w.reached("smoke")
	worker.kill()
	w.wantEffects("create pre")
	w.release("smoke")
	w.worker()
	w.wantIn(outcomes(promoting.want(0, "").Environments[1]), "app=Succeeded")
	w.wantEffects("create pre", "create app")

	w.inOrder("1h")
	w.objects("pre", "pre", "pre2")
	w.objects("app", "app", "app2")
	w.commit()
	left := w.starter("promote", "--wait", "1m").want(2, "")
	var status struct{ Environments []job.EnvironmentStatus }
	w.printedBy(&status, "status")
	if prod := status.Environments[1]; string(prod.Revision) != first || *prod.Behind != 1 || prod.Cause != result.Soaking || prod.Promotion != left.Run || prod.Until.IsZero() {
		t.Fatalf("%+v", prod)
	}
	w.fail("smoke")
	w.wantIn(w.starter("promote").want(1, "").Reason, "prod Failed", "pre: The check gate smoke failed")
	w.wantEffects("create pre", "create app", "create pre2")
}

func TestGivingATargetAnEnvironmentKeepsWhatIsKnownOfIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("app", "x=1")
	w.objects("rest", "rest")
	w.commit()
	w.worker("--ledger", testbed.Postgres(t).URL)
	w.starter("apply").want(0, "app=Succeeded rest=Succeeded")
	w.objects("app", "x=2")
	w.permit("app", "once", "replace: [probe_object.x]")
	old := w.commit()
	w.starter("apply").want(0, "app=Succeeded")

	w.write("targets/app/target.yaml", "environment: prod\n")
	w.objects("app", "x=3")
	w.commit()
	for _, op := range []string{"plan", "apply"} {
		if app := w.starter(op, "--env", "prod").want(2, "app=Blocked").Targets[0]; !strings.Contains(app.Reason, "once is closed") || strings.Contains(strings.Join(app.Warnings, " "), "ledger recorded") {
			t.Fatalf("%s: %+v", op, app)
		}
		w.starter(op).want(0, "")
	}
	w.objects("app", "x=2")
	w.commit()
	w.starter("apply", "--env", "prod").want(0, "app=Succeeded")
	w.starter("apply", "--ref", old).want(0, "app=Superseded")
	var history struct{ Attempts []record.Entry }
	w.printedBy(&history, "history", "app", "--env", "prod")
	if len(history.Attempts) != 4 || history.Attempts[0].Attempt != 4 || len(history.Attempts[2].Spent) != 1 {
		t.Fatalf("%+v", history.Attempts)
	}

	w.git("mv", "targets/app", "targets/web")
	w.write("targets/web/target.yaml", "environment: dev\nstate_key: "+string(w.standing("app").StateKey)+"\n")
	w.commit()
	w.wantIn(w.starter("apply", "--env", "dev").want(2, "web=Blocked").Targets[0].Reason, "Its state belongs to app in prod")
	w.wantIn(w.starter("promote").want(2, "").Reason, "prod Blocked")
	w.wantEffects("create x", "create rest", "delete x", "create x")
}
