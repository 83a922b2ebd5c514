package nesting_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pinion/internal/parse/nesting"
	"pinion/internal/rules/problem"
)

var times = strings.Repeat

func configuration(source []byte, file string) *problem.Problem {
	a := nesting.Allowance{Turn: &nesting.Turn{}}
	defer a.Turn.End()
	return a.Configuration(source, file)
}

func TestWhatWouldExhaustTheParserIsRefusedAtItsLine(t *testing.T) {
	const deep = "f.tf:2: This nests deeper than 200 levels, or chains more than 1000 operators."
	for value, want := range map[string]string{
		times("(", 201):                           deep,
		times("[{a=", 101):                        deep,
		times("(]", 201):                          deep,
		times(`"${`, 101):                         deep,
		`"` + times("%{if a}", 201):               deep,
		times("!", 1001) + "a":                    deep,
		times("a ? b : ", 1001):                   deep,
		"a" + times("[b]", 1001):                  deep,
		times("("+times("1+", 600), 2):            deep,
		"(" + times("1 +\n", 1001):                "f.tf:1002: This nests deeper",
		"(" + times("1 # one\n- ", 1001):          "f.tf:1003: This nests deeper",
		"<<END\n" + times("\n", 50_001) + "END\n": "f.tf:50003: One string has more than 50000 lines",
		"[" + times(",", 500_000) + "]":           "f.tf: The file holds more than 500000 tokens.",
	} {
		if got := configuration([]byte("\na = "+value), "f.tf"); got == nil || !strings.HasPrefix(got.String(), want) {
			t.Errorf("%.30q: got %v, want %s", value, got, want)
		}
	}
}

func TestWhatIsOnlyLongPasses(t *testing.T) {
	for _, source := range []string{
		"a = " + times("(", 200) + "1" + times(")", 200),
		"a = 1" + times(" + 1", 1000),
		"a = [" + times("var.a[0] + 1, ", 2000) + "]",
		"a = {\n" + times("\"k\": -var.a.b # why\n", 2000) + "}",
		times("resource \"a\" \"b\" {\n  c = <<END\n((([[[\nEND\n  d = [a.b]\n}\n", 2000),
		`a = "` + times("%{if a.b}${a.b}%{else}(%{endif}%{for a in b}%{endfor}", 2000) + `"`,
		"# " + times("(", 2000),
		times("resource \"aws_route53_record\" \"r\" {\n  zone_id = var.zone\n  name = \"host-1\"\n  type = \"A\"\n  ttl = 300\n}\n", 10_000),
	} {
		if got := configuration([]byte(source), "f.tf"); got != nil {
			t.Errorf("%.40q: %s", source, got)
		}
	}
}

func TestJSONSyntax(t *testing.T) {
	got := configuration([]byte("{\n"+times("[", 200)), "f.tf.json")
	if !strings.HasPrefix(fmt.Sprint(got), "f.tf.json:2: This nests deeper than 200 levels") {
		t.Errorf("got %v", got)
	}
}

func FuzzTheDepthOfJSONIsTheDecoders(f *testing.F) {
	f.Add([]byte(`{"a\"[": [[], "\\", {"]": [1]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) {
			return
		}
		depth, deepest := 0, 0
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		_, pastOwn := nesting.JSON(data, deepest)
		if _, pastLess := nesting.JSON(data, deepest-1); pastOwn || !pastLess {
			t.Errorf("its depth is not taken for %d", deepest)
		}
	})
}
