package scaffold

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/registry"
	"pinion/internal/rootscan"
	"pinion/internal/target"
	"pinion/internal/tree"
)

var (
	configuration = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)
	sample        = regexp.MustCompile(`(^|/)(modules?|examples?|tests?|testdata|fixtures)(/|$)`)
	notInName     = regexp.MustCompile(`[^A-Za-z0-9_]+`)
)

// Name makes a name out of a path. It is fallback if the path gives none.
func Name(text, fallback string) string {
	if name := strings.Trim(notInName.ReplaceAllString(text, "-"), "-"); target.ValidName(name) {
		return name
	}
	return fallback
}

// files visits the files below dir that are not hidden.
func files(t tree.Tree, dir string, visit func(name string)) error {
	entries, err := t.List(dir)
	for _, e := range entries {
		switch name := path.Join(dir, e.Name); {
		case err != nil || strings.HasPrefix(e.Name, ".") || e.Name == "node_modules":
		case e.Kind == tree.Dir:
			err = files(t, name, visit)
		default:
			visit(name)
		}
	}
	return err
}

// adopt gives each root outside targets/ a Target that points to it. It counts the folders that hold configuration.
func (s *Scaffold) adopt(t tree.Tree, project target.Project) (int, error) {
	scans, called := map[string]rootscan.Root{}, map[string]bool{}
	err := files(t, ".", func(name string) {
		if configuration.MatchString(name) || path.Base(name) == "terragrunt.hcl" {
			scans[path.Dir(name)] = rootscan.Root{}
		}
	})
	if err != nil {
		return 0, err
	}
	for dir := range scans {
		if scans[dir], err = rootscan.Scan(t, dir); err != nil {
			return 0, err
		}
		for _, read := range scans[dir].Reads {
			called[path.Clean(read)] = called[path.Clean(read)] || path.Clean(read) != dir
		}
	}
	var roots []string
	for _, dir := range slices.Sorted(maps.Keys(scans)) {
		switch stateless := scans[dir].Backend.Type == ""; {
		case tree.Within(registry.TargetsDir, dir), stateless && called[dir]:
		case has(t, path.Join(dir, "terragrunt.hcl")):
			s.note("Left out %s: Terragrunt supplies its backend and inputs. Commit them, and declare it under targets/.", dir)
		case stateless && sample.MatchString(dir):
			s.note("Left out %s, which has no backend and looks like a module or a sample. If it is a root, declare it under targets/.", dir)
		default:
			roots = append(roots, dir)
		}
	}
	taken := map[string]bool{}
	for _, dir := range roots {
		stem := Name(dir, string(project))
		if !slices.ContainsFunc(roots, func(other string) bool { return other != dir && path.Base(other) == path.Base(dir) }) {
			stem = Name(path.Base(dir), stem)
		}
		name := stem
		for n := 2; taken[strings.ToLower(name)] || has(t, path.Join(registry.TargetsDir, name)); n++ {
			name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[strings.ToLower(name)] = true
		file := path.Join(registry.TargetsDir, name, "target.yaml")
		s.add(file, fmt.Sprintf("root: %q\n", dir))
		s.noteState(dir, file, scans[dir].Backend)
	}
	return len(scans), nil
}

func (s *Scaffold) noteState(dir, file string, backend rootscan.Backend) {
	switch setting := (target.Backend{Type: backend.Type}).KeySetting(); {
	case backend.Type == "":
		s.note("%s has no backend. Move its state to one before the first Apply, or its objects would be created again.", dir)
	case setting != "" && backend.Settings[setting] == nil:
		s.note("%s commits no %s for its backend. Declare it as state_key in %s before the first Apply, or its objects would be created again.", dir, setting, file)
	}
}
