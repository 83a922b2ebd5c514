package registry

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// TargetsDir holds one folder a Target.
const TargetsDir = "targets"

func (l *loader) directories() {
	top, err := tree.Resolve(l.tree, TargetsDir)
	if l.fail(err); err != nil {
		if len(top.Links) > 0 {
			l.problems.Add(problem.Place{File: TargetsDir}, "The link leads nowhere in the repository.", "Point it at a folder in the repository, or replace it with an ordinary folder.")
		}
		return
	}
	if top.Kind != tree.Dir {
		l.problems.Add(problem.Place{File: TargetsDir}, fmt.Sprintf("This is a %s.", top.Kind), "Make it an ordinary folder.")
		return
	}
	entries, err := l.tree.List(top.Path)
	l.fail(err)
	for _, e := range entries {
		if len(l.Targets) <= MaxTargets && !strings.HasPrefix(e.Name, ".") && l.Elsewhere(target.Name(e.Name)) == "" {
			l.directory(e.Name)
		}
	}
}

func (l *loader) directory(name string) {
	dir := path.Join(TargetsDir, name)
	at := problem.Place{File: dir}
	resolved, err := tree.Resolve(l.tree, dir)
	switch l.fail(err); {
	case err != nil:
		l.problems.Add(at, "The link leads nowhere in the repository.", "Point it at a folder in the repository, or remove it.")
	case resolved.Kind == tree.File || resolved.Kind == tree.Executable || l.hollow(resolved):
	case !target.ValidName(name):
		l.problems.Add(at, fmt.Sprintf("%q cannot be a Target's name.", name), target.NameRule)
	default:
		t := Target{At: at}
		t.Name, t.Mode, t.Lifecycle = target.Name(name), target.Terraform, target.Persistent
		l.add(t, nil)
	}
}

// hollow reports a folder that Git left behind in a working tree, holding nothing but hidden files.
func (l *loader) hollow(dir tree.Resolved) bool {
	if dir.Kind != tree.Dir {
		return false
	}
	entries, err := l.tree.List(dir.Path)
	l.fail(err)
	return !slices.ContainsFunc(entries, func(e tree.Entry) bool { return !strings.HasPrefix(e.Name, ".") })
}
