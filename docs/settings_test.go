package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	anyVariable = regexp.MustCompile(`\b(PINION_[A-Z0-9_]+)`)
	// goVariable is a whole string literal, so a message that only mentions a variable does not keep its row alive.
	goVariable = regexp.MustCompile(`"(PINION_[A-Z0-9_]+)"`)
	firstCell  = regexp.MustCompile(`(?m)^\|[^|\n]*\|`)
)

func TestTheSettingsPageListsExactlyTheVariablesInTheSource(t *testing.T) {
	used := variablesInSource(t, os.DirFS(".."))
	content, err := os.ReadFile("reference/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for _, name := range anyVariable.FindAllString(strings.Join(firstCell.FindAllString(string(content), -1), ""), -1) {
		listed[name] = true
	}
	for name, file := range used {
		if !listed[name] {
			t.Errorf("%s uses %s, which has no row in docs/reference/settings.md", file, name)
		}
	}
	for _, name := range anyVariable.FindAllString(string(content), -1) {
		if used[name] == "" {
			t.Errorf("docs/reference/settings.md has %s, which no source file uses", name)
		}
	}
}

// variablesInSource gives each variable of the programs, the compose file and init's templates, and a file that uses it.
func variablesInSource(t *testing.T, tree fs.FS) map[string]string {
	used := map[string]string{}
	visit := func(file string, _ fs.DirEntry, err error) error {
		pattern := anyVariable
		switch {
		case err != nil:
			return err
		case file == "internal/testbed" || path.Base(file) == "testdata":
			return fs.SkipDir
		case path.Ext(file) == ".go" && !strings.HasSuffix(file, "_test.go"):
			pattern = goVariable
		case path.Ext(file) != ".yml":
			return nil
		}
		content, err := fs.ReadFile(tree, file)
		for _, match := range pattern.FindAllSubmatch(content, -1) {
			used[string(match[1])] = file
		}
		return err
	}
	for _, top := range []string{"cmd", "activities", "workflows", "internal", "docker-compose.yml"} {
		if err := fs.WalkDir(tree, top, visit); err != nil {
			t.Fatal(err)
		}
	}
	return used
}
