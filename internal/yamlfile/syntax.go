package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinion/internal/problem"
)

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func documents(data []byte) ([]*yaml.Node, error) {
	var all []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, doc.Content[0])
	}
}

func syntaxProblem(file string, data []byte, err error) problem.Problem {
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	remedy := "Check the indentation, quotes and brackets on this line and those around it."
	switch {
	case strings.Contains(cause, "UTF") || strings.Contains(cause, "control characters"):
		remedy = "Save the file as UTF-8."
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		remedy = "Remove the lines of backticks, which belong to Markdown."
	case bytes.Contains(data, []byte(":\u00a0")) || bytes.Contains(data, []byte("\n\u00a0")):
		remedy = "The file has no-break spaces, as text copied from a page does: replace them with ordinary ones."
	case strings.Contains(cause, "cannot start any token") || strings.Contains(cause, "tab character"):
		remedy = "Indent with spaces, not tabs, and quote a value that starts with @, ` or %."
	case strings.HasPrefix(cause, "unknown anchor"):
		remedy = "Define the anchor above its use, or quote a value that starts with *."
	}
	return problem.Problem{
		Place: problem.Place{File: file, Line: faultyLine(data)},
		Cause: fmt.Sprintf("This is not valid YAML: %s.", cause), Remedy: remedy,
	}
}

// faultyLine finds how many lines it takes to fail as the whole file does. The parser's own line is missing for
// some errors, and for others lies just before the enclosing block, however long that is.
func faultyLine(data []byte) int {
	lines := slices.Collect(bytes.Lines(data))
	failure := func(count int) string {
		// The parser words an error differently when its block starts on the first line.
		_, err := documents(append([]byte("\n"), bytes.Join(lines[:count], nil)...))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	return max(1, sort.Search(len(lines), func(count int) bool { return failure(count) == whole }))
}
