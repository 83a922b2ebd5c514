package cloudflare

import (
	"fmt"
	"maps"
	"mime"
	"os"
	"slices"
	"strings"
	"testing"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
	"pinion/internal/rules/secret"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/fakeflare"
	"pinion/internal/testbed/treetest"
)

// declare reads a Worker as the registry does.
func (r *rig) declare(keys string) release.Unit {
	r.Helper()
	files, problems := treetest.Files{}, problem.List{}
	for name, file := range r.files {
		files[name] = string(file.Data)
	}
	units := release.Read(yamlfile.Parse("target.yaml", []byte("workers: {"+keys+"}"), &problems), release.Row{
		Account: fakeflare.Account, Files: files, Refuse: problems.Add, Fail: r.must, Path: func(n *yamlfile.Node, _ bool) string { return n.Text() },
		Credential: func(n *yamlfile.Node) target.Credential {
			ref, _ := secret.ParseRef(n.Text())
			return target.Credential{Read: &ref, Write: &ref}
		},
	})
	if len(problems) > 0 {
		r.Fatal(problems)
	}
	return units[0]
}

func (r *rig) configure(fields string) release.Unit {
	r.Helper()
	r.put("w.json", `{"name": "edge", "compatibility_date": "2026-01-01", "main": "w.js", `+fields+`}`)
	return r.declare("config: w.json")
}

func (r *rig) wrangler(args ...string) {
	r.Helper()
	dir := r.TempDir()
	r.must(os.CopyFS(dir, r.files))
	r.fake.RunWrangler(r.T, dir, args...)
}

// whole is all that Cloudflare has of a Worker, less what differs between any two uploads.
func (r *rig) whole(name string) object {
	w, _ := r.fake.Worker(name)
	all := object{"routes": r.fake.Routes(), "triggers": r.fake.Triggers(name), "bindings": w.Bindings, "runtime": w.Runtime}
	if w.Assets != nil {
		all["assets"] = *w.Assets
	}
	w.Version, w.Tag, w.Bindings, w.Runtime, w.Assets = "", "", nil, nil, nil
	all["code"] = w
	return all
}

func (r *rig) has(name string, want object) {
	r.Helper()
	got := r.whole(name)
	same(r, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for part := range want {
		same(r, got[part], want[part])
	}
}

const everything = `{
  // Every key that Pinion releases.
  "name": "edge", "main": "dist/main.js", "no_bundle": true,
  "rules": [{"type": "ESModule", "globs": ["**/*.js"]}, {"type": "Text", "globs": ["*.md"], "fallthrough": true}],
  "compatibility_date": "2026-01-01", "compatibility_flags": ["nodejs_compat"],
  "assets": {"directory": "../public", "binding": "FILES", "not_found_handling": "404-page", "run_worker_first": ["/api/*"]},
  "vars": {"TEXT": "<é> \"1\"", "EMPTY": "", "NUMBER": 1.5, "OFF": false, "DATA": {"a": [1, null]}},
  "secrets": {"required": ["KEY"]},
  "kv_namespaces": [{"binding": "KV", "id": "kv", "preview_id": "local"}],
  "d1_databases": [{"binding": "DB", "database_name": "shop", "database_id": "d1"}],
  "r2_buckets": [{"binding": "R2", "bucket_name": "files", "jurisdiction": "eu"}],
  "durable_objects": {"bindings": [{"name": "ROOM", "class_name": "Room", "script_name": "rooms"}]},
  "queues": {"producers": [{"binding": "JOBS", "queue": "jobs"}]},
  "services": [{"binding": "AUTH", "service": "auth", "entrypoint": "Gate", "props": {"a": 1}}],
  "vectorize": [{"binding": "INDEX", "index_name": "index"}], "hyperdrive": [{"binding": "PG", "id": "pg"}],
  "send_email": [{"name": "MAIL", "destination_address": "ops@example.com"}],
  "ratelimits": [{"name": "RATE", "namespace_id": "1", "simple": {"limit": 5, "period": 10}}],
  "vpc_services": [{"binding": "VPC", "service_id": "vpc"}], "analytics_engine_datasets": [{"binding": "STATS", "dataset": "stats"}],
  "mtls_certificates": [{"binding": "CERT", "certificate_id": "cert"}],
  "secrets_store_secrets": [{"binding": "STORED", "store_id": "store", "secret_name": "name"}],
  "ai": {"binding": "AI"}, "browser": {"binding": "BROWSER"}, "images": {"binding": "IMAGES"}, "version_metadata": {"binding": "VERSION"},
  "limits": {"cpu_ms": 300}, "placement": {"region": "aws:us-east-1"}, "cache": {"enabled": true},
  "observability": {"enabled": true, "head_sampling_rate": 0.5}, "logpush": true, "tail_consumers": [{"service": "logs"}],
  "routes": ["app.example.com/*", {"pattern": "example.org/a*", "zone_name": "example.org"}, {"pattern": "shop.example.com", "custom_domain": true}],
  "triggers": {"crons": ["0 3 * * *", "*/5 * * * *"]}, "workers_dev": true, "preview_urls": false,
}`

func (r *rig) putEverything() {
	r.vault = map[string]string{"app#key": "planted"}
	r.put("secrets.json", `{"KEY": "planted"}`)
	r.put("edge/wrangler.jsonc", everything)
	r.put("edge/dist/main.js", `import "./lib/a.js"; export default { fetch: () => new Response("one") };`)
	for _, name := range []string{"lib/a.js", "a.md", "lib/b.md", "a.txt", "a.bin", "a.wasm", "main.js.map"} {
		r.put("edge/dist/"+name, "// "+name)
	}
	r.put("public/.assetsignore", "\ufeff# drafts\r\n*.PSD\r\n/drafts/\r\n!drafts/b.txt\r\n*.log\r\n!keep.log\r\n_worker.js\r\n")
	r.put("public/_headers", "/*\n  X-Frame-Options: DENY\n")
	r.put("public/_redirects", "/old /new 301\n")
	for _, name := range strings.Fields("a.psd drafts/b.txt css/drafts/c.txt a.log keep.log a.unknown _worker.js css/_headers .well-known/id node_modules/m.mjs é&b.txt") {
		r.put("public/"+name, name)
	}
	for extension := range workerTypes {
		r.put("public/b"+extension, extension)
	}
}

func TestWranglersWorkerIsTakenOverWholeAndMadeAlike(t *testing.T) {
	const keys = `config: edge/wrangler.jsonc, secrets: {KEY: "app#key"}`
	theirs, ours := newRig(t), newRig(t)
	theirs.putEverything()
	theirs.wrangler("deploy", "--config", "edge/wrangler.jsonc", "--secrets-file", "secrets.json")
	want := theirs.whole("edge")
	equal(t, len(theirs.live().Bindings), 25)

	ours.putEverything()
	ours.release(ours.declare(keys))
	ours.has("edge", want)

	// Pinion's own keys change only the code.
	theirs.plans(theirs.declare("config: edge/wrangler.jsonc"), "Update", "content")
	theirs.news()
	theirs.release(theirs.declare("name: edge, script: w.js, compatibility_date: 2026-01-01"))
	equal(t, fmt.Sprint(theirs.live().Modules), "map[index.js:one]")
	rest := maps.Clone(want)
	rest["code"] = theirs.whole("edge")["code"]
	theirs.has("edge", rest)

	// The file leaves the secret to Cloudflare.
	theirs.release(theirs.declare("config: edge/wrangler.jsonc"))
	theirs.has("edge", want)
	theirs.wrote("upload version edge", "deploy version edge", "upload version edge", "deploy version edge")
}

func TestWranglersEnvironmentOfAssetsAloneIsMadeAlike(t *testing.T) {
	theirs, ours := newRig(t), newRig(t)
	for _, r := range []*rig{theirs, ours} {
		r.put("site/wrangler.toml", "name = 'site'\r\ncompatibility_date = '2026-01-01'\r\n[vars]\r\nTOP = 'only'\r\n"+
			"[assets]\r\ndirectory = '../public'\r\n[env.staging]\r\n")
	}
	theirs.wrangler("deploy", "--config", "site/wrangler.toml", "--env", "staging")
	written := ours.release(ours.declare("config: site/wrangler.toml, env: staging"))
	equal(t, written.Facts["url"], "https://site-staging.shop.workers.dev")
	ours.has("site-staging", theirs.whole("site-staging"))
}

func TestChangesToTheFileAreReleased(t *testing.T) {
	r := newRig(t)
	const routes = `"routes": [{"pattern": "a.example.com", "custom_domain": true}], `
	u := r.configure(routes + `"assets": {"directory": "public"}, "limits": {"cpu_ms": 5}, "triggers": {"crons": ["0 3 * * *"]},
		"vars": {"J": {"a": 1, "b": 2}}, "services": [{"binding": "S", "service": "a", "entrypoint": "E"}]`)
	r.fake.Fail(fakeflare.UploadStatic, 502, 1)
	for _, op := range []string{fakeflare.PutDomains, fakeflare.PutCrons} {
		r.fake.LoseReply(op)
	}
	equal(t, r.release(u).Facts["url"], "https://a.example.com")
	r.wrote("upload static files", "create worker edge", "put domains edge", "put crons edge")
	r.put("public/_headers", "/*\n  A: b")
	r.plans(u, "Update", "content")
	r.release(u)
	r.wrote("upload version edge", "deploy version edge")

	u = r.configure(routes + `"triggers": {"crons": []}, "vars": {"J": {"a": 1}}, "services": [{"binding": "S", "service": "a"}]`)
	r.plans(u, "Update", "content", `assets: {"_headers":"/*\n  A: b","html_handling":"auto-trailing-slash","not_found_handling":"none"} > `, `limits: {"cpu_ms":5} > `,
		`vars.J: {"a":1,"b":2} > {"a":1}`, `bindings.S: {"entrypoint":"E","environment":"production","service":"a","type":"service"} > {"service":"a","type":"service"}`,
		`crons: ["0 3 * * *"] > `)
	r.release(u)
	equal(t, fmt.Sprint(r.live().Assets, r.live().Runtime, r.fake.Triggers("edge").Crons), "<nil> map[] []")
}

func TestFileThatWouldDoHarmBlocks(t *testing.T) {
	r := newRig(t)
	r.found(func(w *fakeflare.Worker) {
		w.Bindings["OLD"], w.Bindings["V"] = kv("a"), fakeflare.Binding{Type: "plain_text", Text: "v"}
	})
	r.fake.EditTriggers("edge", func(t *fakeflare.Triggers) { t.Crons, t.Domains = []string{"0 3 * * *"}, []string{"old.example.com"} })
	r.fake.AddWorker("other")
	r.fake.EditTriggers("other", func(t *fakeflare.Triggers) { t.Domains = []string{"taken.example.com"} })
	domain := func(host string) string { return `{"pattern": "` + host + `.example.com", "custom_domain": true}` }
	for fields, want := range map[string]string{
		`"ai": {"binding": "AI"}`:                         "would drop bindings.OLD",
		`"vars": {"A": "b"}`:                              "would drop vars.V",
		`"workers_dev": false, "triggers": {"crons": []}`: "the cron trigger 0 3 * * *",
		`"routes": [` + domain("new") + `]`:               "the custom domain old.example.com",
		`"routes": [` + domain("taken") + `]`:             "leads to other",
		`"secrets": {"required": ["KEY"]}`:                "requires the secret KEY",
		`"migrations": [{"tag": "v1"}]`:                   "migration v1",
		``:                                                "workers_dev set to false",
	} {
		r.blocked(r.configure(fields), want)
	}
	r.fake.AddRecord("example.com", "A", "www.example.com")
	_, err := r.write(t.Context(), r.configure(`"keep_vars": true, "vars": {"A": "b"}, "routes": [`+domain("old")+`, `+domain("www")+`]`))
	r.fails(err, "DNS records")
	equal(t, r.live().Bindings["V"].Text+r.live().Bindings["A"].Text, "vb")

	r.put("public/_worker.js", "code")
	r.refuses(r.configure(`"assets": {"directory": "public"}`), "_worker.js is server code")
}

func TestSecretsFollowVaultAndAreNeverShown(t *testing.T) {
	r := newRig(t)
	r.found(func(w *fakeflare.Worker) {
		w.Bindings["KEY"] = fakeflare.Binding{Type: "plain_text", Text: "planted-0"}
	})
	u := r.declare(`name: edge, script: w.js, compatibility_date: 2026-01-01, secrets: {KEY: "app#key"}`)
	const changed = `secrets: "(not known to be Vault's)" > "(as in Vault)"`
	r.vault = map[string]string{"app#key": "planted-1"}
	r.plans(u, "Update", "content", `compatibility_date:  > "2026-01-01"`, `secrets.KEY: "(a var)" > "(a secret)"`, changed)
	r.release(u)
	r.vault["app#key"] = "planted-2"
	r.plans(u, "Update", changed)
	r.release(u)
	equal(t, r.live().Bindings["KEY"], hidden("planted-2"))

	// A preview upload is no obstacle, since nothing is copied from it.
	r.bind("KEY", "secret_text", "by hand")
	r.fake.Edit("edge", 0, func(w *fakeflare.Worker) { w.Bindings["KEY"] = hidden("preview") })
	r.plans(u, "Update", changed)
	r.release(u)
	equal(t, r.live().Bindings["KEY"], hidden("planted-2"))

	u = edge(func(s *release.WorkerSpec) {
		s.Vars, s.Routes, s.Secrets = nil, nil, map[string]target.Credential{"KEY": {Write: &secret.Ref{Path: "app", Field: "key"}}}
	})
	r.vault["app#key"] = "planted-3"
	equal(t, len(r.plans(u).Warnings), 1)
	_, err := r.write(t.Context(), u)
	r.must(err)
	equal(t, r.live().Bindings["KEY"], hidden("planted-3"))
}

func TestAChangeOfOneSettingLeavesWhatOthersAddedToAnother(t *testing.T) {
	r := newRig(t)
	const observed = `"observability": {"enabled": true}`
	r.release(r.configure(observed))
	sampled := object{"enabled": true, "head_sampling_rate": 0.1}
	r.fake.EditTriggers("edge", func(t *fakeflare.Triggers) { t.Settings["observability"] = sampled })
	u := r.configure(observed + `, "logpush": true`)
	r.release(u)
	same[any](t, r.fake.Triggers("edge").Settings["observability"], sampled)
}

func TestTheMachineGivesNoAssetItsType(t *testing.T) {
	r := newRig(t)
	r.must(mime.AddExtensionType(".local", "text/x-local"))
	r.put("public/a.local", "a")
	r.release(r.configure(`"assets": {"directory": "public"}`))
	r.release(site)
	equal(t, strings.Contains(fmt.Sprint(*r.live().Assets, r.pagesLive()), "x-local"), false)
}

func TestALaterReleaseRemovesTheTriggersThatWranglerWouldAndShowsThem(t *testing.T) {
	const fields = `"routes": ["app.example.com/*", {"pattern": "www.example.com", "custom_domain": true}], "triggers": {"crons": ["0 3 * * *"]}`
	theirs, ours := newRig(t), newRig(t)
	for _, r := range []*rig{theirs, ours} {
		r.put("w.js", "export default {}")
		r.release(r.configure(fields))
		r.fake.AddRoute("hand.example.com/*", "edge")
		r.fake.EditTriggers("edge", func(t *fakeflare.Triggers) {
			t.Crons, t.Domains = append(t.Crons, "0 4 * * *"), append(t.Domains, "hand.example.com")
		})
	}
	theirs.wrangler("deploy", "--config", "w.json")
	ours.plans(ours.configure(fields), "Update", `routes: ["app.example.com/*","hand.example.com/*"] > ["app.example.com/*"]`,
		`custom_domains: ["hand.example.com","www.example.com"] > ["www.example.com"]`, `crons: ["0 3 * * *","0 4 * * *"] > ["0 3 * * *"]`)
	ours.release(ours.configure(fields))
	for _, r := range []*rig{theirs, ours} {
		left := r.fake.Triggers("edge")
		equal(t, fmt.Sprint(r.fake.Routes(), left.Domains, left.Crons), "map[app.example.com/*:edge] [www.example.com] [0 3 * * *]")
	}
}
