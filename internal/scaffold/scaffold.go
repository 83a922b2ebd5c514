// Package scaffold works out the files that set a repository up. It writes none.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"pinion/internal/registry"
	"pinion/internal/target"
	"pinion/internal/tree"
)

//go:embed templates
var templates embed.FS

const workflowsDir = ".github/workflows/"

// File is one file to write.
type File struct{ Path, Content string }

// Scaffold is what a repository lacks, and what its owner should know.
type Scaffold struct {
	Files []File
	Notes []string
}

// Options are the choices for a repository. Those in its pinion.yaml beat them.
type Options struct {
	Project    target.Project
	MainBranch string
	GitHub     bool
}

// For works out a repository's scaffold.
func For(t tree.Tree, o Options) (s Scaffold, err error) {
	settings := registry.Settings{Project: o.Project, MainBranch: o.MainBranch}
	fresh := !has(t, registry.SettingsFile) && !has(t, "pinion.yml")
	switch {
	case fresh && o.MainBranch == "main":
		s.add(registry.SettingsFile, fmt.Sprintf("project: %s\n", o.Project))
	case fresh:
		s.add(registry.SettingsFile, fmt.Sprintf("project: %s\nmain_branch: %s\n", o.Project, o.MainBranch))
	default:
		if settings, err = registry.ReadSettings(t); err != nil {
			return s, err
		}
	}
	if empty := !has(t, registry.TargetsDir); settings.Matrix == "" {
		roots, err := s.adopt(t, settings.Project)
		if err != nil {
			return s, err
		}
		if empty && roots == 0 {
			hello, _ := templates.ReadFile("templates/hello.tf") // It is embedded.
			s.add(registry.TargetsDir+"/hello/main.tf", string(hello))
		}
	}
	if o.GitHub {
		err = s.github(t, settings)
	}
	return s, err
}

func (s *Scaffold) add(path, content string) { s.Files = append(s.Files, File{path, content}) }

func (s *Scaffold) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func has(t tree.Tree, name string) bool {
	_, err := tree.Lstat(t, name)
	return !tree.Absent(err)
}

// repository and environment are what the templates see.
type repository struct {
	Project      target.Project
	Main         string
	Matrix       bool
	Environments []environment
}

// environment has no Name without a matrix. Key, In and Flag are the ends of a job's ID, a title and a command.
type environment struct {
	Name          target.Environment
	Key, In, Flag string
}

// plainBranch needs no quoting in YAML, an expression or a shell.
var plainBranch = regexp.MustCompile(`^[\w./-]+$`)

func repositoryOf(t tree.Tree, settings registry.Settings) (repository, error) {
	r := repository{Project: settings.Project, Main: settings.MainBranch, Matrix: settings.Matrix != ""}
	if !plainBranch.MatchString(r.Main) {
		return r, fmt.Errorf("a workflow cannot name the branch %q: give main_branch only letters, digits and . _ / -", r.Main)
	}
	if !r.Matrix {
		r.Environments = []environment{{}}
		return r, nil
	}
	for _, env := range settings.Environments(t) {
		if name := string(env); target.ValidName(name) {
			r.Environments = append(r.Environments, environment{env, "-" + strings.ReplaceAll(name, ".", "_-"), " in " + name, " --env " + name})
		}
	}
	if len(r.Environments) == 0 {
		return r, errors.New("the workflows need the environments, and none has a matrix yet: write " + settings.Matrix)
	}
	return r, nil
}

func (s *Scaffold) github(t tree.Tree, settings registry.Settings) error {
	r, err := repositoryOf(t, settings)
	if err != nil {
		return err
	}
	parsed := template.Must(template.New("").Delims("<%", "%>").ParseFS(templates, "templates/*"))
	fill := func(path, name string) {
		var text strings.Builder
		err = errors.Join(err, parsed.ExecuteTemplate(&text, name, r))
		if existing, _ := tree.ReadFile(t, path); !has(t, path) {
			s.add(path, text.String())
		} else if string(existing) != text.String() && name != "README.md" {
			s.note("Kept %s, which differs from Pinion's. To get that one, move yours away and run this again.", path)
		}
	}
	if readme, _ := tree.ReadFile(t, "README.md"); !has(t, "README.md") {
		fill("README.md", "README.md")
	} else if !strings.Contains(string(readme), "# Management boundary") {
		fill("PINION.md", "README.md")
	}
	for _, name := range []string{"plan.yml", "apply.yml", "drift.yml"} {
		fill(workflowsDir+name, name)
	}
	return err
}
