package registry

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/go-version"

	"pinion/internal/parse/rootscan"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

// rootOnlyKeys mean something only to a Target that has a root.
var rootOnlyKeys = []string{"root", "var_files", "state_key", "engine", "required_version", "workspace", "backend_config"}

// rootKeys is what resolving a root needs of the declaration, beyond the Target's own fields.
type rootKeys struct {
	derivedKey, stateKey target.StateKey
	// at holds the place of each key that is given.
	at      map[string]problem.Place
	version rootscan.Constraint
}

func (l *loader) root(t *Target, x extras) {
	if !t.Mode.RunsOpenTofu() {
		for _, key := range rootOnlyKeys {
			if x[key].Given() && t.Mode != "" {
				x[key].Fault(fmt.Sprintf("The mode %s never runs OpenTofu, so %s means nothing.", t.Mode, key), "Remove the key, or change the mode.")
			}
		}
		return
	}
	t.Root, t.Encryption = path.Join(TargetsDir, string(t.Name)), l.settings.encryption
	if x["root"].Given() {
		t.Root = l.generated(t, x["root"], true)
	}
	for _, item := range x["var_files"].OneOrMany() {
		t.VarFiles = append(t.VarFiles, l.generated(t, item, false))
	}
	t.Engine = yamlfile.Word(x["engine"], target.TofuEngine, target.TerraformEngine)
	t.Workspace, t.BackendConfig = target.Workspace(validName(x["workspace"])), l.backendConfig(t, x["backend_config"])
	t.keys = rootKeys{
		derivedKey: target.StateKey(path.Join("terraform", string(l.KeyEnvironment()), cmp.Or(validName(x["state_project"]), string(l.Project)),
			cmp.Or(t.Provider, unplaced), cmp.Or(t.Account, unplaced), string(t.Name), "terraform.tfstate")),
		stateKey: stateKey(x["state_key"]), version: constraint(x["required_version"]), at: map[string]problem.Place{},
	}
	for _, key := range rootOnlyKeys {
		if x[key].Given() {
			t.keys.at[key] = x[key].Place
		}
	}
}

// unplaced stands for the provider and the account in the key of a Target that has no row.
const unplaced = "default"

const keyRule = "Write a relative path with no empty part and no two dots in a row."

func stateKey(n *yamlfile.Node) target.StateKey {
	key := n.Text()
	if n.Is(yamlfile.Scalar) && (key == "" || strings.ContainsAny(key, "\\\x00\n\r")) {
		n.Fault(fmt.Sprintf("%q cannot be a state key.", key), keyRule)
		return ""
	}
	return target.StateKey(key)
}

func constraint(n *yamlfile.Node) rootscan.Constraint {
	if n.Text(); !n.Is(yamlfile.Scalar) {
		return rootscan.Constraint{}
	}
	if _, err := version.NewConstraint(n.Text()); err != nil {
		n.Fault(fmt.Sprintf("%q is not a constraint on a version.", n.Text()), `Write one such as 1.9.8 or "~> 1.9.0".`)
	}
	return rootscan.Constraint{Text: n.Text(), At: n.Place}
}

func (l *loader) backendConfig(t *Target, n *yamlfile.Node) (settings []target.BackendSetting) {
	for _, item := range n.OneOrMany() {
		if !item.Is(yamlfile.Map) {
			if name, _, pair := strings.Cut(item.Text(), "="); pair && !l.exists(item.Text()) {
				item.Fault(fmt.Sprintf("This is not a file, and looks like a value for %s.", problem.Clip(name, 40)), "Write a setting as {name: value}.")
			} else {
				settings = append(settings, target.BackendSetting{File: l.generated(t, item, false)})
			}
			continue
		}
		for _, f := range item.Fields() {
			if isBackendSecret(f.Key, f.Value) {
				f.Value.Withhold(fmt.Sprintf("The setting %s holds a secret, which the engine would copy into every saved plan.", f.Key),
					"Rotate it, store it in Vault, and name it under secrets as the backend's environment variable.")
			} else if f.Value.Given() {
				settings = append(settings, target.BackendSetting{Name: f.Key, Value: f.Value.JSON()})
			}
		}
	}
	return settings
}

// rootless reports a Target without a row that has no configuration, and names none.
func (l *loader) rootless(t *Target, x extras) bool {
	// What before generates may be a root, unless the Target is plainly something else.
	generates := len(x["before"].OneOrMany()) > 0 && !x["delegated"].Given() && !x["existing_host"].Given()
	return !l.HasMatrix && !x["root"].Given() && !generates && l.roots.scan(path.Join(TargetsDir, string(t.Name)), target.TofuEngine).Files == 0
}
