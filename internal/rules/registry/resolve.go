package registry

import (
	"cmp"
	"fmt"
	"slices"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// maxValueBytes has room for 300 short values for each of 2,000 Targets.
const maxValueBytes = 64 << 20

// roots reads each root and each file of values once, since Targets and environments share them.
type roots struct {
	tree    tree.Tree
	scanner rootscan.Scanner
	scans   map[string]rootscan.Root
	files   map[string]rootscan.Values
	// valueBytes is the size of what files holds.
	valueBytes int
	// err is the first failure to read the tree.
	err error
}

func newRoots(t tree.Tree, scanner rootscan.Scanner) *roots {
	return &roots{tree: t, scanner: scanner, scans: map[string]rootscan.Root{}, files: map[string]rootscan.Values{}}
}

func (r *roots) scan(dir string, engine target.Engine) rootscan.Root {
	key := engine.Program() + " " + dir
	if _, known := r.scans[key]; !known {
		root, err := r.scanner(dir, cmp.Or(engine, target.TofuEngine))
		r.scans[key], r.err = root, cmp.Or(r.err, err)
	}
	return r.scans[key]
}

func (r *roots) values(file string) rootscan.Values {
	if _, known := r.files[file]; !known {
		values, err := rootscan.ReadValues(r.tree, file)
		if r.valueBytes+values.Bytes() > maxValueBytes {
			values = rootscan.Values{}
			values.Broken.Add(problem.Place{File: file}, fmt.Sprintf("With this file, the environment's var files hold more than %d MiB.", maxValueBytes>>20),
				"Move bulky data into a file that jsondecode(file()) reads.")
		}
		r.valueBytes += values.Bytes()
		r.files[file], r.err = values, cmp.Or(r.err, err)
	}
	return r.files[file]
}

// resolution joins one Target's declaration with what its root says.
type resolution struct {
	*roots
	t           *Target
	environment target.Environment
	hasMatrix   bool
	// problems make the registry invalid. What stops only this Target goes to its Scan.Broken.
	problems problem.List
}

func (l *loader) resolveRoot(t *Target, own extras) {
	if !t.Mode.RunsOpenTofu() || t.Root == "" || t.Name == "" {
		return
	}
	declared := len(t.Warnings)
	r := resolution{roots: l.roots, t: t, environment: l.Environment, hasMatrix: l.HasMatrix}
	r.resolve()
	if t.Unseen = t.Unseen || len(t.Before) > 0; t.Unseen {
		t.Warnings = t.Warnings[:declared]
		if len(t.Before) > 0 {
			t.Scan.Broken = nil
		}
		return
	}
	for _, p := range r.problems {
		l.problems.Add(p.Place, p.Cause, p.Remedy)
	}
	for _, f := range slices.Concat(own["variables"].Fields(), own["inputs"].Fields()) {
		if _, declared := t.Scan.Variables[f.Key]; !declared && t.Scan.Files > 0 && len(t.Scan.Broken)+len(t.Playbooks) == 0 {
			l.Warnings.Add(f.At, fmt.Sprintf("%s declares no variable %s, so it will not get this value.", t.Root, f.Key), "Declare it, or remove the key.")
		}
	}
}

// NeedsCheckout reports whether a checkout shows more of the root than the commit's own files do.
func (t *Target) NeedsCheckout() bool { return t.Unseen || t.Scan.HiddenModules }

// InCheckout resolves such a Target again, against the files of a checkout in which its before commands have run.
// Its error is an *InvalidError, or a failure to read.
func (reg *Registry) InCheckout(t Target, files tree.Tree) (*Target, error) {
	r := resolution{roots: newRoots(files, (*rootscan.Memory)(nil).Scanner(files)), t: &t, environment: reg.Environment, hasMatrix: reg.HasMatrix}
	t.Warnings = slices.Clone(t.Warnings)
	r.resolve()
	if other, taken := reg.ownerOf(t.State.Location, reg.ID(t.Name)); taken {
		r.problems = append(r.problems, reg.shared(&t, other))
	}
	if problems := slices.Concat(t.Scan.Broken, r.problems); r.err == nil && len(problems) > 0 {
		return nil, &InvalidError{Problems: problems}
	}
	return &t, r.err
}

func (r *resolution) resolve() {
	t := r.t
	t.Scan = r.scan(t.Root, t.Engine)
	t.Scan.Broken, t.Unseen = slices.Clone(t.Scan.Broken), t.Unseen || t.Scan.Hidden
	if t.Scan.Files == 0 {
		r.problems.Add(t.At, fmt.Sprintf("%s holds no %s configuration.", t.Root, t.Engine.Title()), "Commit a .tf file there, or name another folder with root.")
	}
	r.engine()
	r.state(r.variables())
	r.warnOfMovingModules()
}

// load reads a file of values that the engine will read too.
func (r *resolution) load(file string) map[string]rootscan.Value {
	if file == "" {
		return nil
	}
	values := r.values(file)
	r.t.Scan.Broken, r.t.Unseen = append(r.t.Scan.Broken, values.Broken...), r.t.Unseen || values.Hidden
	return values.ByName
}

func (r *resolution) engine() {
	t := r.t
	inFile, found := rootscan.VersionFile(r.tree, t.Root, t.Engine)
	if t.Version = cmp.Or(t.keys.version, inFile); t.Version.Text == "" {
		t.Version = rootscan.Constraint{}
	}
	if other, foreign := rootscan.VersionFile(r.tree, t.Root, target.TerraformEngine); t.Engine == "" && foreign && !found {
		t.Warnings.Add(other.At, fmt.Sprintf("This pins Terraform, but %s names no engine and so runs OpenTofu.", t.Name), "Declare engine: terraform, or engine: tofu.")
	}
	if t.Engine == target.TerraformEngine && t.Encryption != nil {
		t.Scan.Broken.Add(t.keys.at["engine"], fmt.Sprintf("Terraform cannot encrypt the state of %s, which encryption in %s asks for.", t.Name, SettingsFile),
			"Use engine: tofu, or remove encryption and have the backend encrypt.")
	}
}

func (r *resolution) warnOfMovingModules() {
	for _, m := range r.t.Scan.RemoteModules {
		if remedy, moves := m.Moves(); moves {
			r.t.Warnings.Add(m.At, fmt.Sprintf("Git does not pin the module %s: it can change with no commit here, and Pinion would not notice.", m.Name), remedy)
		}
	}
}
