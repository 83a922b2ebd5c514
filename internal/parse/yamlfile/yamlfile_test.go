package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
)

func parse(text string) (*yamlfile.Node, *problem.List) {
	problems := &problem.List{}
	return yamlfile.Parse("f.yaml", []byte(text), problems), problems
}

func TestMeaning(t *testing.T) {
	const clean = `{"a":"x","b":["y"]}`
	for text, want := range map[string]string{
		"a: x\nb: [y]\n":                                     clean,
		"\uFEFFa: x\r\nb:\r\n  - y\r\n":                      clean,
		"---\na: x\nb: [y]\n---\n# the end\n":                clean,
		"\uFEFF{\r\n\t\"a\":\"x\",\r\n\t\"b\":[\"y\"]\r\n}":  clean,
		"\t{\"a\":\t\"x\", \"b\": [\"y\"]}\n\t":              clean,
		"<<: [{a: x}, {a: later, b: merged}]\nb: [y]":        clean,
		"a: &v {k: 1}\nb: *v\nc: {<<: *v, l: 2}":             `{"a":{"k":1},"b":{"k":1},"c":{"k":1,"l":2}}`,
		`{"<<": {"a": "\/ \ud83d\ude00 \\ud83d\\ude00"}}`:    `{"\u003c\u003c":{"a":"/ 😀 \\ud83d\\ude00"}}`,
		"{\"a\"\n: \"x\", \"b\": [\"y\"]}":                   clean,
		"[\"a \u0085 b \u2028 c\u007f\"]":                    "[\"a \u0085 b \\u2028 c\u007f\"]",
		`{"` + strings.Repeat("k", 1100) + `":1}`:            `{"` + strings.Repeat("k", 1100) + `":1}`,
		"a: |\r\n  one\r\n  two\r\n":                         `{"a":"one\ntwo\n"}`,
		"# nothing\n":                                        `null`,
		"[012345678901, 1.10, 1e3, 0x1F, no, 2027-01-02]":    `["012345678901","1.10","1e3","0x1F","no","2027-01-02"]`,
		"[12345678901234567890, 1_000, .inf, True, -0]":      `["12345678901234567890","1_000",".inf","True","-0"]`,
		`[0, -12, 1.5, true, null, ~, "7", 'true', !!str 8]`: `[0,-12,1.5,true,null,null,"7","true","8"]`,
	} {
		if doc, problems := parse(text); string(doc.JSON()) != want || len(*problems) > 0 {
			t.Errorf("%q: got %s, want %s\n%s", text, doc.JSON(), want, problems)
		}
	}
}

func TestFaultsInTheFile(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for text, want := range map[string]string{
		"a: 1\nb: 2\r\na: 3":                  "f.yaml:3: The key a is repeated; it first appears on line 1.",
		"{\"a\": 1,\n\"a\": 2}":               "f.yaml:2: The key a is repeated",
		"<<: {a: 1}\n<<: {b: 1}":              "f.yaml:2: The key << is repeated",
		"a: 1\n<<: text":                      "f.yaml:2: << must be a mapping.",
		"a: 1\n---\nb: 2":                     "f.yaml:3: A second YAML document",
		"a: 1\nb: !Ref c":                     "f.yaml:2: The tag !Ref",
		"```yaml\na: 1\n```":                  "f.yaml:1: This is not valid YAML: found character that cannot start any token. Remove the lines of backticks",
		"a:\u00a01\nb: 2":                     "f.yaml:2: This is not valid YAML: mapping values are not allowed in this context. The file has no-break spaces",
		"a: 1\n[b]: 2":                        "f.yaml:2: A key must be plain text.",
		"a:\n\tb: 1":                          "f.yaml:2: This is not valid YAML: found character that cannot start any token. Indent with spaces",
		"a: 1\nb: c: d":                       "f.yaml:2: This is not valid YAML",
		"a: 1\nb: 2\n- c":                     "f.yaml:3: This is not valid YAML",
		"a: 1\nb: 2\nc: [d\ne: f":             "f.yaml:3: This is not valid YAML",
		"a: 1\nb: 2\nc: *gone":                "f.yaml:3: This is not valid YAML: unknown anchor 'gone' referenced. Define the anchor",
		"a: 1\nb: caf\xe9 noir\n":             "f.yaml:2: This is not valid YAML: invalid trailing UTF-8 octet. Save the file as UTF-8.",
		"{\"a\":\n\"caf\xe9 noir\"}":          "f.yaml:2: This is not valid YAML: invalid trailing UTF-8 octet. Save the file as UTF-8.",
		"a:\n" + strings.Repeat("- ", 10_001): "f.yaml:2: This is not valid YAML: it nests deeper than 64 levels. Flatten it.",
		"{\n// why\n\"a\": 1}":                "f.yaml:2: This is not valid YAML: did not find expected ',' or '}'. Neither YAML nor JSON has comments",
		"a: &self [*self]":                    "f.yaml:1: With its anchors expanded",
		bomb:                                  "f.yaml:1: With its anchors expanded",
		strings.Repeat("#", (4<<20)+1):        "f.yaml: The file is larger than 4 MiB.",
	} {
		if _, problems := parse(text); len(*problems) != 1 || !strings.HasPrefix(problems.String(), want) {
			t.Errorf("%.40q: got %q, want %q", text, problems, want)
		}
	}
}

func TestReadingValues(t *testing.T) {
	readers := map[string]func(*yamlfile.Node) any{
		"text":     func(n *yamlfile.Node) any { return n.Text() },
		"bool":     func(n *yamlfile.Node) any { return n.Bool(true) },
		"int":      func(n *yamlfile.Node) any { return n.Int(1, 20, 5) },
		"duration": func(n *yamlfile.Node) any { return n.Duration(time.Hour, time.Second) },
		"word":     func(n *yamlfile.Node) any { return yamlfile.Word(n, "required") },
		"items":    func(n *yamlfile.Node) any { return len(n.Items()) },
		"many":     func(n *yamlfile.Node) any { return len(n.OneOrMany()) },
		"need":     func(n *yamlfile.Node) any { return n.Only("name").Need("name", "x").Text() },
	}
	for _, c := range []struct{ reader, value, want, fault string }{
		{"text", "007", "007", ""},
		{"text", "[a]", "", "key must be a single value."},
		{"bool", "Off", "false", ""},
		{"bool", "", "true", ""},
		{"bool", "maybe", "true", "key must be true or false."},
		{"int", "010", "10", ""},
		{"int", "21", "5", "key must be a whole number. Write one from 1 to 20."},
		{"duration", "90s", "1m30s", ""},
		{"duration", "90", "1s", "key must be a length of time"},
		{"word", "Required", "", "Did you mean required?"},
		{"items", "a", "0", "key must be a list."},
		{"items", "-\u00a0a", "0", "key must be a list. The file has no-break spaces"},
		{"many", "a", "1", ""},
		{"many", "[a, ~, b]", "2", "This item is empty."},
		{"need", "{name: a}", "a", ""},
		{"need", `{name: " "}`, "", "The key name is missing or empty."},
		{"need", "", "", "The key name is missing or empty."},
		{"need", "{name: a, names: b}", "a", `The key "names" is not known here. Did you mean name?`},
	} {
		doc, problems := parse("key: " + c.value)
		got := fmt.Sprint(readers[c.reader](doc.Get("key")))
		if got != c.want || (c.fault == "") != (len(*problems) == 0) || !strings.Contains(problems.String(), c.fault) {
			t.Errorf("%+v: got %q, %q", c, got, problems)
		}
	}
}
