package rootscan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var times = strings.Repeat

func TestWhatIsTooLargeToWorkOutIsLeftForARun(t *testing.T) {
	big := "big = \"" + times("x", 100_000) + "\"\nlist = [" + times(`"",`, 2000) + "]\n"
	native := func(expr string) files { return files{"r/a.tf": "locals {\n" + big + "z = " + expr + "\n}\n"} }
	for name, c := range map[string]struct {
		files
		at string
	}{
		"copies of a local": {native(`"` + times("${local.big}", 2000) + `"`), "r/a.tf:4"},
		"a loop":            {native("[for a in local.list : local.big]"), "r/a.tf:4"},
		"a separator":       {native("join(local.big, local.list)"), "r/a.tf:4"},
		"one argument":      {native(`format("` + times("%[1]s", 2000) + `", local.big)`), "r/a.tf:4"},
		"a width":           {native(`format("%9999999999s", "")`), "r/a.tf:4"},
		"an exponent":       {native(`"x${1e99999999}"`), "r/a.tf:4"},
		"JSON":              {native("1").With(files{"r/b.tf.json": `{"locals": {"y": ["${[for a in local.list : local.big]}"]}}`}), "r/b.tf.json:1"},
		"a deep JSON text":  {files{"r/a.tf.json": `{"locals": {"y": "${` + times("(", 300) + `"}}`}, "r/a.tf.json:1"},
		"a deep template":   {native(`templatefile("t", {})`).With(files{"r/t": "\n" + times("%{if a}", 300)}), "r/t:2"},
	} {
		root := scan(t, c.With(files{"r/backend.tf": "terraform {\n backend \"s3\" { key = \"k\" }\n}"}))
		if key := root.Backend.Settings["key"]; root.Unresolved != c.at || len(root.Broken) > 0 || key == nil || *key != "k" {
			t.Errorf("%s: unresolved at %q, with the key %v\n%s", name, root.Unresolved, key, root.Broken)
		}
	}
}

func TestALargeTableIsStillWorkedOut(t *testing.T) {
	var source strings.Builder
	source.WriteString("locals {\n records = {\n")
	for i := range 2000 {
		fmt.Fprintf(&source, "r%d = { name = \"host-%[1]d\", kind = \"A\", ttl = 300 }\n", i)
	}
	source.WriteString("}\n names = [for key, r in local.records : format(\"%03d-%s\", r.ttl, local.records[key].name)]\n")
	for i := range 10 {
		fmt.Fprintf(&source, "view%d = { for key, r in local.records : key => \"${r.name}.${var.zone}\" }\n", i)
	}
	source.WriteString("}\n" + `output "o" { value = file(join("/", ["..", local.names[0]])) }`)
	if root := scan(t, files{"r/main.tf": source.String()}); root.Unresolved != "" || !slices.Contains(root.Reads, "r/../300-host-0") {
		t.Errorf("got %q, unresolved at %q", root.Reads, root.Unresolved)
	}
}
