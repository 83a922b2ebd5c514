package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// key makes a person's SSH key once, and returns its file.
func (w *world) key(name string) string {
	file := filepath.Join(w.dir, "home", name)
	w.sh(`[ -e "$1" ] || ssh-keygen -q -t "$2" -N "" -f "$1"`, file, map[bool]string{true: "rsa", false: "ed25519"}[name == "dba-2"])
	return file
}

// approvers lists people whose names begin with their group, as dba-1 does.
func (w *world) approvers(names ...string) {
	text := "project: shop\napprovers:\n"
	for _, name := range names {
		group, _, _ := strings.Cut(name, "-")
		text += fmt.Sprintf("  - {name: %s, email: %[1]s@example.com, groups: [%s], ssh_key: %q}\n", name, group, w.sh(`cat "$1.pub"`, w.key(name)))
	}
	w.write("pinion.yaml", text)
}

func (w *world) approveAs(name, digest string, flags ...string) *program {
	p := w.starter(append([]string{"approve", "a", "--digest", digest, "--key", w.key(name)}, flags...)...)
	p.status()
	return p
}

func TestAnApprovalNeedsTheSignaturesOfEnoughOthers(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.write("pinion.yaml", "project: shop\n")
	w.commit()
	w.worker()
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Next, "approvers:", "ssh_key")

	w.approvers("dba-1", "dba-2", "dba-3", "dba-4", "web-1")
	w.write("targets/a/target.yaml", "approval: {from: [dba], count: 3, exclude_authors: true}\n")
	w.sh(`git add --all && git commit --quiet --message Change --author "Someone <dba-4@example.com>"`)
	p := w.starter("apply")
	digest := w.awaited(slot)
	p.says("It needs 3 of: dba-1, dba-2, dba-3.")
	w.approve(slot)
	w.signal(slot, "approve", fmt.Sprintf(`{"digest": %q, "by": "dba-1"}`, digest))
	w.signal(slot, "approve", fmt.Sprintf(`{"digest": %q, "by": "dba-1", "signature": "trust me"}`, digest))
	w.signal(slot, "approve", strings.Replace(w.approveAs("dba-1", "another", "--print").printed(), "another", digest, 1))
	w.signal(slot, "approve", w.starter("reject", "a", "--digest", digest, "--key", w.key("dba-1"), "--print").output())
	for _, name := range []string{"stranger", "web-1", "dba-4"} {
		w.wantIn(w.approveAs(name, digest).said(), "was not accepted", "belongs to nobody who can approve")
	}
	w.wantIn(w.starter("approve", "a", "--digest", digest).output(), "--key", "dba-1")
	if s := w.standing("a"); s.Awaiting == nil || len(s.Awaiting.ApprovedBy) > 0 {
		t.Fatalf("a stands as %+v", s)
	}

	// One signs with a file, one with the agent, and one with OpenSSH alone.
	var first job.Decision
	w.must(json.Unmarshal([]byte(w.approveAs("dba-1", digest).printed()), &first))
	line := "approve shop/default/a " + digest
	w.sh(`printf %s "$2" >../signature && echo "$1" | ssh-keygen -Y check-novalidate -n pinion -s ../signature`, line, string(first.Signature))
	w.wantIn(w.approveAs("dba-1", digest).said(), "dba-1 has approved this plan already")
	w.wantIn(w.sh(`ssh-agent -T sh -c 'ssh-add -q "$0" && starter approve a --digest "$1"' "$1" "$2"`, w.key("dba-2"), digest),
		"as dba-2", "Approved so far by dba-1, dba-2. It needs 1 more of: dba-3.")
	w.wantEffects()
	w.signal(slot, "approve", fmt.Sprintf(`{"digest": %q, "signature": %q}`, digest, w.sh(`echo "$1" | ssh-keygen -q -Y sign -n pinion -f "$2"`, line, w.key("dba-3"))))
	if a := p.want(0, "a=Succeeded").Targets[0].Approval; !a.Proven {
		t.Fatalf("the approval is recorded as %+v", a)
	}
	w.wantEffects("create one")
	w.wantIn(w.sh("starter history a"), "dba-1, dba-2, dba-3")
}

func TestAGuardCannotRemoveItself(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.approvers("ops-1")
	w.commit()
	w.worker()
	p := w.starter("apply")
	w.approveAs("ops-1", w.awaited(slot))
	p.want(0, "a=Succeeded")

	w.git("checkout", "--quiet", "-b", "open-door")
	w.remove("targets/a/target.yaml")
	w.approvers("ops-1", "ops-2")
	w.objects("a", "one", "two")
	w.commit()
	w.wantIn(strings.Join(w.starter("plan", "--ref", "open-door").want(0, "a=Ready").Targets[0].Warnings, ""), "loosens its approval, from required to none", "ops-2")
	w.sh("git checkout --quiet main && git merge --quiet open-door")
	p = w.starter("apply")
	digest := w.awaited(slot)
	w.wantIn(w.approveAs("ops-2", digest).said(), "was not accepted")
	w.wantEffects("create one")
	w.signal(slot, "approve", w.approveAs("ops-1", digest, "--print").printed())
	p.want(0, "a=Succeeded")

	w.objects("a", "one", "two", "three")
	w.commit()
	w.starter("apply").want(0, "a=Succeeded")
	w.wantEffects("create one", "create two", "create three")
}

func TestAGuardOutlastsANewNameAndARejection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("note.yml", "- {hosts: localhost, connection: local, gather_facts: false, tasks: [{command: gate playbook}]}\n")
	w.write("targets/web/target.yaml", "approval: required\nplaybooks: [note.yml]\n")
	w.commit()
	w.devWorker()
	p := w.starter("apply")
	w.awaited(slotOf("web"))
	w.until("Temporal's search finds the Target that waits", func() bool {
		return strings.Contains(w.cli("workflow", "list", "--query", "PinionOutcome = 'Pending' AND ExecutionStatus = 'Running'"), slotOf("web"))
	})
	w.approve(slotOf("web"))
	p.want(0, "web=Succeeded")

	w.remove("targets/web")
	for _, comment := range []string{"# renamed", "# once more"} {
		w.write("targets/a/target.yaml", "playbooks: [note.yml]\nvariables: {why: '"+comment+"'}\n")
		w.commit()
		p = w.starter("apply")
		p.says("it loosens its approval")
		w.starter("reject", "a", "--digest", w.awaited(slot)).status()
		p.want(2, "a=Blocked")
	}
	if n := count(w.lines("calls"), "playbook"); n != 1 {
		t.Fatalf("the playbook has run %d times", n)
	}
}

func TestAChildThatIsStartedByHandAuthorisesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "one")
	w.write("note.yml", "- {hosts: localhost, connection: local, gather_facts: false, tasks: [{command: gate playbook}]}\n")
	w.write("targets/a/target.yaml", "approval: required\nplaybooks: [note.yml]\n")
	w.objects("unselected", "two")
	w.commit()
	w.worker()
	w.git("checkout", "--quiet", "-b", "unguarded")
	w.remove("targets/a/target.yaml")
	w.commit()
	plan := w.starter("plan", "--ref", "unguarded").want(0, "a=Ready")
	w.git("checkout", "--quiet", "main")
	p := w.starter("apply", "--target", "a")
	w.awaited(slot)
	var work job.Work
	w.must(json.Unmarshal(w.inputOf(slot), &work))
	byHand := func(kind, id string, input any) string {
		text, err := json.Marshal(input)
		w.must(err)
		return w.sh(`temporal workflow execute --task-queue pinion --type "$1" --workflow-id "$2" --input "$3" || true`, kind, id, string(text))
	}

	holder, _ := w.execution(slot, "")
	w.wantIn(byHand("Selfhost", "by-hand", job.Delivery{
		Attempt: job.Attempt{Work: work, Number: 1, Holder: record.Holder(holder)}, Cleared: job.Cleared{Writes: []record.Write{{Name: result.RunPlaybook("note.yml"), Kind: record.PlaybookKind, Subject: "note.yml"}}},
	}), "no preview that may be carried out")
	w.starter("stop", "a").status()
	p.want(1, "a=Failed")

	for _, item := range []job.Item{{Name: "a"}, {Name: "a", Named: true, Forced: true, Renames: "old"}, {Name: "unselected", Named: true, Forced: true}} {
		w.wantIn(byHand("Target", slotOf(string(item.Name)), job.Work{Run: work.Run, Item: item}), "No worker has selected this work")
	}
	work.Run.Revision, work.Declaration.Approval = plan.Revision, false
	w.wantIn(byHand("Target", slot, work), "No worker has pinned this commit")
	work.Run.ID, work.Run.Execution, work.Run.Operation = plan.Run, plan.Execution, result.Apply
	w.wantIn(byHand("Target", slot, work), "No worker has pinned this commit")
	if w.wantEffects(); count(w.lines("calls"), "playbook") > 0 {
		t.Fatal("the playbook has run")
	}
}

func (w *world) inputOf(id string) []byte {
	var history struct {
		Events []struct {
			WorkflowExecutionStartedEventAttributes struct {
				Input struct{ Payloads []struct{ Data []byte } }
			}
		}
	}
	w.must(json.Unmarshal([]byte(w.cli("workflow", "show", "--workflow-id", id, "--output", "json")), &history))
	return history.Events[0].WorkflowExecutionStartedEventAttributes.Input.Payloads[0].Data
}
