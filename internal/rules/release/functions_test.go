package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/testbed/treetest"
)

func TestReadFunctions(t *testing.T) {
	const own, other = "aaaaaaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbbbbbb"
	units, problems := readSupabase(readFunctions, own, `[{name: a, dir: fn/a},
  {name: b, dir: fn/b, project: `+other+`, shared: lib, entrypoint: lib/main.js, import_map: deno.json, verify_jwt: false}]`)
	const want = `[{"kind":"functions","name":"a","object":"projects/` + own + `/functions/a",` +
		`"spec":{"name":"a","project":"` + own + `","dir":"fn/a","entrypoint":"fn/a/index.ts"},"reads":["fn/a"]},` +
		`{"kind":"functions","name":"b","object":"projects/` + other + `/functions/b","spec":{"name":"b","project":"` + other +
		`","dir":"fn/b","shared":["lib"],"entrypoint":"lib/main.js","import_map":"deno.json","verify_jwt":false},"reads":["fn/b","lib","deno.json"]}]`
	if got := string(encode(units)); got != want || problems != "" {
		t.Errorf("got %s\n%s", got, problems)
	}
}

func TestReadFunctionsRefuses(t *testing.T) {
	for yaml, want := range map[string]string{
		`hello`:                             "must be a mapping",
		`{dir: fn}`:                         "name is missing",
		`{name: a}`:                         "dir is missing",
		`{name: a/b, dir: fn}`:              `"a/b" cannot be this name`,
		`{name: a, dir: fn}`:                "the row's account is not a Supabase project",
		`{name: a, dir: fn, project: shop}`: "20 lower-case letters",
		`{name: a, dir: fn, entrypoint: lib/a.ts}`: "outside the function's folders",
		`{name: a, dir: fn, verify_jwt: maybe}`:    "true or false",
		`{name: a, dir: fn, slug: a}`:              `"slug" is not known`,
	} {
		if _, problems := readSupabase(readFunctions, "012345678901", yaml); !strings.Contains(problems, want) {
			t.Errorf("%s: got %q, want %q", yaml, problems, want)
		}
	}
}

const (
	supabaseConfig = "supabase/config.toml"
	supabaseMain   = "supabase/functions/a/index.ts"
)

// readInProject gives each unit as its name, its verify_jwt and what it reads, and then the problems.
func readInProject(yaml string, more treetest.Files) string {
	var problems problem.List
	var got []string
	for _, u := range readFunctions(yamlfile.Parse("target.yaml", []byte("key: "+yaml), &problems).Get("key"), Row{
		Account: strings.Repeat("a", 20), Refuse: problems.Add, Fail: func(error) {},
		Path:  func(n *yamlfile.Node, _ bool) string { return n.Text() },
		Files: treetest.Files{supabaseConfig: "", supabaseMain: ""}.With(more),
	}) {
		var spec FunctionSpec
		_ = json.Unmarshal(u.Spec, &spec)
		got = append(got, fmt.Sprintf("%s %s %s", u.Name, encode(spec.VerifyJWT), u.Reads))
	}
	return strings.ReplaceAll(strings.Join(got, "; ")+problems.String(), "supabase/", "")
}

func TestFunctionsOfAProject(t *testing.T) {
	const (
		all, folder = "{config: " + supabaseConfig + "}", "{name: a, dir: supabase/functions/a"
		a           = "[functions.a]\n"
	)
	type files = treetest.Files
	for _, c := range []struct {
		yaml  string
		files files
		want  string
	}{
		{all, files{"supabase/functions/_shared/index.ts": "", "supabase/functions/b/main.ts": ""}, "a null [functions/a/index.ts config.toml]"},
		{all, files{supabaseConfig: "[functions.b]\nenabled = false\nodd = 1"}, "a null [functions/a/index.ts config.toml]"},
		{all, files{supabaseMain: "import '../../../lib/x.ts'; import '../../../../out.ts'", "lib": treetest.Submodule("1")}, "a null [lib functions/a/index.ts config.toml]"},
		{all, files{"supabase/functions/a/deno.json": `{"importMap": "m.json"}`, "supabase/functions/a/m.json": `{"imports": {"x/": "../../../x/", "y": "./none.ts"}}`, "x/1.ts": ""},
			"a null [functions/a/deno.json functions/a/index.ts functions/a/m.json x functions/a/deno.json config.toml]"},
		{all, files{supabaseConfig: a + "static_files = ['../s/**/*.txt', '../s/{x}']", "s/1.txt": "", "s/d/2.txt": "", "s/3.md": "", "s/{x}": "", "s/x": "", "s/loop": treetest.Link(".")},
			"a null [functions/a/index.ts s/1.txt s/d/2.txt s/{x} config.toml]"},
		{folder + "}", files{supabaseConfig: a + "verify_jwt = false\nstatic_files = ['s']\n[functions.b]\nodd = 1\n[edge_runtime]\ndeno_version = 1", "supabase/s": ""},
			"a false [functions/a s config.toml]"},
		{folder + ", verify_jwt: true, static_files: []}", files{supabaseConfig: a + "verify_jwt = false\nstatic_files = ['s']"}, "a true [functions/a config.toml]"},
	} {
		if got := readInProject(c.yaml, c.files); got != c.want {
			t.Errorf("%s in %q:\ngot  %s\nwant %s", c.yaml, c.files, got, c.want)
		}
	}
	for _, c := range [][3]string{
		{all, a + "static_files = ['*.wasm']", "config.toml:2: static_files has *.wasm, which matches no file"},
		{all, a + "static_files = ['functions/a']", "config.toml:2: static_files has functions/a, which matches no file"},
		{all, a + "import_map = '../../map.json'", "config.toml:2: ../map.json is not a file"},
		{all, a + "import_map = 'config.toml'", "config.toml: The import map config.toml is not JSON"},
		{all, "\n[functions.b]", "config.toml:2: functions/b/index.ts is not a file"},
		{all, "[functions._b]", `config.toml:1: "_b" cannot name a function`},
		{all, "edge_runtime.deno_version = 1", "config.toml:1: Pinion does not release edge_runtime.deno_version"},
		{folder + "}", a + "odd = 1", `config.toml:2: Pinion does not release the key "odd"`},
		{folder + "}", a + "enabled = false", "config.toml:2: The function a is not enabled"},
		{folder + ", static_files: none}", "", "target.yaml:1: static_files has none"},
		{"{config: " + supabaseConfig + ", name: a}", a + "enabled = false", "config.toml:2: The function a is not enabled"},
		{"{config: " + supabaseConfig + ", name: b}", "", `target.yaml:1: Neither config.toml nor functions has a function "b"`},
		{"{config: " + supabaseConfig + ", verify_jwt: true}", "", "target.yaml:1: verify_jwt cannot be used together with config"},
		{"{config: supabase/config.json}", "", "target.yaml:1: config.json is not a TOML file"},
	} {
		if got := readInProject(c[0], files{supabaseConfig: c[1]}); !strings.Contains(got, c[2]) {
			t.Errorf("%s with %q:\ngot  %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
	if got := readInProject(all, files{"supabase/config.json": "{}"}); !strings.Contains(got, "config.json: Supabase's CLI reads this file in place of") {
		t.Error(got)
	}
}
