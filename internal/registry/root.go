package registry

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"pinion/internal/digest"
	"pinion/internal/problem"
	"pinion/internal/rootscan"
	"pinion/internal/target"
	"pinion/internal/tree"
	"pinion/internal/yamlfile"
)

// unplaced stands for the provider and the account in the key of a Target that has no row.
const unplaced = "default"

func (l *loader) root(t *Target, x extras) {
	if !t.Mode.RunsOpenTofu() {
		for _, key := range []string{"root", "var_files", "state_key"} {
			if x[key].Given() && t.Mode != "" {
				x[key].Fault(fmt.Sprintf("The mode %s never runs OpenTofu, so %s means nothing.", t.Mode, key), "Remove the key, or change the mode.")
			}
		}
		return
	}
	t.Root, t.Encryption = path.Join(TargetsDir, string(t.Name)), l.settings.encryption
	if x["root"].Given() {
		t.Root = l.path(x["root"], true)
	}
	for _, item := range x["var_files"].OneOrMany() {
		t.VarFiles = append(t.VarFiles, l.path(item, false))
	}
	if t.Root != "" && t.Name != "" {
		t.Scan = l.scan(t.Root, t.At)
	}
	l.state(t, x)
}

// rootless reports a Target without a row that has no configuration, and names none.
func (l *loader) rootless(t *Target, x extras) bool {
	if l.HasMatrix || x["root"].Given() {
		return false
	}
	root, err := l.scanner(path.Join(TargetsDir, string(t.Name)), target.TofuEngine)
	return err == nil && root.Files == 0
}

func (l *loader) scan(dir string, at problem.Place) rootscan.Root {
	root, known := l.roots[dir]
	if !known {
		var err error
		root, err = l.scanner(dir, target.TofuEngine)
		l.fail(err)
		l.roots[dir] = root
	}
	// A root in a submodule is refused by name when it runs, and stops no other Target.
	if resolved, _ := tree.Resolve(l.tree, dir); root.Files == 0 && resolved.Kind != tree.Submodule {
		l.problems.Add(at, fmt.Sprintf("%s holds no OpenTofu configuration.", dir), "Commit a .tf or .tofu file there, or name another folder with root.")
	}
	return root
}

// state decides where the Target's state lies. A matrix always gives the key; without one, a committed key stands.
func (l *loader) state(t *Target, x extras) {
	block := t.Scan.Backend
	t.Backend = target.Backend{Type: cmp.Or(block.Type, target.LocalBackend), Declared: block.Type != "", Keyed: true}
	declared := stateKey(x["state_key"])
	t.StateKey = cmp.Or(declared, target.StateKey(path.Join("terraform", string(l.Environment),
		cmp.Or(validName(x["state_project"]), string(l.Project)), cmp.Or(t.Provider, unplaced), cmp.Or(t.Account, unplaced),
		string(t.Name), "terraform.tfstate")))

	setting := t.Backend.KeySetting()
	committed, hasKey := block.Settings[setting]
	switch {
	case setting == "" && l.HasMatrix:
		l.problems.Add(block.At, fmt.Sprintf("Pinion cannot give the %s backend a row's state key.", block.Type), "Use s3, pg, gcs, azurerm or local.")
	case setting == "":
		t.Backend.Keyed = false
		t.StateKey = cmp.Or(declared, l.opaqueKey(t))
	case l.HasMatrix || !hasKey:
	case committed == nil && declared == "":
		l.problems.Add(block.At, fmt.Sprintf("The backend's %s is computed, so Pinion cannot tell whose state this is.", setting),
			"Write it as plain text, or declare it as state_key in target.yaml.")
	case committed != nil:
		t.StateKey, t.Backend.Keyed = committedKey(t, *committed)
		if declared != "" && declared != t.StateKey {
			x["state_key"].Fault(fmt.Sprintf("The backend at %s already has the key %s.", block.At, t.StateKey), "Keep one of the two.")
		}
	}
}

// committedKey moves a relative local path, which would lie in a throwaway checkout, to the data directory.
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
func (l *loader) opaqueKey(t *Target) target.StateKey {
	if address := t.Scan.Backend.Settings["address"]; address != nil {
		return target.StateKey(t.Backend.Type + ":" + digest.Of(*address).Short())
	}
	return target.StateKey(t.Backend.Type + ":" + t.Root)
}

func stateKey(n *yamlfile.Node) target.StateKey {
	key := n.Text()
	unsafe := func(part string) bool { return part == "" || part == "." || strings.Contains(part, "..") }
	if n.Is(yamlfile.Scalar) && (slices.ContainsFunc(strings.Split(key, "/"), unsafe) || strings.ContainsAny(key, "\\\x00\n\r")) {
		n.Fault(fmt.Sprintf("%q cannot be a state key.", key), "Write a relative path with no empty part and no two dots in a row.")
		return ""
	}
	return target.StateKey(key)
}

// stateKeys refuses a key that two Targets share, here or with another environment, and a service too. That environment's other
// problems are its own.
func (l *loader) stateKeys() {
	owners := map[target.StateKey]string{}
	for _, env := range l.settings.Environments(l.tree) {
		if env == l.Environment {
			continue
		}
		other := newLoader(l.tree, l.settings, env)
		other.scanner, other.roots = l.scanner, l.roots
		other.matrix()
		l.fail(other.err)
		l.refuseSharedServices(other)
		for _, t := range other.Targets {
			owners[t.StateKey] = fmt.Sprintf("%s in %s (%s)", t.Name, env, t.At)
		}
	}
	for _, t := range l.Targets {
		at := t.At
		if !l.HasMatrix && t.Backend.Declared {
			at = t.Scan.Backend.At
		}
		if owner, taken := owners[t.StateKey]; taken && t.StateKey != "" {
			l.problems.Add(at, fmt.Sprintf("%s has the state key %s, and so has %s.", t.Name, t.StateKey, owner), "Give each Target a key of its own.")
		}
		owners[t.StateKey] = fmt.Sprintf("%s (%s)", t.Name, at)
	}
}
