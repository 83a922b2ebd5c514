// Package registry resolves a repository's declarations into its list of Targets. It fails closed: with any
// problem there is no list, and every problem is reported.
package registry

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"pinion/internal/parse/rootscan"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/discovery"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/promotion"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// MaxTargets bounds one environment.
const MaxTargets = 2000

// Target is a resolved declaration together with the values and grants that stay out of workflow histories.
type Target struct {
	target.Declaration
	// Variables are what the row offers to its root and playbooks, apart from inputs.
	Variables target.Values `json:"variables,omitempty"`
	// Implicit are those of the Variables that no key names: the Target's own facts. Overridden names the facts that
	// playbooks get from a key instead, and Withheld those that the root does not get, since it has another value.
	Implicit   target.Values `json:"-"`
	Overridden []string      `json:"overridden,omitempty"`
	Withheld   []string      `json:"withheld,omitempty"`

	// Version is what the Target or a version file asks of the engine, beside what the root does.
	Version       rootscan.Constraint     `json:"required_version,omitzero"`
	BackendConfig []target.BackendSetting `json:"backend_config,omitempty"`
	Before        []Command               `json:"before,omitempty"`
	Watch         []string                `json:"watch,omitempty"`
	// Timeout is 0 unless it is declared.
	Timeout  Timeout        `json:"timeout,omitempty"`
	State    State          `json:"-"`
	Guard    approval.Guard `json:"-"`
	GuardSum digest.Digest  `json:"approval_digest,omitempty"`

	Attributes  target.Values        `json:"attributes,omitempty"`
	Facts       target.Values        `json:"facts,omitempty"`
	Hosts       []target.Host        `json:"hosts,omitempty"`
	Verify      []target.Check       `json:"verify,omitempty"`
	Units       []release.Unit       `json:"serverless,omitempty"`
	Delegations []Delegation         `json:"delegated,omitempty"`
	Resources   []inventory.Resource `json:"-"`

	// Files are the Target's own declaration files, apart from the shared ones.
	Files  []string      `json:"-"`
	Grants []grant.Grant `json:"-"`
	// PermissionFiles hold its grants, and Unexplained are some of those.
	PermissionFiles []string      `json:"-"`
	Unexplained     []Unexplained `json:"-"`
	Scan            rootscan.Root `json:"-"`
	At              problem.Place `json:"-"`
	// Warnings go into each of the Target's results.
	Warnings problem.List `json:"-"`
	// Unseen means that only a checkout shows the whole root: part of it is generated, or lies in a submodule or in
	// Git LFS. What is known of it here is provisional; see InCheckout.
	Unseen bool `json:"-"`

	keys rootKeys
	// credentials are all that its declarations name, wherever they stand.
	credentials []target.Credential
}

// Registry is the Targets of one environment, in order.
type Registry struct {
	target.Scope
	HasMatrix bool
	// MaxParallel is 0 when the worker's capacity decides.
	MaxParallel int
	Targets     []Target
	// Metadata and Spec are the user's own attributes of the matrix.
	Metadata, Spec target.Values
	Discovery      discovery.Settings
	Approvers      approval.Approvers
	Promotion      promotion.Rules
	// Warnings point at what is allowed, but probably not meant.
	Warnings problem.List

	index  map[target.Name]int
	placed Placement
	// owners are the Targets of every environment whose state's location is known, by that location's path.
	owners map[string][]owner
	// rowsElsewhere are the Targets of each other environment, or nil for one whose declarations have errors.
	rowsElsewhere map[target.Environment]map[target.Name]bool
}

// Target finds a Target by name.
func (r *Registry) Target(name target.Name) (*Target, bool) {
	i, ok := r.index[name]
	if !ok {
		return nil, false
	}
	return &r.Targets[i], true
}

// Names lists the Targets in order.
func (r *Registry) Names() []target.Name {
	names := make([]target.Name, len(r.Targets))
	for i, t := range r.Targets {
		names[i] = t.Name
	}
	return names
}

// InvalidError is a repository whose declarations have problems.
type InvalidError struct{ Problems problem.List }

func (e *InvalidError) Error() string { return e.Problems.String() }

// ErrEnvironment marks a request whose environment does not fit the repository.
var ErrEnvironment = errors.New("the environment is missing or wrong")

// Read resolves one environment. Its error is an *InvalidError, an ErrEnvironment or a failure to read the tree.
func Read(t tree.Tree, env target.Environment) (*Registry, error) { return ReadWith(nil, t, env) }

// ReadWith is Read for one who reads commit after commit.
func ReadWith(scans *rootscan.Memory, t tree.Tree, env target.Environment) (*Registry, error) {
	settings, err := ReadSettings(t)
	var invalid *InvalidError
	if err != nil && (!errors.As(err, &invalid) || !settings.legible) {
		return nil, err
	}
	if settings.place != nil {
		if _, err := settings.place(); err != nil {
			return nil, err
		}
	}
	env, wrong := settings.Environment(t, env)
	if wrong != nil {
		return nil, cmp.Or(err, wrong)
	}
	return read(scans, t, settings, invalid, env)
}

func read(scans *rootscan.Memory, t tree.Tree, settings Settings, invalid *InvalidError, env target.Environment) (*Registry, error) {
	l := newLoader(t, settings, env)
	if l.roots = newRoots(t, scans.Scanner(t)); invalid != nil {
		l.problems = invalid.Problems
	}
	if l.targets(); len(l.Targets) > MaxTargets {
		l.problems.Add(l.Targets[MaxTargets].At, fmt.Sprintf("There are more than %d Targets.", MaxTargets),
			"Split them over several environments or projects.")
	} else {
		l.locations()
		l.stateReads()
		l.dependencies()
		l.permissions()
	}
	for _, each := range l.Targets {
		l.Warnings = append(l.Warnings, each.Warnings...)
	}
	l.fail(l.roots.err)
	if err := l.finish(); err != nil {
		return nil, err
	}
	return l.Registry, nil
}

type loader struct {
	*Registry
	reader
	settings Settings
	// references holds where each Target names each of its upstreams.
	references map[target.Name][]reference
	roots      *roots
	defaults   *yamlfile.Node
	// alike are the other environments whose names differ only in letter case.
	alike []target.Environment
	// objects holds the Target that releases each service.
	objects map[string]target.Name
	// manifests holds each file's facts, since all rows may share one.
	manifests map[string]target.Values
	// besideElsewhere holds the Target of another environment for each State.Beside.
	besideElsewhere map[string]target.ID
}

func newLoader(t tree.Tree, settings Settings, env target.Environment) *loader {
	return &loader{
		Registry: &Registry{
			Scope: target.Scope{Project: settings.Project, Environment: env}, HasMatrix: settings.Matrix != "",
			Discovery: settings.Discovery, Approvers: settings.Approvers, index: map[target.Name]int{}, owners: map[string][]owner{},
			Promotion: settings.Promotion, placed: settings.Placement(),
		},
		reader: reader{tree: t}, settings: settings,
		references: map[target.Name][]reference{}, objects: map[string]target.Name{},
		manifests: map[string]target.Values{},
	}
}

// reader reads declaration files, keeping the user's problems apart from a failure to read.
type reader struct {
	tree     tree.Tree
	problems problem.List
	err      error
}

func (r *reader) finish() error {
	if r.err == nil && len(r.problems) > 0 {
		return &InvalidError{Problems: r.problems.Sorted()}
	}
	return r.err
}

func (r *reader) fail(err error) {
	if r.err == nil && !tree.Absent(err) {
		r.err = err
	}
}

// find returns the file's path under whichever of YAML's two extensions it has, or "".
func (r *reader) find(name string) string {
	candidates := []string{name}
	if ext := path.Ext(name); ext == ".yaml" || ext == ".yml" {
		stem := strings.TrimSuffix(name, ext)
		candidates = []string{stem + ".yaml", stem + ".yml"}
	}
	found := ""
	for _, candidate := range candidates {
		resolved, err := tree.Resolve(r.tree, candidate)
		r.fail(err)
		if err != nil && resolved.Kind != tree.Symlink && !r.isLink(candidate) {
			continue
		}
		if found != "" {
			r.problems.Add(problem.Place{File: candidate, Line: 1}, found+" exists too.", "Keep one of the two.")
		}
		found = candidate
	}
	return found
}

// isLink tells a broken link, which is a problem, from an optional file that is not there.
func (r *reader) isLink(name string) bool {
	e, err := tree.Lstat(r.tree, name)
	return err == nil && e.Kind == tree.Symlink
}

func (r *reader) parse(name string) *yamlfile.Node {
	doc := r.parseUnchecked(name)
	refuseSecrets(doc)
	return doc
}

func (r *reader) parseUnchecked(name string) *yamlfile.Node {
	data, err := tree.ReadFile(r.tree, name)
	switch {
	case errors.Is(err, tree.ErrTooLarge), tree.Absent(err):
		r.problems.Add(problem.Place{File: name}, "The file cannot be read: "+err.Error()+".", "Commit it as an ordinary, small file.")
	case err != nil:
		r.fail(err)
	default:
		return yamlfile.Parse(name, data, &r.problems)
	}
	return nil
}

// path reads a path that must exist in the repository as a file or, if dir is set, as a folder.
func (r *reader) path(n *yamlfile.Node, dir bool) string {
	if n.Text(); !n.Is(yamlfile.Scalar) {
		return ""
	}
	name := path.Clean(n.Text())
	resolved, err := tree.Resolve(r.tree, name)
	r.fail(err)
	switch {
	case n.Text() == "":
		n.Fault("The path is empty.", "Give a path from the top of the repository.")
	case errors.Is(err, tree.ErrOutside):
		n.Fault(fmt.Sprintf("%s leaves the repository.", name), "Give a path from the top of the repository.")
	case err != nil:
		n.Fault(fmt.Sprintf("%s does not exist.", name), "Commit it, or correct the path, which is relative to the top of the repository.")
	case resolved.Kind != tree.Submodule && dir != (resolved.Kind == tree.Dir):
		n.Fault(fmt.Sprintf("%s is a %s.", name, map[bool]string{true: "file, not a folder", false: "folder, not a file"}[dir]), "Give the path of a "+map[bool]string{true: "folder", false: "file"}[dir]+", relative to the top of the repository.")
	default:
		return name
	}
	return ""
}

func validName(n *yamlfile.Node) string {
	text := n.Text()
	if n.Is(yamlfile.Scalar) && !target.ValidName(text) {
		n.Fault(fmt.Sprintf("%q cannot be a name.", problem.Clip(text, 120)), target.NameRule)
		return ""
	}
	return text
}
