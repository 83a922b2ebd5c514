// Package rootscan reads an OpenTofu root without running it: what it declares, and which files can affect it.
package rootscan

import (
	"errors"
	"maps"
	"path"
	"slices"

	"pinion/internal/problem"
	"pinion/internal/tree"
)

// Root is what a scan found.
type Root struct {
	// Files is the number of configuration files in the root itself.
	Files     int
	Variables map[string]Variable
	Outputs   map[string]bool
	Backend   Backend
	// Broken lists files that do not parse. With any, the other findings are incomplete.
	Broken problem.List

	// Reads are the paths that can affect the root, itself included. They may be absent or pass through links.
	Reads []string
	// Unresolved is the first place that reads a path which only a run can know.
	Unresolved string
	// RunsPrograms means that a provisioner or an external program may open any file.
	RunsPrograms bool
	// PlansWithPrograms means that a plan may start one. A provisioner starts only in an apply.
	PlansWithPrograms bool
	// Providers hints at what init installs. It is empty for a root that needs only built-in resources.
	Providers []string
	// Calls describes each call of a local module, with the folder that it leads to as seen from the root.
	Calls []string
}

// Variable is a declared input variable.
type Variable struct{ Sensitive bool }

// Backend is the root's backend block. Type is "" without one.
type Backend struct {
	Type string
	At   problem.Place
	// Settings holds each setting's value, or nil where only a run can know it.
	Settings map[string]*string
	// Fixed describes each setting's value, of any type. It is nil unless all are the same in every run.
	Fixed map[string]string
}

type scanner struct {
	tree tree.Tree
	dir  string
	root Root
	// modules holds the local modules already read, by real path.
	modules map[string]bool
	reads   map[string]bool
	err     error
	budget
}

// Scan reads the root in dir and the local modules that it calls. An error is a failure to read the tree.
func Scan(t tree.Tree, dir string) (Root, error) {
	s := scanner{tree: t, dir: dir, modules: map[string]bool{}, reads: map[string]bool{}}
	s.root.Variables, s.root.Outputs = map[string]Variable{}, map[string]bool{}
	// OpenTofu runs in the real folder, and so ".." counts from there.
	if resolved, err := tree.Resolve(t, dir); err == nil {
		s.dir = resolved.Path
	}
	s.reads[dir] = true
	s.module(s.dir)
	s.root.Reads = slices.Sorted(maps.Keys(s.reads))
	slices.Sort(s.root.Providers)
	s.root.Providers = slices.Compact(s.root.Providers)
	return s.root, s.err
}

// Mentioned returns the paths outside a root that text points to, such as a variable's value or a tfvars file.
// They are not cleaned, since ".." counts from wherever a link leads.
func Mentioned(dir, text string) []string {
	var paths []string
	for _, word := range climbingWords(text) {
		if word = fixedPart(word); word != "" && !path.IsAbs(word) {
			paths = append(paths, dir+"/"+word)
		}
	}
	return paths
}

func (s *scanner) fail(err error) {
	if s.err == nil && !tree.Absent(err) {
		s.err = err
	}
}

// content reads a file that may name others. OpenTofu reports one that is absent.
func (s *scanner) content(name string) []byte {
	content, err := tree.ReadFile(s.tree, name)
	if errors.Is(err, tree.ErrTooLarge) {
		s.unresolved(problem.Place{File: path.Clean(name)})
	} else {
		s.fail(err)
	}
	return content
}

func (s *scanner) unresolved(at problem.Place) {
	if s.root.Unresolved == "" {
		s.root.Unresolved = at.String()
	}
}
