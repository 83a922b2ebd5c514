package registry

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
)

// extraKeys may stand in the row or in the Target's own file.
var extraKeys = []string{
	"root", "depends_on", "inputs", "variables", "var_files", "state_project", "state_key",
	"engine", "required_version", "workspace", "backend_config", "before", "watch",
	"hostname", "existing_host", "existing_node", "resource_manifest", "ssh_access",
	"release_scope", "deploy_on_all", "xconnect_required", "observability_required",
	"approval", "timeout", "retire", "migrate_from",
	"secrets", "playbooks", "serverless", "delegated", "score", "verify",
}

// extras are a Target's optional keys, from both of their places.
type extras map[string]*yamlfile.Node

// add completes a Target from its extras. Without a matrix, row is nil.
func (l *loader) add(t Target, row *yamlfile.Node) {
	own := l.extras(&t, row)
	x := l.withDefaults(&t, own)
	t.ReleaseScope, t.DeployOnAll = x["release_scope"].Text(), x["deploy_on_all"].Bool(true)
	l.guard(&t, x["approval"])
	t.Retire = x["retire"].Bool(false)
	t.Timeout = Timeout(x["timeout"].Duration(LongestTimeout, 0))
	t.MigrateFrom = migrateFrom(x["migrate_from"])
	t.Secrets, t.Verify = l.placement(&t).Secrets(x["secrets"]), l.checks(x["verify"])
	t.Checks = len(t.Verify)
	l.upstreams(&t, x)
	l.preparation(&t, x)
	l.root(&t, x)
	l.hosts(&t, x)
	l.playbookSteps(&t, x)
	l.delegated(&t, x)
	workload := l.workload(&t, x["score"])
	l.services(&t, x, workload.Units)
	l.variables(&t, x)
	l.resolveRoot(&t, own)
	l.resources(&t, workload)
	if t.Name != "" {
		l.index[t.Name] = len(l.Targets)
		l.Targets = append(l.Targets, t)
	}
}

// guard puts a declared rule and its approvers in the fingerprint, so that a change to either selects the Target.
func (l *loader) guard(t *Target, n *yamlfile.Node) {
	t.Guard = approval.ReadGuard(n, l.settings.Approvers)
	if t.Approval = t.Guard.When == approval.Required; t.Guard.Declared() && (len(t.Guard.Eligible) > 0 || !t.Approval) {
		t.GuardSum = digest.Of(t.Guard)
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
		case f.Key == environmentKey:
			l.checkEnvironment(f.Value)
		case !slices.Contains(extraKeys, f.Key):
			l.problems.Add(f.At, fmt.Sprintf("The key %q is not known here.", f.Key), problem.Choose(f.Key, fileKeys))
		case x[f.Key] != nil:
			l.problems.Add(f.At, fmt.Sprintf("The key %s is also set in the row, at %s.", f.Key, x[f.Key].Place), "Keep it in one place.")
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
	return release.Row{
		Account: t.Account, Region: t.Region, Path: l.path, Credential: t.credential,
		Files: l.tree, Refuse: l.problems.Add, Fail: l.fail,
	}
}
