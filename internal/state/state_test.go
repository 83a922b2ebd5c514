package state_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pinion/internal/change"
	"pinion/internal/mask"
	"pinion/internal/state"
)

func (r root) pull(secrets *mask.Set) state.State {
	r.t.Helper()
	s, err := state.Parse(r.tofu(0, "state", "pull"), secrets)
	must(r.t, err)
	return s
}

func TestObjectsAreSpelledAsOpenTofuSpellsThem(t *testing.T) {
	t.Parallel()
	r := root{t, t.TempDir()}
	must(t, os.Mkdir(filepath.Join(r.dir, "m"), 0o700))
	r.write("m/main.tf", `resource "terraform_data" "inner" { count = 2 }`)
	r.write("main.tf", `
resource "terraform_data" "plain" {}
resource "terraform_data" "keyed" {
  for_each = toset(["", "0", "a\"b\\", "two\nlines\t", "$${x} %%{y} $ %", "é😀<&", "\u0007\u2028\U000e0001"])
}
module "m" {
  source   = "./m"
  for_each = toset(["a.b"])
}`)
	r.tofu(0, "init")
	if s := r.pull(&mask.Set{}); s.Mark != (state.Mark{}) || len(s.Objects)+len(s.Outputs) > 0 {
		t.Errorf("a state that was never written is %+v", s)
	}
	r.tofu(0, "apply", "-auto-approve")
	first := r.pull(&mask.Set{})
	var listed []change.Address
	for line := range strings.Lines(string(r.tofu(0, "state", "list"))) {
		listed = append(listed, change.Address(strings.TrimSpace(line)))
	}
	if slices.Sort(listed); len(listed) != 10 || !slices.Equal(first.Objects, listed) {
		t.Errorf("got  %q\nwant %q", first.Objects, listed)
	}

	r.write("main.tf", "data \"terraform_remote_state\" \"a\" {\n backend = \"local\"\n}")
	r.tofu(0, "apply", "-auto-approve")
	second := r.pull(&mask.Set{})
	unrelated := state.Mark{Lineage: "other", Serial: second.Serial}
	if len(second.Objects) > 0 || !first.Precedes(second.Mark) || second.Precedes(first.Mark) || first.Precedes(first.Mark) || first.Precedes(unrelated) {
		t.Errorf("%+v was followed by %+v", first.Mark, second)
	}
}

func TestSensitiveValuesAreLearnt(t *testing.T) {
	t.Parallel()
	r := root{t, t.TempDir()}
	r.write("main.tf", `
resource "terraform_data" "whole" { input = sensitive("in-whole") }
resource "terraform_data" "part" {
  input = {
    open  = "public"
    list  = ["public", sensitive("in-list")]
    map   = tomap({ key = sensitive("in-map") })
    pair  = { type = "string", value = sensitive("in-pair") }
    pair2 = sensitive({ type = "in-type", value = "in-value" })
  }
}
output "open" { value = { id = "public", big = 9007199254740993 } }
output "copy" { value = terraform_data.whole.output }
output "marked" {
  value     = ["in-output"]
  sensitive = true
}`)
	r.tofu(0, "apply", "-auto-approve")
	var secrets mask.Set
	got := r.pull(&secrets).Outputs
	want := map[string]state.Output{
		"open":   {Value: []byte(`{"big":9007199254740993,"id":"public"}`)},
		"copy":   {Value: []byte(`"in-whole"`), Sensitive: true},
		"marked": {Value: []byte(`["in-output"]`), Sensitive: true},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for _, text := range []string{"in-whole", "in-list", "in-map", "in-pair", "in-type", "in-value", "in-output", "public", "string"} {
		if secrets.Holds(text) != strings.HasPrefix(text, "in-") {
			t.Errorf("%s: Holds is %t", text, secrets.Holds(text))
		}
	}
}

func TestAStateThatCannotBeReadIsNeverEmpty(t *testing.T) {
	for _, text := range []string{`{"version": 4, "resources": [`, `{"version": 5}`, `{"serial": 1, "encrypted_data": "AAAA"}`, "null"} {
		if s, err := state.Parse([]byte(text), &mask.Set{}); err == nil {
			t.Errorf("%s: got %+v", text, s)
		}
	}
}
