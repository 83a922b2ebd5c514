package registry

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
	"pinion/internal/rules/tree"
)

// Command is one entry of before.
type Command struct {
	Words []string      `json:"command"`
	At    problem.Place `json:"-"`
}

// preparation reads the commands that prepare a checkout, and the paths that no scan can see.
func (l *loader) preparation(t *Target, x extras) {
	const form = "Write it as {command: [./generate.sh, argument]}."
	for _, item := range x["before"].OneOrMany() {
		if !item.Is(yamlfile.Map) {
			item.Fault("An entry of before must be a mapping.", form)
			continue
		}
		command := item.Only("command").Need("command", "[./generate.sh]")
		words := release.Row{Path: l.path}.Command(command)
		if command.Is(yamlfile.List) && len(words) == 0 {
			command.Fault("The command is empty.", form)
		}
		t.Before = append(t.Before, Command{words, item.Place})
	}
	for _, item := range x["watch"].OneOrMany() {
		switch pattern := path.Clean(item.Text()); {
		case !item.Is(yamlfile.Scalar):
		case item.Text() == "", path.IsAbs(pattern), tree.Within("..", pattern):
			item.Fault(fmt.Sprintf("%q is not a path in the repository.", item.Text()), "Give a path or a glob from the top of the repository.")
		case !doublestar.ValidatePattern(pattern), strings.HasPrefix(pattern, "!"):
			item.Fault(fmt.Sprintf("%q is not a glob that watch takes.", pattern), "Use *, **, ?, [a-z] and {a,b}. A glob cannot exclude files.")
		default:
			t.Watch = append(t.Watch, pattern)
			if fixed, _ := doublestar.SplitPattern(pattern + "/*"); !l.exists(fixed) {
				t.Warnings.Add(item.Place, fmt.Sprintf("%s does not exist, so it selects nothing.", fixed), "Give an existing path, relative to the top of the repository.")
			}
		}
	}
}

func (r *reader) exists(name string) bool {
	_, err := tree.Resolve(r.tree, name)
	r.fail(err)
	return err == nil
}

// generated is path for what the Target's before commands may make, and which need not exist yet.
func (l *loader) generated(t *Target, n *yamlfile.Node, dir bool) string {
	name := path.Clean(n.Text())
	if len(t.Before) > 0 && n.Text() != "" && !path.IsAbs(name) && !tree.Within("..", name) && !l.exists(name) {
		return name
	}
	return l.path(n, dir)
}
