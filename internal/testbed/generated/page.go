// Package generated keeps the generated parts of a page of the manual up to date. The rest of such a page is written
// by hand.
package generated

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Command rewrites every generated part of the manual.
const Command = "go test ./schemas ./internal/app/cli -run TestTheReference -update"

var (
	update = flag.Bool("update", false, "rewrite the generated parts of the manual")

	part        = regexp.MustCompile(`(?s)<!-- generated: ([^\n]+) -->\n.*?<!-- end -->\n`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
)

// Name is that of one generated part, which the page encloses in <!-- generated: NAME --> and <!-- end -->.
type Name string

// Page is a Markdown file with generated parts.
type Page struct {
	t          *testing.T
	path, text string
}

// Open reads a page.
func Open(t *testing.T, path string) Page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return Page{t, path, string(text)}
}

func (n Name) marker() string { return "<!-- generated: " + string(n) + " -->\n" }

// Link leads to the last heading before a part.
func (p Page) Link(text string, to Name) string {
	before, _, _ := strings.Cut(p.text, to.marker())
	headings := heading.FindAllStringSubmatch(before, -1)
	anchor := notInAnchor.ReplaceAllString(strings.ToLower(headings[len(headings)-1][1]), "")
	return "[" + text + "](#" + strings.ReplaceAll(anchor, " ", "-") + ")"
}

// Check fails unless the page has exactly these parts. With -update, it rewrites those that differ.
func (p Page) Check(parts map[Name]string) {
	p.t.Helper()
	unplaced := maps.Clone(parts)
	text := part.ReplaceAllStringFunc(p.text, func(old string) string {
		name := Name(part.FindStringSubmatch(old)[1])
		content, known := unplaced[name]
		if !known {
			p.t.Errorf("%s has a part %q that is repeated or no longer exists. Remove its section.", p.path, name)
			return old
		}
		delete(unplaced, name)
		fresh := name.marker() + "\n" + strings.TrimSpace(content) + "\n\n<!-- end -->\n"
		if fresh != old && !*update {
			p.t.Errorf("%s is out of date at %q. To rewrite it, run:\n  %s", p.path, name, Command)
		}
		return fresh
	})
	for _, name := range slices.Sorted(maps.Keys(unplaced)) {
		p.t.Errorf("%s has no section for %q. Add a heading with these two lines under it:\n%s<!-- end -->\nThen run:\n  %s", p.path, name, name.marker(), Command)
	}
	if *update && text != p.text {
		if err := os.WriteFile(p.path, []byte(text), 0o644); err != nil {
			p.t.Fatal(err)
		}
	}
}

// Row is one line of a table.
func Row(cells ...string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
	}
	return row.String() + "|\n"
}

// Table is "" if there are no rows.
func Table(rows []string, headings ...string) string {
	if len(rows) == 0 {
		return ""
	}
	return Row(headings...) + strings.Repeat("|-", len(headings)) + "|\n" + strings.Join(rows, "")
}
