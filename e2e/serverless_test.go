package e2e

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pinion/internal/testbed"
	"pinion/internal/testbed/fakebase"
	"pinion/internal/testbed/fakeflare"
	"pinion/internal/testbed/fakerun"
)

// hybrid is a row with a root, a real database, and one service of each kind in the fakes.
type hybrid struct {
	*world
	cloudRun   *fakerun.Server
	cloudflare *fakeflare.Server
	supabase   *fakebase.Server
	relay      *fakebase.Relay
	db         *sql.DB
	image      string
}

func newHybrid(t *testing.T, postgres testbed.PostgresServer) *hybrid {
	h := &hybrid{world: newWorld(t), cloudRun: fakerun.Start(t), cloudflare: fakeflare.Start(t), supabase: fakebase.Start(t)}
	database, vault := h.database(postgres), testbed.Vault(t)
	var err error
	h.db, err = sql.Open("pgx", database)
	h.must(err)
	t.Cleanup(func() { _ = h.db.Close() })
	h.relay = fakebase.StartRelay(t, database)
	vault.Put(t, "shop/prod/read", testbed.Fields{"google": h.cloudRun.ReadToken, "cloudflare": fakeflare.ReadToken, "supabase": fakebase.ReadToken})
	vault.Put(t, "shop/prod/write", testbed.Fields{
		"google": h.cloudRun.WriteToken, "cloudflare": fakeflare.WriteToken, "supabase": fakebase.WriteToken, "database": h.relay.URL,
	})
	for _, settings := range []map[string]string{vault.Env(), h.cloudRun.Settings(), h.cloudflare.Settings(), h.supabase.Settings()} {
		h.setenv(settings)
	}
	h.matrix("", "namespace: app, management_mode: terraform+serverless, account: shop-prod, region: europe-west1")
	h.write("targets/app/main.tf", `resource "terraform_data" "vm" { input = "origin.example.com" }
output "host" { value = terraform_data.vm.output }
output "queue" { value = "say \"hi\" to ${terraform_data.vm.id}" }
`)
	h.write("db/1_runs.sql", "CREATE TABLE runs (migration int); INSERT INTO runs VALUES (1);\n")
	h.build("v1")
	return h
}

// build makes a new version of everything but the root and the migrations.
func (h *hybrid) build(version string) {
	h.image = h.cloudRun.Image(h.t, "api")
	h.write("edge/worker.js", "export default { fetch: () => new Response('"+version+"') }\n")
	h.write("site/index.html", version)
	h.write("functions/hello/index.ts", "Deno.serve(() => new Response('"+version+"'))\n")
	h.declare("migrations", "functions", "cloud_run", "workers", "pages", "routing")
}

func (h *hybrid) declare(keys ...string) {
	blocks := map[string]string{
		"migrations": `{dir: db, database: "write#database"}`,
		"functions":  fmt.Sprintf("[{name: hello, dir: functions/hello, project: %s}]", fakebase.Project),
		"cloud_run":  fmt.Sprintf(`[{service: api, image: %q, public: true, health: {path: /health, retries: 0}, env: {QUEUE: "${outputs.queue}"}}]`, h.image),
		"workers":    fmt.Sprintf("[{name: edge, account: %s, script: edge/worker.js, compatibility_date: 2026-01-01, routes: [edge.example.com/*]}]", fakeflare.Account),
		"pages":      fmt.Sprintf("[{project: site, account: %s, dir: site}]", fakeflare.Account),
		"routing":    fmt.Sprintf("{name: front, account: %s, mode: selfhost-first, routes: [www.example.com/*]}", fakeflare.Account),
	}
	text := `secrets:
  GOOGLE_OAUTH_ACCESS_TOKEN: {read: "read#google", write: "write#google"}
  CLOUDFLARE_API_TOKEN: {read: "read#cloudflare", write: "write#cloudflare"}
  SUPABASE_ACCESS_TOKEN: {read: "read#supabase", write: "write#supabase"}
verify: [{command: [gate, check]}]
serverless:
`
	for _, key := range keys {
		text += "  " + key + ": " + blocks[key] + "\n"
	}
	h.write("targets/app/target.yaml", text)
}

func (h *hybrid) run(args ...string) *program { return h.starter(append(args, "--env", "prod")...) }

// migrations lists each time that one has run.
func (h *hybrid) migrations() (ran string) {
	_ = h.db.QueryRow(`SELECT string_agg(migration::text, ' ' ORDER BY migration) FROM runs`).Scan(&ran) // There may be no table yet.
	return ran
}

func (h *hybrid) writes() []string {
	return slices.Concat(h.cloudRun.Writes(), h.cloudflare.Writes(), h.supabase.Writes(), strings.Fields(h.migrations()))
}

func (h *hybrid) wantNoWrites(during func()) {
	h.t.Helper()
	before := h.writes()
	if during(); !slices.Equal(before, h.writes()) {
		h.t.Fatalf("the services saw %q, and then %q", before, h.writes())
	}
}

func (h *hybrid) wantLive(version string) {
	h.t.Helper()
	worker, _ := h.cloudflare.Worker("edge")
	site, _ := h.cloudflare.Site("site")
	function, _ := h.supabase.Function("hello")
	for _, live := range []string{worker.Modules[worker.Main], site.Files["/index.html"], function.Main} {
		h.wantIn(live, version)
	}
	if serving := h.cloudRun.Serving("api"); serving[h.image] != 100 {
		h.t.Fatalf("Cloud Run serves %v, want %s", serving, h.image)
	}
}

func TestAHybridRowIsReleasedInOrderAndRemovedWithPermission(t *testing.T) {
	t.Parallel()
	h := newHybrid(t, testbed.Postgres(t))
	h.commit()
	h.worker()
	h.wantNoWrites(func() { h.wantIn(h.run("plan").want(0, "app=Ready").Targets[0].Reason, "7 Create") })

	h.wantIn(fmt.Sprint(h.run("apply").want(0, "app=Succeeded").Targets[0].Steps),
		"{Apply saved plan Succeeded} {Record host facts Succeeded} {Run migrations Succeeded} {Release functions.hello Succeeded} "+
			"{Release cloud_run.api Succeeded} {Release workers.edge Succeeded} {Release pages.site Succeeded} "+
			"{Release routing.front Succeeded} {Verify result Succeeded}")
	h.wantLive("v1")
	api := h.cloudRun.Service("api")
	router, _ := h.cloudflare.Worker("front")
	h.wantIn(fmt.Sprint(api.GetTemplate().GetContainers()[0].GetEnv()[0].GetValue(), router.Bindings), `say "hi" to `, "https://origin.example.com", api.GetUri())
	h.wantNoWrites(func() {
		for _, operation := range []string{"plan", "apply", "deploy"} {
			if p := h.run(operation, "--all"); p.status() != 0 || len(p.result().Targets[0].Changes) > 0 {
				t.Fatalf("%s: %s", operation, p.said())
			}
		}
	})

	// The migration is done, the release fails its health check, and traffic is restored.
	good := h.image
	h.image = h.cloudRun.Image(t, "api")
	h.cloudRun.Unhealthy(h.image)
	h.declare("migrations", "functions", "cloud_run", "workers", "pages", "routing")
	h.write("db/2_more.sql", "INSERT INTO runs VALUES (2);\n")
	h.commit()
	failed := h.run("apply").want(1, "app=Failed").Targets[0]
	t.Log(failed.Reason, "\n", failed.Next)
	if h.wantIn(failed.Reason, "Already done: ", "health check", "restored"); failed.Uncertain || failed.Changes[0].Status != "done" || h.cloudRun.Serving("api")[good] != 100 {
		t.Fatalf("%+v, with %v served", failed, h.cloudRun.Serving("api"))
	}

	// SQL that destroys data and a service that leaves the block stop every write, until they are permitted.
	h.build("v2")
	h.declare("migrations", "functions", "cloud_run", "workers", "pages")
	h.write("db/3_drop.sql", "DELETE FROM runs WHERE migration = 2; INSERT INTO runs VALUES (3);\n")
	h.commit()
	h.wantNoWrites(func() {
		blocked := h.run("deploy").want(2, "app=Blocked").Targets[0]
		h.wantIn(blocked.Reason, "Migrate db/3_drop.sql", "Destroy routing.front")
		h.paste(blocked)
	})
	h.commit()
	h.run("deploy").want(0, "app=Succeeded")
	if _, left := h.cloudflare.Worker("front"); left || h.migrations() != "1 3" {
		t.Fatalf("the router is left: %t; the migrations are %q", left, h.migrations())
	}
	h.wantLive("v2")

	p := h.run("destroy")
	h.approve(prodSlot("app"))
	h.wantIn(p.want(0, "app=Succeeded").Targets[0].Reason, "5 Destroy")
	if _, left := h.cloudflare.Site("site"); left || h.cloudRun.Service("api") != nil || len(h.cloudflare.Routes()) > 0 || h.migrations() != "1 3" {
		t.Fatalf("after Destroy, the services have seen %q", h.writes())
	}
	h.wantNowhere(h.cloudRun.WriteToken, fakeflare.WriteToken, fakebase.WriteToken, h.relay.URL)
}

func TestServerlessModesAndWhatStopsThemBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	h := newHybrid(t, testbed.Postgres(t))
	h.write("note.yml", "- {hosts: all, connection: local, gather_facts: false, tasks: [{command: gate playbook}]}\n")
	h.write("targets/user/main.tf", "variable \"url\" {}\nresource \"terraform_data\" \"a\" { input = var.url }\n")
	declare := func(mode, image string) {
		h.image = image
		h.declare("migrations", "cloud_run")
		h.sh(`sed 's/${outputs.queue}/${outputs.region}/' targets/app/target.yaml >edited && mv edited targets/app/target.yaml`)
		h.matrix("", "namespace: app, account: shop-prod, region: europe-west1, management_mode: "+mode, "namespace: user, inputs: {url: app.cloud_run_api_url}")
		h.commit()
	}
	good := h.image
	repository, _, _ := strings.Cut(good, "@")
	declare("serverless", repository+":latest")
	validate := h.run("validate")
	validate.status()
	h.wantIn(validate.said(), "targets/app/target.yaml:", "digest")

	h.worker()
	h.wantNoWrites(func() {
		declare("serverless", repository+"@sha256:"+strings.Repeat("0", 64))
		h.wantIn(h.run("apply").want(1, "app=Failed user=Blocked").Targets[0].Reason, "cloud_run.api", "registry")
		declare("serverless", good)
		h.sh(`grep -v GOOGLE_ targets/app/target.yaml >edited && mv edited targets/app/target.yaml`)
		h.commit()
		h.wantIn(h.run("apply").want(1, "app=Failed user=Blocked").Targets[0].Reason, "GOOGLE_OAUTH_ACCESS_TOKEN")
	})
	if calls := h.lines("calls"); len(calls) > 0 {
		t.Fatalf("the mode serverless ran %q", calls)
	}

	declare("existing+serverless, existing_host: 127.0.0.1, playbooks: [note.yml]", good)
	if !h.run("plan").want(0, "app=Ready user=Ready").Targets[1].Deferred {
		t.Fatal("a URL was planned before its service exists")
	}
	run := h.run("apply").want(0, "app=Succeeded user=Succeeded")
	h.wantIn(fmt.Sprint(run.Targets[0].Steps, run.Targets[1].Changes), "{Run playbook note.yml Succeeded} {Run migrations Succeeded}", h.cloudRun.Service("api").GetUri())

	// A Target that leaves the registry while it owns a service is Blocked.
	h.matrix("", "namespace: user, variables: {url: none}")
	h.commit()
	h.wantIn(h.run("apply").want(2, "app=Blocked user=Succeeded").Targets[1].Reason, "cloud_run.api")
}
