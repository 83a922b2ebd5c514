// Package docs_test checks the manual's links.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestEveryLinkLeadsSomewhereAndTheReadmeListsEveryPage(t *testing.T) {
	for _, fault := range faults(t, os.DirFS("..")) {
		t.Error(fault)
	}
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	tree := fstest.MapFS{}
	for name, content := range map[string]string{
		"README.md": "[a](docs/a.md#the-run-of-a-planyaml) [b](docs/a.md#twice-1) [c](docs) [d](https://example.com/x.md) `[e](code.md)`\n\n" +
			"| [f](docs/A.md) | ![g](docs/g.png) |\n|-|-|\n\n[h][ref]\n\n[ref]: docs/a.md#comment\n",
		"docs/a.md":        "# The *run* of a `plan.yaml`\n## Twice\n## Twice\n```sh\n# Comment\n```\n[i](#twice) [j](#twice-2) [k](../../out.md) [l](/README.md)",
		"docs/guides/b.md": "[m](../a.md)",
		"deploy/c.md":      "[n](a.md)",
		"example/main.tf":  "",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	want := []string{
		"README.md: docs/A.md leads to no file",
		"README.md: docs/g.png leads to no file",
		"README.md: docs/a.md#comment leads to no heading",
		"docs/a.md: #twice-2 leads to no heading",
		"docs/a.md: ../../out.md leads to no file",
		"docs/a.md: /README.md leads to no file",
		"deploy/c.md: a.md leads to no file",
		"README.md has no link to docs/guides/b.md",
	}
	if got := faults(t, tree); !slices.Equal(got, want) {
		t.Errorf("found:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func faults(t *testing.T, tree fs.FS) (found []string) {
	names, pages := manual(t, tree), map[string]page{}
	for _, name := range names {
		pages[name] = read(t, tree, name)
	}
	listed := map[string]bool{}
	for _, name := range names {
		for _, link := range pages[name].links {
			to, err := url.Parse(link)
			if err != nil {
				found = append(found, fmt.Sprintf("%s: %v", name, err))
				continue
			} else if to.Scheme != "" {
				continue
			}
			file := name
			if to.Path != "" {
				file = path.Join(path.Dir(name), to.Path)
			}
			listed[file] = listed[file] || name == "README.md"
			if _, err := fs.Stat(tree, file); err != nil || path.IsAbs(to.Path) {
				found = append(found, fmt.Sprintf("%s: %s leads to no file", name, link))
			} else if to.Fragment != "" && !pages[file].anchors[to.Fragment] {
				found = append(found, fmt.Sprintf("%s: %s leads to no heading", name, link))
			}
		}
	}
	for _, name := range names {
		if strings.HasPrefix(name, "docs/") && !listed[name] {
			found = append(found, "README.md has no link to "+name)
		}
	}
	return found
}

// manual lists the Markdown files at the top, and those anywhere in the folders that users read.
func manual(t *testing.T, tree fs.FS) []string {
	names, _ := fs.Glob(tree, "*.md")
	for _, folder := range []string{"docs", "example", "deploy"} {
		if err := fs.WalkDir(tree, folder, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) == ".md" {
				names = append(names, name)
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	return names
}

type page struct {
	links   []string
	anchors map[string]bool
}

func read(t *testing.T, tree fs.FS, name string) page {
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	p := page{anchors: map[string]bool{}}
	visit(goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source)), func(n ast.Node) {
		switch n := n.(type) {
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			first := anchor(n, source)
			unique := first
			for i := 1; p.anchors[unique]; i++ {
				unique = fmt.Sprintf("%s-%d", first, i)
			}
			p.anchors[unique] = true
		}
	})
	return p
}

func visit(n ast.Node, each func(ast.Node)) {
	each(n)
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, each)
	}
}

var punctuation = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)

// anchor is the one that GitHub gives a heading.
func anchor(heading ast.Node, source []byte) string {
	var words []byte
	visit(heading, func(n ast.Node) {
		if t, ok := n.(*ast.Text); ok {
			words = append(words, t.Value(source)...)
		}
	})
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(words)), ""), " ", "-")
}
