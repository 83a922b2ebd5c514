package rootscan_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/target"
)

func numbers(count int) string { return "[" + times("1,", count) + "1]" }

func allocated(work func()) (mebibytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestADenseFileNeverReachesTheParser(t *testing.T) {
	if testing.Short() {
		t.Skip("its input is too large for the race detector")
	}
	const refusal = ": The file holds more than 500000 tokens."
	list, template := numbers(1_900_000), `output "o" { value = templatefile("t", {}) }`
	for name, c := range map[string]struct {
		file, content string
		refused       bool
	}{
		"numbers":           {"r/x.tf", "locals { a = " + list + " }", true},
		"JSON":              {"r/x.tf.json", `{"locals": {"a": ` + list + "}}", true},
		"empty strings":     {"r/x.tf.json", times(`""`, 1_000_000), true},
		"bytes of no UTF-8": {"r/x.tf", times("\x80", 1_000_000), true},
		"foreign signs":     {"r/x.tf", times("€", 1_000_000), true},
		"lone returns":      {"r/x.tf", times("\r", 1_000_000), true},
		"a template":        {"r/t", "${" + list + "}", false},
		"paths in tfvars":   {"r/other.tfvars", times("../a ", 700_000), false},
	} {
		var root rootscan.Root
		used := allocated(func() { root = scan(t, files{"r/main.tf": template, c.file: c.content}) })
		if used > 32 || root.Unresolved != c.file || slices.Contains(root.Reads, ".") == c.refused || strings.Contains(fmt.Sprint(root.Broken), c.file+refusal) != c.refused {
			t.Errorf("%s: %d MiB, unresolved at %q\n%.200s", name, used, root.Unresolved, root.Broken)
		}
	}
	var values rootscan.Values
	used := allocated(func() { values, _ = rootscan.ReadValues(files{"a.tfvars": "a = " + list}, "a.tfvars") })
	if used > 32 || !strings.Contains(fmt.Sprint(values.Broken), "a.tfvars"+refusal) {
		t.Errorf("values: %d MiB\n%s", used, values.Broken)
	}
}

func TestFilesCountTogether(t *testing.T) {
	if testing.Short() {
		t.Skip("its input is too large for the race detector")
	}
	// A comment counts as much as a list, and costs the test nothing.
	for _, bulk := range []string{"# " + numbers(200_000), "# " + times("x", 6<<20)} {
		root := scan(t, files{"r/a.tf": bulk, "r/b.tf": bulk, "r/main.tf": `module "m" { source = "../m" }`, "m/c.tf": bulk})
		const want = "m/c.tf: With this file, the root and its local modules hold more than 1000000 tokens, or 16 MiB."
		if !strings.Contains(fmt.Sprint(root.Broken), want) || root.Unresolved != "m/c.tf" {
			t.Errorf("unresolved at %q\n%s", root.Unresolved, root.Broken)
		}
		root = scan(t, files{"r/a.tfvars": bulk, "r/b.tfvars": bulk, "r/c.tfvars": bulk, "r/main.tf": bulk})
		if len(root.Broken) > 0 || root.Unresolved != "r/c.tfvars" {
			t.Errorf("tfvars: unresolved at %q\n%s", root.Unresolved, root.Broken)
		}
	}
}

func TestWhatAScanKeepsIsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("its input is too large for the race detector")
	}
	var paths strings.Builder
	for i := range 11_000 {
		fmt.Fprintf(&paths, "../%d\n", i)
	}
	root := scan(t, files{
		"r/main.tf":  `variable "bulky" { default = ` + numbers(3000) + " }\n" + `variable "plain" { default = 1 }`,
		"r/a.tfvars": paths.String(),
	})
	if bulky := root.Variables["bulky"]; !bulky.HasDefault || bulky.Default.JSON != nil || string(root.Variables["plain"].Default.JSON) != "1" {
		t.Errorf("kept %d bytes of the default", len(bulky.Default.JSON))
	}
	if !slices.Equal(root.Reads, []string{".", "r"}) || root.Unresolved != "r" {
		t.Errorf("kept %d paths, unresolved at %q", len(root.Reads), root.Unresolved)
	}
}

func TestLargeScansAreForgottenSooner(t *testing.T) {
	if testing.Short() {
		t.Skip("its input is too large for the race detector")
	}
	commit, memory := &counting{files: files{}}, rootscan.NewMemory()
	// Each declares one name, of a mebibyte.
	source := `output "` + times("x", 1<<20) + `" {}`
	for i := range 40 {
		commit.files[fmt.Sprintf("r%d/main.tf", i)] = source
	}
	scanner := memory.Scanner(commit)
	reads := func(root int) int {
		before := commit.reads
		if _, err := scanner(fmt.Sprint("r", root), target.TofuEngine); err != nil {
			t.Fatal(err)
		}
		return commit.reads - before
	}
	for i := range 40 {
		reads(i)
	}
	if newest, oldest := reads(39), reads(0); newest != 0 || oldest != 1 {
		t.Errorf("the newest took %d reads, and the oldest %d", newest, oldest)
	}
}
