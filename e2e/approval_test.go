package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func needingApproval(t *testing.T) *world {
	w := newWorld(t)
	w.objects("a", "one")
	w.write("targets/a/target.yaml", "approval: required\n")
	w.commit()
	return w
}

func TestOnlyTheAwaitedDigestApproves(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	first := w.worker()
	rejected := w.starter("apply")
	old := w.awaited(slot)
	w.starter("reject", "a", "--digest", old, "--by", "a reviewer").status()
	w.wantIn(rejected.want(2, "a=Blocked").Targets[0].Reason, "a reviewer rejected")

	p := w.starter("apply")
	digest := w.awaited(slot, old)
	p.says("starter approve --target a --digest " + digest)
	for _, body := range []string{
		fmt.Sprintf(`{"digest": %q, "by": "a replay"}`, old), `{"digest": "", "by": "x"}`, fmt.Sprintf(`{"digest": %q}`, digest),
		fmt.Sprintf("%q", digest), `{"digest": 7}`, `[]`, `null`,
	} {
		w.signal(slot, "approve", body)
		w.signal(slot, "reject", body)
	}
	w.cli("workflow", "signal", "--workflow-id", slot, "--name", "approve")
	for want, args := range map[int][]string{1: {"--digest", old}, 64: nil} {
		if got := w.starter(append([]string{"approve", "a"}, args...)...).status(); got != want {
			t.Fatalf("approve %q exited with %d, want %d", args, got, want)
		}
	}
	if s := w.standing("a"); s.Outcome != "Pending" || string(s.Awaiting.Digest) != digest {
		t.Fatalf("it is no longer waiting: %+v", s)
	}
	w.wantEffects()

	// The wait holds no worker and no saved plan.
	first.kill()
	w.must(os.RemoveAll(filepath.Join(w.data, "work")))
	w.worker()
	if approve := w.starter("approve", "a", "--digest", digest, "--by", "an approver"); approve.status() != 0 {
		t.Fatal(approve.said())
	}
	if a := p.want(0, "a=Succeeded").Targets[0].Approval; a.By != "an approver" || string(a.Digest) != digest || !a.Approved {
		t.Fatalf("the approval is recorded as %+v", a)
	}
	w.wantEffects("create one")

	// With nothing to change, nobody is asked. And an approval never stands in for a grant.
	w.starter("apply", "--all").want(0, "a=Succeeded")
	w.objects("a")
	w.commit()
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "No live grant")
}

func TestAWaitEndsWhenThePlanOrMainChanges(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.worker()
	p := w.starter("apply")
	old := w.awaited(slot)
	w.objects("a", "one", "two")
	w.commit()
	w.awaited(slot, old)
	w.approve(slot)
	p.want(0, "a=Superseded")

	w.objects("a", "one", "two", "three")
	w.commit()
	p = w.starter("apply")
	w.awaited(slot)
	w.must(os.RemoveAll(filepath.Join(w.cloud, "objects")))
	w.approve(slot)
	w.wantIn(p.want(2, "a=Blocked").Targets[0].Reason, "The plan has changed", "3 Create")
	w.wantEffects("create one", "create two")
}

func TestAnApprovalTimesOut(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.worker("--approval-timeout", "1s")
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "Nobody approved")
	w.wantIn(strings.Join(w.starter("plan").want(0, "a=Ready").Targets[0].Warnings, ""), "Apply will wait for an approval")
	w.wantEffects()
}

func TestLocalModeAsksInATerminal(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.wantIn(w.local("apply").want(2, "a=Blocked").Targets[0].Next, "in a terminal")
	for _, c := range []struct {
		answer, shown string
		status        int
	}{{"no", "rejected the plan", 2}, {"yes", "Approved by tester@", 0}} {
		w.wantEffects()
		cmd := exec.Command(filepath.Join(binDir, "starter"), "apply", "--local", "--data-dir", w.data)
		cmd.Dir, cmd.Env = w.repo, w.env
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 100})
		w.must(err)
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		screen, answered := "", false
		for buffer := make([]byte, 4096); ; {
			n, err := terminal.Read(buffer)
			if screen += string(buffer[:n]); err != nil {
				break
			}
			if !answered && strings.Contains(screen, "Approve this plan?") {
				_, err = terminal.WriteString(c.answer + "\n")
				answered = err == nil
			}
		}
		_, _ = cmd.Wait(), terminal.Close()
		if w.wantIn(screen, "Create probe_object.one", "a: Running Await approval", c.shown); cmd.ProcessState.ExitCode() != c.status {
			t.Fatalf("%s exited with %d:\n%s", c.answer, cmd.ProcessState.ExitCode(), screen)
		}
	}
	w.wantEffects("create one")
}

func TestAReplaceInAStateThatIsNewNeedsItsGrantAndAnApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backend = fmt.Sprintf("backend \"local\" { path = \"%s/by-hand.tfstate\" }", w.dir)
	w.objects("a", "swap=1")
	w.sh(`cp -r targets/a "$1" && cd "$1" && tofu init && tofu apply -auto-approve`, w.dir+"/by-hand")
	w.objects("a", "swap=2")
	w.commit()
	w.worker()
	w.paste(w.starter("apply").want(2, "a=Blocked").Targets[0])
	w.commit()

	// The state is recorded by now, and a refusal does not make it Pinion's: the Target may still leave.
	refused := w.starter("apply")
	refused.says("not managed before")
	w.signal(slot, "reject", fmt.Sprintf(`{"digest": %q, "by": "x"}`, w.awaited(slot)))
	refused.want(2, "a=Blocked")
	w.wantEffects("create swap")
	w.remove("targets/a")
	w.commit()
	w.starter("apply").want(0, "")
	w.git("revert", "--no-edit", "HEAD")
	approved := w.starter("apply")
	w.approve(slot)
	approved.want(0, "a=Succeeded")

	w.objects("a", "swap=2", "more")
	w.commit()
	w.starter("apply").want(0, "a=Succeeded")
	w.wantEffects("create swap", "delete swap", "create swap", "create more")
}
