package registry

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// environmentKey places a Target that has no row.
const environmentKey = "environment"

// fileKeys may stand in target.yaml, and under defaults.
var fileKeys = append(slices.Clone(extraKeys), environmentKey)

// Placement is the environment of each Target of a repository without a matrix. It leaves out one whose file does not
// say legibly, which every environment then reports.
type Placement map[target.Name]target.Environment

// place leaves the files' problems to the loader.
func place(t tree.Tree, byDefault target.Environment) (Placement, error) {
	placed, l := Placement{}, loader{reader: reader{tree: t}}
	entries, err := tree.ReadDir(t, TargetsDir)
	l.fail(err)
	for _, e := range entries {
		dir, err := tree.Resolve(t, path.Join(TargetsDir, e.Name))
		if l.fail(err); err != nil || strings.HasPrefix(e.Name, ".") || dir.Kind == tree.File || dir.Kind == tree.Executable || l.hollow(dir) {
			continue
		}
		var named string
		if l.problems = nil; len(placed) > MaxTargets*maxEnvironments {
			break
		} else if file := l.find(path.Join(TargetsDir, e.Name, "target.yaml")); file != "" {
			named = environmentName(l.parseUnchecked(file).Get(environmentKey))
		}
		if len(l.problems) == 0 {
			placed[target.Name(e.Name)] = cmp.Or(target.Environment(named), byDefault, target.DefaultEnvironment)
		}
	}
	return placed, l.err
}

// maxEnvironments bounds only how many folders are read. The loader refuses those beyond.
const maxEnvironments = 10

// Placement is nil with a matrix.
func (s Settings) Placement() Placement {
	if s.place == nil {
		return nil
	}
	placed, _ := s.place() // Reading the registry reports a failure.
	return placed
}

func (p Placement) environments() []target.Environment {
	if len(p) == 0 {
		return []target.Environment{target.DefaultEnvironment}
	}
	return slices.Compact(slices.Sorted(maps.Values(p)))
}

// NamesEnvironments reports whether there is any environment but the default one.
func (s Settings) NamesEnvironments() bool {
	return s.Matrix != "" || !slices.Equal(s.Placement().environments(), []target.Environment{target.DefaultEnvironment})
}

// Order lists the environments that follow another or are followed, each behind the one that it follows. It is empty
// if they have no order.
func (s Settings) Order() []target.Environment { return s.Promotion.Ordered() }

// Elsewhere is the environment of a Target that the commit declares in another one, or "". With a matrix, equal names in
// two environments are two Targets.
func (r *Registry) Elsewhere(name target.Name) target.Environment {
	if env := r.placed[name]; env != r.Environment {
		return env
	}
	return ""
}

// Keeps reports whether the commit still has the Target whose record is in another environment, there or wherever that
// record will move. An environment whose matrix has errors keeps all of its Targets.
func (r *Registry) Keeps(other target.ID) bool {
	if !r.HasMatrix {
		_, here := r.Target(other.Name)
		return here || r.placed[other.Name] != ""
	}
	rows, declared := r.rowsElsewhere[other.Environment]
	return declared && (rows == nil || rows[other.Name])
}

// Others lists the environments beside this one, in a repository without a matrix.
func (r *Registry) Others() []target.Environment {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(r.placed))), func(env target.Environment) bool { return env == r.Environment })
}

// NamesEnvironment reports whether a permission file should say its environment.
func (r *Registry) NamesEnvironment() bool {
	return r.HasMatrix || r.Environment != target.DefaultEnvironment
}

func environmentName(n *yamlfile.Node) string {
	if n.Is(yamlfile.Null) {
		n.Fault(fmt.Sprintf("The key %s is empty.", environmentKey), "Name one, as in environment: prod, or remove the key.")
	}
	return validName(n)
}

// checkEnvironment refuses a second spelling of a name, which would be an environment with no order and no freeze.
func (l *loader) checkEnvironment(n *yamlfile.Node) {
	checkEnvironmentKey(n, l.HasMatrix)
	for _, other := range l.alike {
		n.Fault(fmt.Sprintf("The environments %s and %s differ only in letter case.", l.Environment, other), "Spell it in one way.")
	}
}

func checkEnvironmentKey(n *yamlfile.Node, hasMatrix bool) {
	if environmentName(n); n.Given() && hasMatrix {
		n.Fault(fmt.Sprintf("The key %s means nothing with a matrix, where each environment has its own.", environmentKey), "Remove it.")
	}
}

// KeyEnvironment is the environment in a derived key, of a state or a request. A folder's name is its own in all
// environments, so its keys stay as they are when it is given one.
func (r *Registry) KeyEnvironment() target.Environment {
	if r.HasMatrix {
		return r.Environment
	}
	return target.DefaultEnvironment
}

// ReadAlone resolves a repository that has been cut down to one Target, in whichever environment that is. What the
// settings say of other environments is no problem of that Target's.
func ReadAlone(t tree.Tree) (*Registry, error) {
	settings, err := ReadSettings(t)
	if !settings.legible {
		return nil, err
	}
	return read(nil, t, settings, nil, settings.Placement().environments()[0])
}

func (l *loader) targets() {
	l.alike = slices.DeleteFunc(l.Others(), func(env target.Environment) bool { return !strings.EqualFold(string(env), string(l.Environment)) })
	if l.readDefaults(); l.HasMatrix {
		l.matrix()
	} else {
		l.directories()
	}
}
