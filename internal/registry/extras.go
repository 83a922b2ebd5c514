package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"pinion/internal/problem"
	"pinion/internal/release"
	"pinion/internal/target"
	"pinion/internal/yamlfile"
)

// extraKeys may stand in the row or in the Target's own file.
var extraKeys = []string{
	"root", "depends_on", "inputs", "variables", "var_files", "state_project", "state_key",
	"hostname", "existing_host", "existing_node", "resource_manifest", "ssh_access",
	"release_scope", "deploy_on_all", "xconnect_required", "observability_required",
	"approval", "retire", "migrate_from",
	"secrets", "playbooks", "serverless", "delegated", "score", "verify",
}

// extras are a Target's optional keys, from both of their places.
type extras map[string]*yamlfile.Node

// add completes a Target from its extras. Without a matrix, row is nil.
func (l *loader) add(t Target, row *yamlfile.Node) {
	x := l.extras(&t, row)
	t.ReleaseScope, t.DeployOnAll = x["release_scope"].Text(), x["deploy_on_all"].Bool(true)
	t.Approval, t.Retire = yamlfile.Word(x["approval"], "required", "none") == "required", x["retire"].Bool(false)
	if n := x["approval"]; n != nil && !n.Given() {
		n.Fault("approval has no value.", "Write approval: required, or remove the key.")
	}
	t.MigrateFrom = migrateFrom(x["migrate_from"])
	t.Secrets, t.Verify = l.placement(&t).Secrets(x["secrets"]), l.checks(x["verify"])
	t.Checks = len(t.Verify)
	l.upstreams(&t, x)
	l.inferDelegated(&t, x)
	l.inferHosts(&t, x)
	l.root(&t, x)
	l.hosts(&t, x)
	l.playbookSteps(&t, x)
	l.delegated(&t, x)
	workload := l.workload(&t, x["score"])
	l.services(&t, x, workload.Units)
	l.resources(&t, workload)
	l.variables(&t, x)
	if t.Name != "" {
		l.index[t.Name] = len(l.Targets)
		l.Targets = append(l.Targets, t)
	}
}

func (l *loader) extras(t *Target, row *yamlfile.Node) extras {
	x := extras{}
	for _, f := range row.Fields() {
		x[f.Key] = f.Value
	}
	file := l.find(path.Join(TargetsDir, string(t.Name), "target.yaml"))
	if t.Name == "" || file == "" {
		return x
	}
	t.Files = append(t.Files, file)
	for _, f := range l.parse(file).Fields() {
		switch {
		case slices.Contains(rowKeys, f.Key):
			l.problems.Add(f.At, fmt.Sprintf("The key %s belongs in a matrix row.", f.Key), "Move it there, or remove it.")
		case !slices.Contains(extraKeys, f.Key):
			l.problems.Add(f.At, fmt.Sprintf("The key %q is not known here.", f.Key), problem.Choose(f.Key, extraKeys))
		case x[f.Key] != nil:
			l.problems.Add(f.At, fmt.Sprintf("The key %s also stands in the row, at %s.", f.Key, x[f.Key].Place), "Keep it in one place.")
		default:
			x[f.Key] = f.Value
		}
	}
	return x
}

func migrateFrom(n *yamlfile.Node) map[target.IdentityField]string {
	old := map[target.IdentityField]string{}
	for _, f := range n.Fields() {
		field := target.IdentityField(f.Key)
		if field == "mode" {
			field = target.FieldMode
		}
		if !slices.Contains(target.IdentityFields(), field) {
			f.Value.Fault(fmt.Sprintf("%q is not an identity field.", f.Key), problem.Choose(f.Key, target.IdentityFields()))
		}
		old[field] = f.Value.Text()
	}
	return old
}

// variables lays the row's own facts over its attributes, and its literal variables over both. Placement is the
// exception: nothing overrides where the row says that a Target lives.
func (l *loader) variables(t *Target, x extras) {
	placement := texts(map[string]string{
		"provider_name": t.Provider, "account": t.Account, "region": t.Region, "profile": t.Profile, "hostname": t.Hostname,
	})
	t.Variables = target.Values{}
	maps.Copy(t.Variables, t.Attributes)
	maps.Copy(t.Variables, placement)
	maps.Copy(t.Variables, texts(map[string]string{
		"environment": string(l.Environment), "project": string(l.Project), "namespace": string(t.Name),
	}))
	t.Implicit = maps.Clone(t.Variables)
	for _, f := range slices.Concat(x["variables"].Fields(), x["inputs"].Fields()) {
		if delete(t.Implicit, f.Key); placement[f.Key] != nil {
			l.problems.Add(f.At, fmt.Sprintf("The variable %s comes from the row itself.", f.Key), "Change the row, or use another name.")
		}
		if _, declared := t.Scan.Variables[f.Key]; !declared && t.Scan.Files > 0 && len(t.Scan.Broken)+len(t.Playbooks) == 0 {
			l.Warnings.Add(f.At, fmt.Sprintf("%s declares no variable %s, so it will not get this value.", t.Root, f.Key), "Declare it, or remove the key.")
		}
	}
	for _, f := range x["variables"].Fields() {
		if _, isInput := t.Inputs[f.Key]; isInput {
			l.problems.Add(f.At, fmt.Sprintf("The variable %s is also an input.", f.Key), "Keep it in one place.")
		}
		t.Variables[f.Key] = f.Value.JSON()
	}
}

// texts converts the strings that are not empty.
func texts(strings map[string]string) target.Values {
	values := target.Values{}
	for name, text := range strings {
		if text != "" {
			values[name], _ = json.Marshal(text)
		}
	}
	return values
}

func (l *loader) placement(t *Target) release.Row {
	return release.Row{Account: t.Account, Region: t.Region, Path: l.path, Credential: credential}
}
