package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pinion/internal/rules/inventory"
	"pinion/internal/testbed"
	"pinion/internal/testbed/fakehub"
	"pinion/internal/testbed/fakerun"
	"pinion/internal/testbed/faketfe"
)

func (w *world) resources(args ...string) []inventory.Resource {
	w.t.Helper()
	p := w.starter(append([]string{"resources"}, args...)...)
	p.status()
	var listed struct{ Resources []inventory.Resource }
	if err := json.Unmarshal([]byte(p.printed()), &listed); err != nil {
		w.t.Fatalf("%v: %s", err, p.said())
	}
	return listed.Resources
}

// inventory has a line on each resource: its name, type, state, health and external state.
func (w *world) inventory(args ...string) (lines string) {
	for _, r := range w.resources(args...) {
		lines += fmt.Sprintln(r.Name, r.Type, r.State, r.Health, r.ExternalState)
	}
	return lines
}

func (w *world) untilListed(line string) {
	w.t.Helper()
	w.until("the inventory shows "+line, func() bool { return strings.Contains(w.inventory(), line) })
}

func (w *world) closed(c <-chan struct{}) {
	w.t.Helper()
	w.until("a write is held", func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	})
}

const consumerOfID = "variable \"id\" {}\nresource \"terraform_data\" \"a\" { input = var.id }\n"

func TestAConsumerWaitsOnAPullRequestAcrossAWorkerRestart(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t), fakehub.Start(t)
	w.setenv(hub.Settings())
	w.setenv(map[string]string{"GITHUB_TOKEN": fakehub.WriteToken})
	w.write("templates/vpc/vpc.yaml", "size: ${vars.size}\n")
	w.write("targets/app/main.tf", consumerOfID)
	declare := func(size string) {
		w.matrix("", fmt.Sprintf("namespace: vpc, management_mode: delegated, delegated: {provider: gitops, repo: %s, template: templates/vpc, "+
			"path: vpcs/shop, vars: {size: %s}, check: apply, outputs_file: out.json}", fakehub.Repo, size), "namespace: app, inputs: {id: vpc.id}")
		w.commit()
	}
	declare("small")
	flags := []string{"--pass-env", "GITHUB_TOKEN", "--follow-every", "1s"}
	worker := w.worker(flags...)
	run := func(args ...string) *program { return w.starter(append(args, "--env", "prod")...) }
	if !run("plan").want(0, "app=Ready vpc=Ready").Targets[1].Deferred || len(hub.Writes()) > 0 {
		t.Fatalf("Plan did not defer app, or wrote %q", hub.Writes())
	}

	// The worker dies with the pull request opened and unrecorded, and its successor while it waits.
	opened, release := hub.HoldAfter(fakehub.OpenPull)
	p := run("apply")
	w.closed(opened)
	w.wantIn(w.inventory(), "vpc delegated requested unknown WaitingExternal")
	worker.kill()
	release()
	worker = w.worker(flags...)
	w.untilListed("vpc delegated provisioning unknown WaitingExternal")
	worker.kill()
	hub.Merge(1)
	w.worker(flags...)
	w.untilListed("BuildingExternal")
	hub.Commit(fakehub.Base, map[string]string{"out.json": `{"id": "vpc-123"}`})
	hub.SetCheck(1, "apply", "success")
	w.wantIn(fmt.Sprint(p.want(0, "app=Succeeded vpc=Succeeded").Targets[1].Changes), "vpc-123")
	if vpc := w.resources("--provider", "gitops"); len(hub.Pulls()) != 1 || len(vpc) != 1 || vpc[0].Reference != hub.URL(1) {
		t.Fatalf("%d pull requests, and %+v", len(hub.Pulls()), vpc)
	}
	run("apply").want(0, "")

	// It is still followed, and what has failed is no longer current.
	hub.SetCheck(1, "apply", "failure")
	w.untilListed("vpc delegated degraded unhealthy Error")
	run("drift").want(2, "app=Clean vpc=Different")
	w.wantIn(w.standing("vpc").Reason, "vpc is Error")
	w.wantIn(run("apply").want(1, "vpc=Failed").Targets[0].Reason, "vpc is Error", hub.URL(1))

	// A change is a new request, and so is going back. Cancelling ends only the wait.
	for i, size := range []string{"large", "small"} {
		declare(size)
		p = run("apply")
		w.until("another pull request", func() bool { return len(hub.Pulls()) == 2+i })
		w.cli("workflow", "cancel", "--workflow-id", p.id())
		w.wantIn(p.want(1, "vpc=Failed").Targets[0].Reason, "The request is still open")
		hub.Merge(2 + i)
	}
}

func TestEachCurlExampleAndACallbackThatWakesAManualResource(t *testing.T) {
	t.Parallel()
	w, address := newWorld(t), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	w.setenv(map[string]string{"PINION": "http://" + address, "PINION_API_TOKEN": "planted-api-token"})
	w.write("targets/app/main.tf", consumerOfID)
	declare := func(timeout string) {
		w.matrix("", `namespace: vpc, management_mode: delegated, delegated: {provider: manual, reference: "https://tickets.example.com/42", timeout: `+timeout+"}",
			"namespace: app, inputs: {id: vpc.id}, application: payments, owner: platform")
		w.commit()
	}
	declare("1s")
	w.worker("--listen", address)
	w.wantIn(w.starter("apply", "--env", "prod").want(2, "app=Blocked vpc=Blocked").Targets[0].Reason, "It has waited 1s", "tickets.example.com/42")

	declare("1h")
	p := w.starter("apply", "--env", "prod")
	w.until("it waits again", func() bool { return strings.Contains(w.cli("workflow", "list"), "delegated/shop/prod/vpc/2") })
	vpc := w.resources("--type", "delegated")[0]
	w.setenv(map[string]string{"ID": fmt.Sprint(vpc.ID)})
	examples := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(w.manual("reference/api.md"), -1)
	for _, example := range examples {
		w.sh(string(example[1]))
	}
	w.wantIn(fmt.Sprint(p.want(0, "app=Succeeded vpc=Succeeded").Targets[1].Changes), "vpc-0a1b2c")
	w.wantIn(w.cli("workflow", "show", "--workflow-id", regexp.MustCompile(`delegated/shop/prod/vpc/2\S+`).FindString(w.cli("workflow", "list"))), "WorkflowExecutionSignaled")

	app := w.resources("--app", "payments")
	if len(app) != 1 || app[0].Owner != "platform" {
		t.Fatalf("the application has %+v", app)
	}
	w.sh(string(examples[len(examples)-1][1]))
	before := w.resources()
	for _, c := range [][4]string{
		{"401", "wrong", fmt.Sprint(vpc.ID), `{"external_state": "Error"}`}, {"404", "planted-api-token", "7", `{"external_state": "Error"}`},
		{"400", "planted-api-token", fmt.Sprint(vpc.ID), `{"external_state": "Fine"}`}, {"409", "planted-api-token", fmt.Sprint(app[0].ID), `{"external_state": "Error"}`},
		{"413", "planted-api-token", fmt.Sprint(vpc.ID), `{"reference_url": "` + strings.Repeat("x", 100_000) + `"}`},
	} {
		w.wantIn(w.sh(`curl -s -w '%{http_code}' -H "Authorization: Bearer $1" -d "$3" "$PINION/api/resources/$2/external-state"`, c[1:]...), `"message"`, "}\n"+c[0])
	}
	if after := w.resources(); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Fatalf("a refused call changed %v to %v", before, after)
	}
	w.starter("apply", "--env", "prod").want(0, "")
	w.wantIn(w.sh(`curl -s "$PINION/metrics" | tee "$HOME/metrics" | promtool check metrics && cat "$HOME/metrics"`),
		`pinion_resources{type="delegated"} 1`, "pinion_resources_external_healthy 1", `outcome="Blocked"`, "temporal_worker_task_slots_used", "pinion_gitops_wait_duration_seconds_count")
}

func TestADelegatedTargetIsNeverCurrentOnStaleWords(t *testing.T) {
	t.Parallel()
	w, hub, address := newWorld(t), fakehub.Start(t), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	w.setenv(hub.Settings())
	w.setenv(map[string]string{"GITHUB_TOKEN": fakehub.ReadToken, "PINION_API_TOKEN": "planted-api-token"})
	call := func(body string) {
		w.sh(`curl -sf -H "Authorization: Bearer $PINION_API_TOKEN" -d "$1" "$2"`, body,
			fmt.Sprintf("http://%s/api/resources/%d/external-state", address, w.resources("--type", "delegated")[0].ID))
	}
	pull := hub.Open("theirs", map[string]string{"a": "b"})
	hub.Close(pull)
	w.write("targets/a/target.yaml", fmt.Sprintf("delegated: {provider: gitops, reference: %q}\napproval: required\nverify: [{command: [gate, check]}]\n", hub.URL(pull)))
	w.commit()
	w.worker("--listen", address, "--pass-env", "GITHUB_TOKEN")

	// An early callback does not hide what the provider then says. A later one overrules it.
	p := w.starter("apply")
	w.awaited(slot)
	call(`{"external_state": "Healthy"}`)
	w.approve(slot)
	w.wantIn(p.want(1, "a=Failed").Targets[0].Reason, "a is Error")
	call(`{"external_state": "Healthy", "outputs": {"id": "old"}}`)

	w.hold("check")
	p = w.starter("apply")
	w.reached("check")
	call(`{"outputs": {"id": "new"}}`)
	w.release("check")
	w.wantIn(p.want(1, "a=Failed").Targets[0].Reason, "changed its state or its outputs")
	w.starter("apply").want(0, "a=Succeeded")
	w.starter("drift").want(0, "a=Clean")
	call(`{"outputs": {"id": "newer"}}`)
	w.starter("drift").want(2, "a=Different")
	w.starter("apply").want(0, "a=Succeeded")
	hub.Fail(fakehub.Read, 401, 1)
	w.starter("drift").want(1, "a=Incomplete")

	w.remove("targets/a")
	w.commit()
	w.starter("apply").want(0, "")
	w.git("revert", "--no-edit", "HEAD")
	w.write("targets/db/main.tf", "output \"pw\" {\nvalue = sha1(\"x\")\nsensitive = true\n}\n")
	w.write("targets/leak/target.yaml", "inputs: {pw: db.pw}\ndelegated: {provider: terraform-enterprise, organization: o, workspace: w, variables: {pw: '${inputs.pw}'}}\n")
	w.commit()
	w.starter("apply", "--target", "db").want(0, "db=Succeeded")
	w.wantIn(w.starter("plan").want(2, "a=Ready leak=Blocked").Targets[1].Reason, "sensitive value")
}

func TestAScoreWorkloadWaitsForItsResourcesAndIsReleased(t *testing.T) {
	t.Parallel()
	w, cloudRun, tfe := newWorld(t), fakerun.Start(t), faketfe.Start(t)
	for _, env := range []map[string]string{cloudRun.Settings(), tfe.Settings(), {"GOOGLE_OAUTH_ACCESS_TOKEN": cloudRun.WriteToken, "TFE_TOKEN": faketfe.WriteToken}} {
		w.setenv(env)
	}
	w.write("targets/network/main.tf", `output "id" { value = "net-1" }`)
	w.write("score.yaml", fmt.Sprintf(`apiVersion: score.dev/v1b1
metadata: {name: payment-api}
resources:
  net: {type: vpc, params: {target: network}}
  db:
    type: delegated
    provider: terraform-enterprise
    properties: {organization: %s, workspace: %s, variables: {network: "${resources.net.id}"}}
  assets: {type: external, reference: shared-assets}
containers:
  api:
    image: %s
    env: {ALL: "${resources.net.id} ${resources.db.host} ${resources.assets.reference}"}
`, faketfe.Organization, faketfe.Workspace, cloudRun.Image(t, "api")))
	w.matrix("", "namespace: network", "namespace: app, management_mode: serverless, account: shop-prod, region: europe-west1, score: score.yaml")
	w.commit()
	flags := []string{"--pass-env", "GOOGLE_OAUTH_ACCESS_TOKEN,TFE_TOKEN"}
	worker := w.worker(flags...)

	started, release := tfe.HoldAfter(faketfe.CreateRun)
	p := w.starter("apply", "--env", "prod")
	w.closed(started)
	worker.kill()
	release()
	w.worker(flags...)
	tfe.SetStatus("run-1", "errored")
	p.want(1, "app=Failed network=Succeeded")
	if len(tfe.Runs()) != 1 || len(cloudRun.Writes()) > 0 {
		t.Fatalf("%d runs, and Cloud Run saw %q", len(tfe.Runs()), cloudRun.Writes())
	}

	p = w.starter("apply", "--env", "prod", "--target", "app")
	w.until("a second run", func() bool { return len(tfe.Runs()) == 2 })
	tfe.SetOutputs(map[string]any{"host": "db.internal"})
	tfe.SetStatus("run-2", "applied")
	p.want(0, "app=Succeeded")
	w.wantIn(fmt.Sprint(cloudRun.Service("payment-api").GetTemplate().GetContainers()[0].GetEnv()[0].GetValue(), tfe.Variables()), "net-1 db.internal shared-assets", "network net-1")
	w.wantIn(w.inventory("--app", "payment-api"),
		"net native active", "db delegated active healthy Healthy", "assets external active", "cloud_run.payment-api native active healthy")
	w.starter("drift", "--env", "prod").want(0, "app=Clean network=Clean")
}
