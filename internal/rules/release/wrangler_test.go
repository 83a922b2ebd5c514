package release

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/treetest"
)

const wranglerStart = "name = 'edge'\ncompatibility_date = '2026-01-01'\n"

func wranglerRead(t *testing.T, keys, config string) (spec WorkerSpec, reads []string, problems string) {
	var found problem.List
	row := Row{
		Account: "acct", Path: func(n *yamlfile.Node, _ bool) string { return path.Clean(n.Text()) }, Refuse: found.Add, Fail: func(error) {},
		Credential: func(*yamlfile.Node) target.Credential { return target.Credential{} },
		Files: treetest.Files{
			"edge/w.toml": config, "edge/dist/a.js": `import { env } from "cloudflare:workers"`, "edge/src/a.ts": "",
			"edge/src/b.js": `import { Hono } from 'hono'`, "public/index.html": "",
		},
	}
	u := readWorkers(yamlfile.Parse("target.yaml", []byte("{config: edge/w.toml, "+keys+"}"), &found), row)[0]
	if err := json.Unmarshal(u.Spec, &spec); err != nil {
		t.Fatal(err)
	}
	return spec, u.Reads, found.String()
}

func TestAnEnvironmentInheritsAsInWrangler(t *testing.T) {
	const config = wranglerStart + `main = "dist/a.js"
route = "example.com/*"
vars = {A = "top", B = "top"}
kv_namespaces = [{binding = "KV", id = "top"}]
triggers.crons = ["0 * * * *"]
workflows = []
[env.staging]
vars = {A = "staging", N = 1}
routes = [{pattern = "staging.example.com", custom_domain = true}]
assets.directory = "../public"
[env.live]
name = "shop"
account_id = "other"
no_bundle = true
triggers.crons = []
[env.unused]
build.command = "make"`
	for keys, want := range map[string]string{
		"":                           `edge acct map[A:top B:top] 1 [example.com/*] [] ["0 * * * *"] [edge/w.toml edge/dist/a.js]`,
		"env: staging":               `edge-staging acct map[A:staging] 1 [] [staging.example.com] ["0 * * * *"] [edge/w.toml edge/dist/a.js public]`,
		"env: staging, vars: {N: x}": `edge-staging acct map[A:staging N:x] 0 [] [staging.example.com] ["0 * * * *"] [edge/w.toml edge/dist/a.js public]`,
		"env: live":                  `shop other map[] 0 [example.com/*] [] [] [edge/w.toml edge/dist/a.js edge/dist]`,
		"env: live, name: mine":      `mine other map[] 0 [example.com/*] [] [] [edge/w.toml edge/dist/a.js edge/dist]`,
	} {
		s, reads, problems := wranglerRead(t, keys, config)
		got := fmt.Sprintf("%s %s %v %d %v %v %q %v", s.Name, s.Account, s.Vars, len(s.Bindings), s.Routes, s.Domains, s.Crons, reads)
		if got != want || problems != "" || s.Crons == nil {
			t.Errorf("%s:\n got %s\nwant %s\n%s", keys, got, want, problems)
		}
	}
}

func TestWhatPinionDoesNotReleaseIsRefusedAtItsLine(t *testing.T) {
	const main = "main = 'dist/a.js'\n"
	for _, c := range [][3]string{
		{"", main + "[build]\ncommand = 'make'", `edge/w.toml:4: Pinion does not release the key "build"`},
		{"", main + "[[queues.producers]]\nbinding = 'Q'\nqueue = 'q'\n[[queues.consumers]]\nqueue = 'q'", `w.toml:7: Pinion does not release the key "consumers"`},
		{"", main + "[[kv_namespaces]]\nbinding = 'A'\nid = 'a'\n[[kv_namespaces]]\nbinding = 'B'", "w.toml:7: The key id is missing"},
		{"", main + "var = {A = 'b'}", "Did you mean vars?"},
		{"", main + "vars.A = 'b'\nai.binding = 'A'", "w.toml:5: A names another"},
		{"", main + "routes = 'example.com/*'", "w.toml:4: routes must be a list"},
		{"", main + "routes = []\nroute = 'example.com/*'", "w.toml:5: Both route and routes"},
		{"", main + "routes = [{pattern = '*.example.com', custom_domain = true}]", "not a route or a custom domain"},
		{"", main + "workers_dev = 'false'", "must be true or false"},
		{"", main + "placement = {mode = 'smart', region = 'a'}", "not a placement"},
		{"", main + "assets = {directory = '../public', html_handling = 'non'}", `cannot be "non"`},
		{"", main + "no_bundle = true\nrules = [{type = 'PythonModule', globs = []}]", "modules of the type"},
		{"", "main = 'src/a.ts'", "w.toml:3: edge/src/a.ts is not a built JavaScript module"},
		{"", "main = 'src/b.js'", "imports hono"},
		{"", "main = 'edge/dist/a.js'", "edge/edge/dist/a.js does not exist"},
		{"", "assets.directory = '../..'", "leaves the repository"},
		{"", "", "neither main nor assets"},
		{"vars: {A: b}", "assets.directory = '../public'", "no code that could use A"},
		{"env: stagin", main + "[env.staging]", `target.yaml:1: edge/w.toml has no environment "stagin"`},
		{"routes: []", main, "routes cannot be used together with config"},
		{"account: mine", main + "account_id = 'other'", "differs from the Worker's account"},
		{"secrets: {A: 'a#b'}", main + "vars.A = 'b'", "names a var or a binding too"},
		{"secrets: {A: {}}", main, "names no secret"},
	} {
		if _, _, problems := wranglerRead(t, c[0], wranglerStart+c[1]); !strings.Contains(problems, c[2]) {
			t.Errorf("%s: got %q, want %q", c[1], problems, c[2])
		}
	}
}

func TestASecretInWranglersFileIsRefusedAndNeverRepeated(t *testing.T) {
	const start = wranglerStart + "main = 'dist/a.js'\n"
	for _, text := range []string{
		"vars.DB_PASSWORD = 'hunter2hunter2'", "vars.DB = {urls = ['pg://u:hunter2@db']}",
		"services = [{binding = 'S', service = 's', props.token = 'hunter2hunter2'}]",
	} {
		if _, _, problems := wranglerRead(t, "", start+text); !strings.Contains(problems, "w.toml:4: This value looks like") || strings.Contains(problems, "hunter2") {
			t.Errorf("%s: got %q", text, problems)
		}
	}
	const unreleased = "hyperdrive = [{binding = 'H', id = 'h', localConnectionString = 'pg://u:local@db'}]"
	if _, _, problems := wranglerRead(t, "", start+unreleased); problems != "" {
		t.Error(problems)
	}
}
