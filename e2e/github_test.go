package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"
)

// scriptsOf lists each job's run: steps.
func (w *world) scriptsOf(file string) map[string][]string {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	w.must(yaml.Unmarshal([]byte(w.sh(`cat ".github/workflows/$1"`, file)), &workflow))
	scripts := map[string][]string{}
	for id, job := range workflow.Jobs {
		for _, step := range job.Steps {
			scripts[id] = append(scripts[id], step.Run)
		}
	}
	return scripts
}

func (w *world) wantValidWorkflows() {
	w.t.Helper()
	w.sh("actionlint")
	if all := fmt.Sprint(w.scriptsOf("plan.yml"), w.scriptsOf("apply.yml"), w.scriptsOf("drift.yml"), w.sh("cat "+installAction)); strings.Contains(all, "${{") {
		w.t.Fatalf("an expression is pasted into a script:\n%s", all)
	}
	if got := w.sh("echo $(ls .github/workflows)"); got != "apply.yml drift.yml plan.yml" {
		w.t.Fatalf("the workflows are %s", got)
	}
}

func TestGitHubWorkflows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const big = "resource \"terraform_data\" \"big\" {\n  input = %s\n}\n"
	w.write("targets/net/main.tf", fmt.Sprintf(big, `"small"`))
	w.write("targets/net/old.tf", "resource \"terraform_data\" \"old\" {}\n")
	w.write("targets/app/main.tf", fmt.Sprintf(big, `"small"`))
	w.write("targets/app/target.yaml", "depends_on: [net]\n")
	w.serve() // The jobs are given no namespace.
	h := w.github()
	w.wantValidWorkflows()
	w.worker()

	t.Log("no archive, and a wrong sum")
	w.wantIn(h.push().want("apply=failure").log("apply"), "write the URL of a Pinion archive in "+installAction)
	h.pin(h.stub, strings.Repeat("0", 64))
	w.wantIn(h.push().want("apply=failure").log("apply"), "did NOT match")
	h.pinStub()
	if said := w.sh("starter init --github"); strings.Contains(said, "Kept") || w.git("status", "--porcelain") != "" {
		t.Fatalf("init minds the archive's name:\n%s", said)
	}

	t.Log("a pull request, and its merge with a release's own archive")
	w.git("switch", "--quiet", "--create", "change")
	w.write("targets/net/more.tf", "locals {}\n")
	w.write("targets/app/more.tf", "locals {}\n")
	h.pullRequest(ownRepository).want("check=success plan=success result=success", "| `net` | Ready |", "| 0 | 2 | 0 | 0 | 0 | 0 |")
	w.sh("git switch --quiet main && git merge --quiet change")
	release := strings.Fields(w.sh(`cat "$1"/SHA256SUMS`, distDir))
	h.pin(filepath.Join(distDir, release[1]), release[0])
	applied := h.push().want("apply=success", "### Apply / `app`: Succeeded", "`Check permission` Succeeded")
	w.wantIn(applied.log("apply"), "::group::Apply / net: Succeeded", "Log of ")
	h.pinStub()
	h.dispatch("drift.yml", "main", "app").want("drift=success", "## Drift: Clean")

	t.Log("nothing selected")
	w.git("switch", "--quiet", "--force-create", "change")
	h.pullRequest(ownRepository).want("check=success plan=success result=success", "the branch changes nothing")

	t.Log("a fork, with no variables")
	w.git("switch", "--quiet", "--detach")
	w.write("targets/app/main.tf", fmt.Sprintf(big, `"theirs"`))
	fork := h.pullRequest("stranger/shop").want("check=success result=failure untrusted=success", "| `app` | Ready, not planned |")
	w.wantIn(fork.log("result"), "The live Plan is missing", "Its validation: success.")
	if strings.Contains(fork.summary, "`net`") {
		t.Fatalf("the merge base was not found:\n%s", fork.summary)
	}

	t.Log("permission denied, beside 3 MB of a hostile value")
	w.git("switch", "--quiet", "change")
	w.remove("targets/net/old.tf")
	w.write("targets/net/big.txt", "##[error]forged\n::error::forged\n"+strings.Repeat("x", 3<<20))
	w.write("targets/net/main.tf", fmt.Sprintf(big, `file("big.txt")`))
	w.write("targets/app/main.tf", fmt.Sprintf(big, `"other"`))
	denied := h.pullRequest(ownRepository).want("check=success plan=failure result=failure", "    Destroy terraform_data.old\n", "merge this as permissions/")
	w.wantIn(denied.log("plan"), "::error title=Plan%3A Blocked::Plan / net: Blocked.", `##\[error]forged`)
	if len(denied.summary) > 1<<20 || regexp.MustCompile(`(?m)##\[|^\s*::error::`).MatchString(denied.log("plan")) {
		t.Fatalf("a summary of %d bytes, or a forged command in:\n%.9000s", len(denied.summary), denied.log("plan"))
	}
	w.wantIn(denied.log("result"), "Blocked (net, app)")

	t.Log("a manual Apply from another branch, and of a hostile Target")
	forged := filepath.Join(w.dir, "forged")
	w.wantIn(h.dispatch("apply.yml", "$(touch${IFS}"+forged+")", "").want("apply=failure").log("apply"), "from main only")
	log := h.dispatch("apply.yml", "main", "##[error]$(touch "+forged+") --all").want("apply=failure").log("apply")
	if w.wantIn(log, "cannot be a name"); strings.Contains(log, "##[") {
		t.Fatalf("the input got out:\n%s", log)
	}
	w.sh(`test ! -e "$1"`, forged)

	t.Log("a blocked dependency")
	w.sh("git switch --quiet main && git merge --quiet change")
	h.push().want("apply=failure", "### Apply / `net`: Blocked", "### Apply / `app`: Blocked")
}

// No runner leaves these results on request, so the job's script is given them.
func TestPlanResultFailsOnAMissingResult(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("starter init --github")
	script := w.scriptsOf("plan.yml")["result"][0]
	const ready = `{"result": "success", "outputs": {"outcome": "Ready", "revision": %q}}`
	for _, c := range []struct{ check, plan, want string }{
		{"success", fmt.Sprintf(ready, "head"), "Ready at head.\nexit 0"},
		{"skipped", fmt.Sprintf(ready, "head"), "exit 1"},
		{"success", fmt.Sprintf(ready, "older"), "exit 1"},
		{"success", `{"result": "skipped"}`, "exit 1"},
		{"success", `{"result": "cancelled"}`, "exit 1"},
		{"success", `{"result": "success"}`, "exit 1"},
	} {
		needs := fmt.Sprintf(`{"check": {"result": %q}, "plan": %s, "untrusted": {"result": "skipped"}}`, c.check, c.plan)
		w.wantIn(w.sh(`REVISION=head NEEDS=$1 bash -eo pipefail -c "$2"; echo exit $?`, needs, script), c.want)
	}
}

func TestAJobThatTimesOutLeavesItsRunToAwaitAnApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, declared := range map[string]string{"first": "{}", "gated": "{approval: required, depends_on: [first]}", "last": "{depends_on: [gated]}"} {
		w.objects(name, name)
		w.write("targets/"+name+"/target.yaml", declared+"\n")
	}
	w.connect()
	h := w.github()
	h.pinStub()
	w.worker()

	timedOut := h.push()
	digest := w.awaited(slotOf("gated"))
	approve := "starter approve --target gated --digest " + digest
	timedOut.says("apply", approve)
	timedOut.timeOut("apply")
	timedOut.want("apply=failure", "## Apply: Pending", approve, "The run is not cancelled", "To follow it: starter status")
	id := regexp.MustCompile(`apply/shop/\S+`).FindString(timedOut.log("apply"))
	w.wantIn(timedOut.log("apply"), "::error title=Apply%3A Pending::It awaits an approval (gated).", "::error title=Apply%3A Pending::Apply / gated: Pending.")

	t.Log("a job that has waited long enough leaves too")
	w.sh("sed -i.bak 's/exec starter apply/& --wait-for-approval 0/' .github/workflows/apply.yml")
	timedOut.again().want("apply=failure", approve, "it goes on as "+id)
	w.sh("mv .github/workflows/apply.yml.bak .github/workflows/apply.yml")
	w.wantEffects("create first")

	t.Log("and so does one whose run is held up by that one")
	behind := w.starter("apply", "--wait-for-approval", "0", "--target", "gated")
	if run := behind.result(); behind.status() == 0 || outcomes(run) != "gated=Pending" || string(run.Run) == id {
		t.Fatal(behind.said())
	}
	w.wantIn(behind.result().Targets[0].Next, approve)

	t.Log("the job, run again, sees the approval through")
	last := timedOut.again()
	last.says("apply", approve)
	w.approve(slotOf("gated"))
	w.wantIn(last.want("apply=success", "### Apply / `gated`: Succeeded", "### Apply / `last`: Succeeded").log("apply"), id)
	w.wantEffects("create first", "create gated", "create last")
}

func TestASignalCancelsAJobThatWritesAndATerminalThatAwaitsAnApproval(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	w.worker()
	terminal := w.starter("apply")
	terminal.says("To approve")
	old := w.awaited(slotOf("a"))
	terminal.signal(syscall.SIGINT)
	terminal.want(1, "a=Failed")

	w.objects("b", "two")
	w.write("targets/b/target.yaml", "depends_on: [a]\n")
	w.commit()
	w.setenv(map[string]string{"GITHUB_ACTIONS": "true"})
	w.hold("tofu-apply")
	inJob := w.starter("apply")
	w.awaited(slotOf("a"), old)
	inJob.says("To approve")
	w.approve(slotOf("a"))
	w.reached("tofu-apply")
	w.until("the job tells of the write", func() bool { return regexp.MustCompile(`, \d+s\b`).MatchString(inJob.said()) })
	inJob.signal(syscall.SIGINT)
	inJob.says("Cancelling")
	w.release("tofu-apply")
	inJob.want(1, "a=Succeeded b=Failed")
	w.wantEffects("create one")
}

func TestAJobThatHasHeardNothingOfItsOpenRunDoesNotCancelIt(t *testing.T) {
	t.Parallel()
	w := needingApproval(t)
	worker := w.worker()
	w.setenv(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": "1"})
	id := w.starter("apply", "--wait-for-approval", "0").result().Run
	worker.kill()
	w.setenv(map[string]string{"GITHUB_RUN_ATTEMPT": "2"})
	again := w.starter("apply")
	again.says(string(id))
	again.signal(syscall.SIGINT)
	w.wantIn(again.want(1, "").Reason, "not cancelled")
	if history := w.cli("workflow", "show", "--workflow-id", string(id)); strings.Contains(history, "CancelRequested") {
		t.Fatal(history)
	}
}

func TestGitHubJobRunAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("net", "a")
	w.commit()
	w.worker()
	// A folder is no place for a summary, and the verdict must stand.
	w.setenv(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": "7", "GITHUB_JOB": "apply", "GITHUB_STEP_SUMMARY": w.dir})
	attempt := func(n string) *program {
		w.setenv(map[string]string{"GITHUB_RUN_ATTEMPT": n})
		return w.starter("apply")
	}
	w.hold("tofu-apply")
	first := attempt("1")
	id := first.id()
	w.reached("tofu-apply")
	first.kill()
	second := attempt("2")
	second.says(id)
	w.release("tofu-apply")
	second.want(0, "net=Succeeded")
	second.says("GITHUB_STEP_SUMMARY could not be written")
	if third := attempt("3").want(0, ""); string(third.Run) == id {
		t.Fatalf("a run that has ended was taken for a new one: %s", id)
	}
	w.wantEffects("create a")
}

func TestUntrustedPlan(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backend = `backend "http" { address = "http://127.0.0.1:1/state" }`
	w.objects("net", "a")
	w.write("targets/idle/main.tf", "locals {}\n")
	w.commit()
	w.git("switch", "--quiet", "--create", "fork")
	w.objects("net", "a", "b")
	w.write("targets/bad/main.tf", "output \"x\" {\n  value = var.absent\n}\n")
	revision := w.commit()
	seen := filepath.Join(w.dir, "seen")
	w.put(filepath.Join(w.dir, "bin", "tofu"), fmt.Sprintf("#!/bin/sh\nenv >>%q\nexec %q \"$@\"\n", seen, realTofu))
	w.setenv(map[string]string{"CLOUD_TOKEN": "precious"})
	run := w.starter("plan", "--untrusted").want(1, "bad=Failed net=Ready")
	w.wantIn(run.Targets[0].Reason, "absent")
	w.wantIn(run.Next, "starter plan --ref "+revision+" --untrusted")
	w.wantIn(fmt.Sprint(run.Warnings, run.Targets[1].Deferred), "live Plan is missing", "true")
	if env := w.sh(`cat "$1"`, seen); strings.Contains(env, "precious") || strings.Contains(env, filepath.Join(w.dir, "home")) {
		t.Fatalf("OpenTofu could reach a credential:\n%s", env)
	}
	w.wantEffects()
}

func TestInitAdoptsRoots(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.remove("pinion.yaml")
	const root = "terraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key    = %q\n  }\n}\nmodule \"m\" {\n  source = \"../../shared\"\n}\n"
	w.write("prod/dns/main.tf", fmt.Sprintf(root, "old/prod.tfstate"))
	w.write("stage/dns/main.tf", fmt.Sprintf(root, "old/stage.tfstate"))
	w.write("shared/main.tf", "locals {\n  a=1\n}\n")
	w.write("modules/unused/main.tf", "locals {}\n")
	w.write("README.md", "Ours\n")
	w.write(".github/workflows/drift.yml", "Ours\n")
	w.commit()
	w.wantIn(w.sh("starter init --github"), "PINION.md", "Kept .github/workflows/drift.yml", "Left out modules/unused")
	w.sh("git diff --exit-code")
	w.wantIn(w.sh("starter init --github"), "nothing was written")
	w.wantIn(w.sh("starter validate --json"), `"prod-dns"`, `"old/prod.tfstate"`, `"old/stage.tfstate"`)
	w.wantIn(w.sh("starter validate"), "repo/prod is valid: 1 Target", "repo/stage is valid: 1 Target")
	w.wantIn(w.sh("! GITHUB_ACTIONS=true starter validate --format"), "file=shared/main.tf,line=2::", "tofu fmt shared/main.tf")
	w.sh("tofu fmt shared/main.tf && starter validate --format")
}

func TestARootThatComesLaterIsNeverPassedOverInSilence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.remove("pinion.yaml")
	w.write("net/main.tf", "")
	w.write("staged/main.tf", "locals { env = terraform.workspace }\n")
	w.write("theirs/.pinionignore", "")
	w.write("theirs/deep/main.tf", "")
	w.commit()
	w.sh("git branch -m master && git checkout -q -b work")
	w.wantIn(w.sh("starter init --github && starter validate --workflows && cat pinion.yaml"),
		"Left out staged, which uses workspaces", "Merge the workflows last", "valid: 1 Target.", "main_branch: master")
	w.write("later/main.tf", "")
	w.wantIn(w.sh("! starter validate --workflows"), "later: No Target names this root")
	w.wantIn(w.sh("starter init && starter validate --workflows"), "valid: 2 Targets.")
}

func TestInitWithAMatrix(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("pinion.yaml", "project: shop\nmatrix: topology/{environment}.yaml\nproviders: {cloud: {provisioner: terraform}}\n")
	w.write("targets/net/main.tf", "locals {}\n")
	declare := func(env string) {
		w.write("topology/"+env+".yaml", "apiVersion: pinion/v1\nkind: ResourceMatrix\nmetadata: {project: shop, environment: "+env+"}\nspec:\n  resources:\n"+
			"    - {order: 1, namespace: net, management_mode: terraform, provider: cloud, account: a, region: r, profile: p, lifecycle: permanent}\n")
	}
	declare("prod")
	declare("eu.test")
	w.sh("starter init --github && starter validate --env prod --workflows")
	w.wantValidWorkflows()
	w.wantIn(w.sh("cat .github/workflows/*"), "starter apply --env prod", "starter drift --env eu.test", "needs: [check, plan-eu_-test, plan-prod, untrusted]")
	declare("new")
	w.wantIn(w.sh("! starter validate --env prod --workflows"), "No job runs starter plan --env new", "No job runs starter apply --env new", "No job runs starter drift --env new")
	w.sh("sed -i.bak 's/plan-prod, untrusted/untrusted/' .github/workflows/plan.yml")
	w.wantIn(w.sh("! starter validate --env prod --workflows"), "Plan result does not list the job plan-prod under needs")
}
