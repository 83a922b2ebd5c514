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

// ignoreFile marks a folder whose roots, and those below it, are not Pinion's.
const ignoreFile = ".pinionignore"

func ignored(t tree.Tree, dir string) bool {
	return has(t, path.Join(dir, ignoreFile)) || dir != "." && ignored(t, path.Dir(dir))
}

// named finds the roots that Targets have already. With faulty declarations, that cannot be told.
func named(t tree.Tree) (map[string]bool, error) {
	roots := map[string]bool{}
	settings, _ := registry.ReadSettings(t) // Reading the registry reports what is wrong with them.
	if settings.Project == "" {
		return roots, nil
	}
	for _, env := range settings.Environments(t) {
		r, err := registry.Read(t, env)
		if err != nil {
			return nil, err
		}
		for _, each := range r.Targets {
			roots[each.Root] = true
		}
	}
	return roots, nil
}

var workspace = regexp.MustCompile(`\b(terraform|tofu)\.workspace\b|\bworkspace_(key_prefix|dir)\b`)

func usesWorkspaces(t tree.Tree, dir string) bool {
	entries, _ := t.List(dir) // It has just been scanned.
	return slices.ContainsFunc(entries, func(e tree.Entry) bool {
		if !configuration.MatchString(e.Name) {
			return e.Name == "terraform.tfstate.d"
		}
		source, _ := tree.ReadFile(t, path.Join(dir, e.Name))
		return workspace.Match(source)
	})
}

// strays lists the roots that no Target names and one could, and notes the folders that are left out. Scans has
// every folder that holds configuration.
func (s *Scaffold) strays(t tree.Tree) (roots []string, scans map[string]rootscan.Root, err error) {
	taken, err := named(t)
	if err != nil {
		return nil, nil, err
	}
	scans, called := map[string]rootscan.Root{}, map[string]bool{}
	err = files(t, ".", func(name string) {
		if configuration.MatchString(name) || path.Base(name) == "terragrunt.hcl" {
			scans[path.Dir(name)] = rootscan.Root{}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	for dir := range scans {
		if scans[dir], err = rootscan.Scan(t, dir, target.TofuEngine); err != nil {
			return nil, nil, err
		}
		for _, read := range scans[dir].Reads {
			called[path.Clean(read)] = called[path.Clean(read)] || path.Clean(read) != dir
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(scans)) {
		switch stateless := scans[dir].Backend.Type == ""; {
		case tree.Within(registry.TargetsDir, dir), taken[dir], ignored(t, dir), stateless && called[dir]:
		case has(t, path.Join(dir, "terragrunt.hcl")):
			s.note("Left out %s: Terragrunt supplies its backend and inputs. Commit them, and declare it under targets/.", dir)
		case stateless && sample.MatchString(dir):
			s.note("Left out %s, which has no backend and looks like a module or a sample. If it is a root, declare it under targets/.", dir)
		case usesWorkspaces(t, dir):
			s.note("Left out %s, which uses workspaces: Pinion has only the default one. Declare a Target for each, with that workspace's state_key.", dir)
		case scans[dir].Backend.Type == "gcs" && scans[dir].Backend.Settings["prefix"] == nil:
			s.note("Left out %s, whose state has no prefix. Commit one, run tofu init -migrate-state, and run this again.", dir)
		default:
			roots = append(roots, dir)
		}
	}
	return roots, scans, nil
}

// adopt gives each stray root a Target that points to it. It counts the folders that hold configuration.
func (s *Scaffold) adopt(t tree.Tree, project target.Project) (int, error) {
	roots, scans, err := s.strays(t)
	if err != nil {
		return 0, err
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
	case backend.Type == "pg" && backend.Settings[setting] == nil:
		s.note("%s commits no schema_name. Declare the one in use, by default terraform_remote_state, as state_key in %s before the first Apply.", dir, file)
	case setting != "" && backend.Settings[setting] == nil:
		s.note("%s commits no %s for its backend. Declare it as state_key in %s before the first Apply, or its objects would be created again.", dir, setting, file)
	}
}
