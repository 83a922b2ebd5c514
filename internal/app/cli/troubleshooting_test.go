package cli_test

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// literals joins the strings of one Go file, so that a comment cannot stand in for a message.
func literals(source []byte) string {
	var s scanner.Scanner
	var all strings.Builder
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if value, err := strconv.Unquote(text); kind == token.STRING && err == nil {
			all.WriteString(value + "\n")
		}
	}
	return all.String()
}

func TestTroubleshootingQuotesMessagesThatExist(t *testing.T) {
	top := os.DirFS("../../..")
	var files []string
	for _, dir := range []string{"activities", "internal", "workflows"} {
		err := fs.WalkDir(top, dir, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "internal/testbed/") {
				return err
			}
			source, err := fs.ReadFile(top, name)
			files = append(files, literals(source))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := fs.ReadFile(top, "docs/troubleshooting.md")
	entries := regexp.MustCompile("(?m)^### `?(.*?)`?$").FindAllStringSubmatch(string(page), -1)
	if err != nil || len(entries) == 0 {
		t.Fatalf("the page has no entries: %v", err)
	}
	for _, entry := range entries {
		parts := strings.Split(strings.Trim(entry[1], "… "), "…")
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(strings.TrimSpace(part))
		}
		if message := regexp.MustCompile(strings.Join(parts, `.*\n?.*`)); !slices.ContainsFunc(files, message.MatchString) {
			t.Errorf("no message reads %q", entry[1])
		}
	}
}
