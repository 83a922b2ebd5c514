package opa

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/treetest"
)

type files = treetest.Files

// one is a policy whose rules begin on line 2.
func one(rules string) files { return files{"policies/p.rego": "package main\n" + rules} }

func unmasked(text string) string { return text }

func compiled(t testing.TB, policies files) *Policies {
	t.Helper()
	p, problems, err := Compile(policies)
	if p == nil || len(problems) > 0 || err != nil {
		t.Fatalf("%v\n%s", err, problems)
	}
	return p
}

func judge(t *testing.T, policies files, plan string) policy.Answer {
	t.Helper()
	return compiled(t, policies).Judge(t.Context(), []byte(plan), policy.Subject{}, unmasked)
}

func same(t *testing.T, got, want policy.Answer) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// says checks the first problem against "place: words".
func says(t *testing.T, problems problem.List, want string) {
	t.Helper()
	at, words, _ := strings.Cut(want, ": ")
	if len(problems) == 0 || problems[0].Place.String() != at || !strings.Contains(problems[0].String(), words) {
		t.Errorf("got  %.1000s\nwant %s", problems, want)
	}
}

func refuses(t *testing.T, policies tree.Tree, want string) {
	t.Helper()
	p, problems, err := Compile(policies)
	if err != nil {
		t.Fatal(err)
	}
	says(t, problems, want)
	says(t, p.Judge(t.Context(), nil, policy.Subject{}, unmasked).Faults, want)
}

func TestNoPolicy(t *testing.T) {
	for _, repo := range []files{{}, {"policies": "a file"}, {"policies/iam.json": "{broken", "other/p.rego": "broken"}} {
		p, problems, err := Compile(repo)
		if p != nil || problems != nil || err != nil {
			t.Errorf("%v: %v, %v, %v", repo, p, problems, err)
		}
		same(t, p.Judge(t.Context(), nil, policy.Subject{}, unmasked), policy.Answer{})
	}
}

func TestAFailureToReadIsAnError(t *testing.T) {
	for _, file := range []string{"policies/q.rego", "policies/d.json"} {
		if _, _, err := Compile(one("deny contains data.a").With(files{file: treetest.Unreadable})); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestProblems(t *testing.T) {
	reader := one("deny contains data.a if data.pinion")
	large := files{}
	for i := range 5 {
		large[fmt.Sprintf("policies/%d.rego", i)] = "package a\n#" + strings.Repeat("x", 1_000_000)
	}
	laughs := "a0: &a0 " + strings.Repeat("x", 100_000) + "\n"
	for i := range 20 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for want, policies := range map[string]files{
		"policies/p.rego:4: unexpected }":                one("deny contains 1 if {\n1 ==\n}"),
		"policies/p.rego:5: unexpected }":                one("deny[1] { true }\ndeny[2] {\n1 ==\n}"),
		"policies/p.rego:2: keyword is required":         one("deny[\"a\"] { x }\nx := true if { false }"),
		"policies/p.rego:2: var msg is unsafe":           one("deny contains msg if true"),
		"policies/p.rego:3: undefined function nothing":  one("\ndeny contains nothing(1)"),
		"policies/p.rego:2: have: (number":               one("deny contains lower(1)"),
		"policies/p.rego:2: recursive":                   one("a if b\nb if a\ndeny contains 1 if a"),
		"policies/p.rego: empty module":                  {"policies/p.rego": "# nothing yet"},
		"policies/p.rego:2: max parsing recursion":       one("deny contains " + strings.Repeat("[", 200_000)),
		"policies/p.rego:3: max parsing recursion":       one("\ndeny contains 1" + strings.Repeat("+1", 200_000)),
		"policies/p.rego:2: no `contains`":               one("deny[msg] if msg := \"a\""),
		"policies/p.rego:2: is a function":               one("deny(msg) if msg"),
		"policies/p.rego:1: every plan would pass":       one("denies contains \"a\""),
		"policies/b.rego:1: Change `package terraform`":  {"policies/a.rego": "package lib", "policies/b.rego": "package terraform\ndeny contains \"a\""},
		"policies/q.rego:1: hide data.pinion":            reader.With(files{"policies/q.rego": "package pinion\nenvironment := \"test\""}),
		"policies/p.rego:2: no data.conftest":            one("deny contains data.conftest.file.dir"),
		"policies/d.json:2: invalid character":           reader.With(files{"policies/d.json": "{\n\"a\": }"}),
		"policies/d.yaml:2: cannot be read":              reader.With(files{"policies/d.yaml": "a: 1\nb: c: d"}),
		"policies/d.yaml: aliases written out":           reader.With(files{"policies/d.yaml": laughs}),
		"policies/d.yaml: nests deeper":                  reader.With(files{"policies/d.yaml": "a: &a [*a]"}),
		"policies/d.json: must hold an object":           reader.With(files{"policies/d.json": "[]"}),
		"policies/e.json: sets data.a.b too":             reader.With(files{"policies/a/d.json": `{"b": 1}`, "policies/e.json": `{"a": {"b": 1}}`}),
		"policies/pinion/d.json: reserved for Pinion":    reader.With(files{"policies/pinion/d.json": "{}"}),
		"policies/d.json: larger than 16 MiB":            reader.With(files{"policies/d.json": strings.Repeat(" ", 17<<20)}),
		"policies/p.rego: larger than 1 MiB":             one(strings.Repeat("\n", 1<<20)),
		"policies/4.rego: more than 4 MiB":               large,
		"policies: submodule":                            {"policies": treetest.Submodule("abc")},
		"policies/shared: submodule":                     reader.With(files{"policies/shared": treetest.Submodule("abc")}),
		"policies/shared: leads to nothing":              reader.With(files{"policies/shared": treetest.Link("../../outside")}),
		"policies/a/up: in a loop":                       reader.With(files{"policies/a/up": treetest.Link("..")}),
		"policies/lib.rego:2: may not call opa.runtime":  one("deny contains data.lib.env").With(files{"policies/lib.rego": "package lib\nenv := opa.runtime().env"}),
		"policies/p_test.rego:2: call parse_config_file": one("deny contains x").With(files{"policies/p_test.rego": "package main\nx := parse_config_file(\"a\").b"}),
	} {
		t.Run(want, func(t *testing.T) { refuses(t, policies, want) })
	}
}

// crowd is a folder of policies that are listed, and cannot be read.
type crowd struct {
	files
	size int
}

func (c crowd) List(dir string) (entries []tree.Entry, _ error) {
	if dir == "." {
		return []tree.Entry{{Name: "policies", Kind: tree.Dir}}, nil
	}
	for i := range c.size {
		entries = append(entries, tree.Entry{Name: fmt.Sprintf("%05d.rego", i), Kind: tree.File})
	}
	return entries, nil
}

func TestTooManyFilesAreRefusedUnread(t *testing.T) {
	refuses(t, crowd{size: 1001}, "policies: more than 1000 Rego files")
	refuses(t, crowd{size: 10_001}, "policies: more than 10000 files and folders")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := files{
		"policies/new.rego":  "package main\n\n# METADATA\n# title: T\ndeny contains concat(``, [rego.metadata.rule().title, `\n`, data.a, data.b])\n",
		"policies/old.rego":  "package main\n\nwarn[\"old\"] {\n\ttrue\n}\n",
		"policies/a.json":    "{\n\"a\": \"a\"\n}\n",
		"policies/b.yaml":    "b: |\n  b\n",
		"policies/empty.yml": "# nothing yet\n",
	}
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(file, text string) files{
		"clean":  func(file, text string) files { return files{file: text} },
		"BOM":    func(file, text string) files { return files{file: "\uFEFF" + text} },
		"CRLF":   func(file, text string) files { return files{file: strings.ReplaceAll(text, "\n", "\r\n")} },
		"UTF-16": func(file, text string) files { return files{file: must(utf16.String(text))} },
		"capitals": func(file, text string) files {
			return files{"policies/" + strings.ToUpper(filepath.Base(file)): text}
		},
		"behind a link": func(file, text string) files {
			return files{"policies": treetest.Link("shared/policies"), "shared/" + file: text}
		},
	} {
		t.Run(name, func(t *testing.T) {
			saved := files{}
			for file, text := range clean {
				saved = saved.With(save(file, text))
			}
			same(t, judge(t, saved, ""), policy.Answer{Deny: []string{"T\nab\n"}, Warn: []string{"old"}})
		})
	}
}

func TestNoPolicyReachesOut(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	dir := t.TempDir()
	write(dir, files{"schema.json": `{"type": "number"}`})
	places := strings.NewReplacer("URL", server.URL, "FILE", filepath.Join(dir, "schema.json"))
	const send = `http.send({"method": "get", "url": "URL"})`

	for body, name := range map[string]string{
		send:                                    "http.send",
		"not " + send:                           "http.send",
		"[1 | " + send + "]":                    "http.send",
		"every x in [1] { x; " + send + " }":    "http.send",
		`$"{` + send + `}"`:                     "http.send",
		"false } else := [] if { " + send:       "http.send",
		`net.lookup_ip_addr("127.0.0.1")`:       "net.lookup_ip_addr",
		`opa.runtime().env`:                     "opa.runtime",
		`json.verify_schema({"$ref": "URL"})`:   "json.verify_schema",
		`parse_config("json", "{}")`:            "parse_config",
		`parse_config_file("FILE")`:             "parse_config_file",
		`parse_combined_config_files(["FILE"])`: "parse_combined_config_files",

		`json.match_schema({}, {"$ref": "file://FILE"})`:         "json.match_schema",
		`f({"method": "get", "url": "URL"}) with f as http.send`: "http.send",
	} {
		t.Run(body, func(t *testing.T) {
			refuses(t, one("deny := [] if { "+places.Replace(body)+" }\nf(_) := input.x"), "policies/p.rego:2: may not call "+name+":")
		})
	}

	// Were either schema loaded, the rule would not compile.
	annotated := one(places.Replace(`
# METADATA
# schemas:
# - input.a: {"$ref": "URL"}
# - input.b: {"$ref": "file://FILE"}
deny contains concat("", [input.a, input.b])`))
	same(t, judge(t, annotated, `{"a": "a", "b": "b"}`), policy.Answer{Deny: []string{"ab"}})
	if requests.Load() > 0 {
		t.Errorf("the server got %d requests", requests.Load())
	}
}
