package registry

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/target"
)

// State is where a Target's state lies, and which others its root reads.
type State struct {
	Location target.Location
	// Beside is the repository's path at which the bare tool would keep a state that Pinion keeps in its data directory.
	Beside string
	// Derived means that nothing names the key, so Pinion has made one up.
	Derived bool
	// Bare is where the bare tool, which is given no key, would keep such a state, if the backend has a default.
	Bare target.Location
	// Key is the value that the backend's key setting must have after init, or nil where Pinion cannot tell.
	Key *string

	reads []rootscan.StateRead
}

// KnownLocation is zero for a Target whose backend only a checkout shows.
func (t *Target) KnownLocation() target.Location {
	if t.Unseen && !t.Backend.Declared {
		return target.Location{}
	}
	return t.State.Location
}

// DataDirectory is the container of the states that Pinion keeps itself.
const DataDirectory = "data directory"

func (r *resolution) state(variables target.Values) {
	t := r.t
	states, err := t.Scan.States(r.tree, rootscan.Call{Dir: t.Root, Engine: t.Engine, Workspace: t.Workspace, Variables: variables})
	r.err = cmp.Or(r.err, err)
	block := states.Backend
	t.Backend = target.Backend{Type: cmp.Or(block.Type, target.LocalBackend), Declared: block.Type != "", Keyed: true}
	t.State = State{reads: states.Reads}
	settings, configured := r.backendSettings(block)
	r.chooseKey(block, settings, configured)

	if t.InDataDir() {
		beside, _ := target.Locate(target.LocalBackend, settings, t.Workspace, t.Root)
		t.State.Beside = beside.Path
		t.State.Location = target.Location{Backend: target.LocalBackend, Container: DataDirectory, Path: string(t.StateKey)}
		if !t.Workspace.IsDefault() {
			t.State.Location.Path += " " + t.Workspace.Name()
		}
	} else {
		if _, hasDefault := t.Backend.DefaultKey(); t.State.Derived && hasDefault {
			t.State.Bare, _ = target.Locate(t.Backend.Type, settings, t.Workspace, t.Root)
		}
		if t.Backend.Keyed {
			settings[t.KeySetting()] = new(t.Backend.KeyValue(t.StateKey))
		}
		location, known := target.Locate(t.Backend.Type, settings, t.Workspace, t.Root)
		if !known {
			location.Path = string(t.StateKey) + " " + t.Workspace.Name()
		}
		location.Server = cmp.Or(location.Server, r.serverInVault(t.Backend.Type))
		t.State.Location, t.State.Key = location, settings[t.KeySetting()]
	}
	r.checkBackend(block, settings)
}

// backendSettings lays backend_config over the block, as init does. Configured holds what backend_config gives.
func (r *resolution) backendSettings(block rootscan.Backend) (all, configured target.Settings) {
	all, configured = target.Settings{}, target.Settings{}
	for _, s := range r.t.BackendConfig {
		if s.Name != "" {
			rootscan.Set(configured, s.Name, s.Value)
		}
		for name, value := range r.load(s.File) {
			rootscan.Set(configured, name, value.JSON)
		}
	}
	maps.Copy(all, block.Settings)
	maps.Copy(all, configured)
	return all, configured
}

// chooseKey never puts a derived key in place of one that the repository names.
func (r *resolution) chooseKey(block rootscan.Backend, settings, configured target.Settings) {
	t, setting, declared := r.t, r.t.KeySetting(), r.t.keys.stateKey
	t.StateKey = cmp.Or(declared, t.keys.derivedKey)
	committed, isCommitted := settings[setting]
	_, isConfigured := configured[setting]
	// A matrix row's state_key may beat the root's, which rows share, and so may any state_key beat a computed one.
	givesWay := declared != "" && !isConfigured && (r.hasMatrix || t.Scan.Backend.Settings.Computed(setting))
	switch {
	case setting == "" && r.hasMatrix && len(configured) == 0 && t.Workspace == "" && block.Type != rootscan.CloudBlock:
		r.problems.Add(block.At, fmt.Sprintf("Pinion cannot set a state key for each row in the %s backend.", block.Type),
			"Give each row its own backend_config or workspace, or use s3, pg, gcs, azurerm or local.")
	case setting == "":
		t.StateKey, t.Backend.Keyed = cmp.Or(declared, opaqueKey(t, settings)), false
	case !isCommitted || givesWay:
		t.State.Derived = declared == ""
	case committed == nil:
		r.problems.Add(block.At, fmt.Sprintf("The backend's %s is computed, so Pinion cannot tell whose state this is.", setting),
			"Write it as plain text, or declare it as state_key in target.yaml.")
	default:
		key, keyed := committedKey(t, *committed)
		switch {
		case r.hasMatrix && !isConfigured && t.Backend.KeyValue(t.StateKey) != string(key):
			r.problems.Add(t.At, fmt.Sprintf("The backend at %s has the key %s, but this row would get the key %s.", block.At, key, t.StateKey),
				fmt.Sprintf("To keep the root's state, add state_key: %q to the row. To use the row's key, declare that, or remove the root's.", key))
		case declared != "" && t.Backend.KeyValue(declared) != string(key):
			r.problems.Add(t.keys.at["state_key"], fmt.Sprintf("The backend at %s already has the key %s.", block.At, key), "Keep one of the two.")
		case !r.hasMatrix || isConfigured:
			t.StateKey, t.Backend.Keyed = key, keyed
		}
	}
}

// committedKey moves a relative local path, whose file would be deleted from the checkout, to the data directory.
func committedKey(t *Target, key string) (_ target.StateKey, keyed bool) {
	switch {
	case t.Backend.Type != target.LocalBackend:
		return target.StateKey(key), false
	case path.IsAbs(key):
		return target.StateKey(path.Clean(key)), false
	}
	return target.StateKey(strings.ReplaceAll(path.Join("repository", path.Clean("/"+path.Join(t.Root, key))), "..", "__")), true
}

// opaqueKey stands for the state of a backend that has no single key. An http backend's address is its key.
func opaqueKey(t *Target, settings target.Settings) target.StateKey {
	if address := settings["address"]; address != nil {
		return target.StateKey(t.Backend.Type + ":" + digest.Of(*address).Short())
	}
	return target.StateKey(t.Backend.Type + ":" + t.Root)
}

// serverVariables say where a backend is, if its settings do not.
var serverVariables = map[string][]string{
	target.PGBackend: {"PG_CONN_STR", "PGHOST", "PGPORT", "PGDATABASE"}, "consul": {"CONSUL_HTTP_ADDR"}, "http": {"TF_HTTP_ADDRESS"},
	"s3": {"AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"},
}

// serverInVault names the secrets that say where the backend is. Two Targets with different ones may share a key.
func (r *resolution) serverInVault(backend string) string {
	var refs []string
	for _, name := range serverVariables[backend] {
		if ref := cmp.Or(r.t.Secrets[name].Write, r.t.Secrets[name].Read); ref != nil {
			refs = append(refs, fmt.Sprintf("the secret %s/%s", r.environment, ref))
		}
	}
	return strings.Join(refs, " and ")
}

// neededSettings cannot come from the environment.
var neededSettings = map[string][]string{"s3": {"bucket"}, "gcs": {"bucket"}, "azurerm": {"storage_account_name", "container_name"}}

func (r *resolution) checkBackend(block rootscan.Backend, settings target.Settings) {
	t, key := r.t, string(r.t.keys.stateKey)
	unsafe := func(part string) bool { return part == "" || part == "." || strings.Contains(part, "..") }
	switch {
	case block.Type == rootscan.CloudBlock:
		t.Scan.Broken.Add(block.At, "The root has a cloud block, and Pinion cannot apply a plan that runs in HCP Terraform or a service like it.",
			"Move its state to a backend such as s3, or leave the root to that service as a delegated Target.")
	case len(t.BackendConfig) > 0 && !t.Backend.Declared && len(t.Scan.Broken) == 0:
		r.problems.Add(t.keys.at["backend_config"], fmt.Sprintf("%s has no backend block, so backend_config would be ignored.", t.Root),
			`Add one to the root, such as backend "s3" {}, or remove the key.`)
	case key != "" && (t.InDataDir() || !t.Backend.Declared) && slices.ContainsFunc(strings.Split(key, "/"), unsafe):
		r.problems.Add(t.keys.at["state_key"], fmt.Sprintf("%q cannot be a state key.", key), keyRule)
	case t.Backend.Type == target.PGBackend && t.Backend.Keyed && len(t.Backend.KeyValue(t.StateKey)) > target.MaxSchemaName:
		r.problems.Add(t.keys.at["state_key"], fmt.Sprintf("PostgreSQL cuts a schema's name at %d bytes, and this key has %d.", target.MaxSchemaName, len(key)),
			"Write the name as PostgreSQL has it, or choose a shorter one.")
	case block.Type == "http" && !t.Workspace.IsDefault():
		r.problems.Add(t.keys.at["workspace"], "The http backend has no workspaces.", "Remove the key, and give each Target its own address.")
	}
	for _, name := range neededSettings[block.Type] {
		if _, given := settings[name]; !given {
			t.Warnings.Add(block.At, fmt.Sprintf("The %s backend of %s has no %s, so init will fail.", block.Type, t.Name, name), "Give it, or the file that holds it, under backend_config.")
		}
	}
	if t.Scan.UsesWorkspace.File != "" && t.Workspace == "" {
		t.Warnings.Add(t.Scan.UsesWorkspace, fmt.Sprintf("This uses the workspace's name, and %s declares none.", t.Name), "Declare the workspace, even if it is default.")
	}
}
