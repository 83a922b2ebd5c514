package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

// rowKeys stand only in a matrix row.
var rowKeys = []string{"order", "namespace", "management_mode", "provider", "account", "account_ref", "region", "profile", "lifecycle"}

func (l *loader) matrix() {
	wanted := l.settings.matrixOf(l.Environment)
	file := l.find(wanted)
	if file == "" {
		l.problems.Add(problem.Place{File: wanted}, fmt.Sprintf("The environment %s has no matrix.", l.Environment),
			"Commit this file, or name another environment. "+problem.Choose(string(l.Environment), l.settings.Environments(l.tree)))
		return
	}
	doc := l.parse(file).Only("apiVersion", "kind", "metadata", "spec")
	yamlfile.Word(doc.Need("kind", "ResourceMatrix"), "ResourceMatrix")

	metadata := doc.Get("metadata")
	l.Metadata = l.attributes(metadata, []string{"project", "environment"})
	if !strings.Contains(l.settings.Matrix, environmentHole) {
		// Otherwise any --env would read this one file, and make a second copy of everything in it.
		doc.Need("metadata", "{environment: prod}").Need("environment", "prod")
	}
	for key, want := range map[string]string{"project": string(l.Project), "environment": string(l.Environment)} {
		if n := metadata.Get(key); n.Given() && want != "" && n.Text() != want {
			n.Fault(fmt.Sprintf("The matrix is for the %s %q, but was read for %q.", key, n.Text(), want), "Change this value under metadata, or move the file to where that project or environment expects it.")
		}
	}

	spec := doc.Need("spec", "{resources: []}")
	l.Spec = l.attributes(spec, []string{"max_parallel", "resources"})
	l.MaxParallel = spec.Get("max_parallel").Int(1, MaxTargets, 1)
	for i, row := range spec.Need("resources", "[]").Items() {
		if !row.Is(yamlfile.Map) {
			row.Fault("A row must be a mapping.", "Give it order, namespace, management_mode and the other keys.")
		} else if i <= MaxTargets {
			l.row(row, i+1)
		}
	}
}

// attributes returns the user's own keys, and refuses those that look like a slip for a known one.
func (l *loader) attributes(n *yamlfile.Node, known []string) target.Values {
	own := target.Values{}
	for _, f := range n.Fields() {
		if slices.Contains(known, f.Key) {
			continue
		}
		if meant, near := problem.NearMiss(f.Key, known); near {
			l.problems.Add(f.At, fmt.Sprintf("The key %q is nearly %s.", f.Key, meant),
				fmt.Sprintf("Write %s, or give your own attribute a more distinct name.", meant))
		}
		own[f.Key] = f.Value.JSON()
	}
	return own
}

func (l *loader) row(row *yamlfile.Node, position int) {
	order := row.Need("order", fmt.Sprint(position))
	if n := order.Int(1, max(MaxTargets, position), position); n != position {
		order.Fault(fmt.Sprintf("Row %d has order %d.", position, n), "Number the rows 1, 2, 3 and so on, in the order listed.")
	}
	t := Target{At: row.Place, Attributes: l.attributes(row, slices.Concat(rowKeys, extraKeys))}
	t.Name = target.Name(validName(row.Need("namespace", "network")))
	t.Mode = yamlfile.Word(row.Need("management_mode", "terraform"), target.Modes()...)

	// Placement decides a state key, and so only a row with a state must spell all of it out.
	placement := func(key, example string) *yamlfile.Node {
		if t.Mode.RunsOpenTofu() {
			return row.Need(key, example)
		}
		return row.Get(key)
	}
	t.Provider, t.Account = l.provider(row, t.Mode), l.account(row, t.Mode)
	t.Region, t.Profile = placement("region", "eu-west-1").Text(), placement("profile", "2C4G").Text()
	t.Lifecycle = yamlfile.Word(placement("lifecycle", "persistent"), target.Permanent, target.Persistent, target.Ephemeral, target.External)
	if t.Lifecycle == "" {
		t.Lifecycle = target.Persistent
	}

	if first, taken := l.Target(t.Name); taken {
		row.Get("namespace").Fault(fmt.Sprintf("The namespace %s is already used at %s.", t.Name, first.At), "Give each row its own namespace.")
		return
	}
	l.add(t, row)
}

func (l *loader) provider(row *yamlfile.Node, mode target.Mode) string {
	n := row.Need("provider", "aws-cloud")
	name := validName(n)
	switch kind, known := l.settings.providers[name]; {
	case name == "":
	case !known:
		n.Fault(fmt.Sprintf("The provider %s is not in %s.", name, SettingsFile), problem.Choose(name, slices.Sorted(maps.Keys(l.settings.providers))))
	case mode.RunsOpenTofu() && kind != terraformProvisioner:
		n.Fault(fmt.Sprintf("The mode %s runs OpenTofu, but the provisioner of %s is %s.", mode, name, kind),
			"Choose a provider with provisioner: terraform, or another mode.")
	}
	return name
}

func (l *loader) account(row *yamlfile.Node, mode target.Mode) string {
	concrete, ref := row.Get("account"), row.Get("account_ref")
	switch {
	case concrete.Given():
		return validName(concrete)
	case ref.Given():
		accounts := l.settings.accounts[l.Environment]
		account, known := accounts[ref.Text()]
		if !known {
			ref.Fault(fmt.Sprintf("%s has no %s under accounts.%s.", SettingsFile, ref.Text(), l.Environment),
				"Add it there, or give the row an account. "+problem.Choose(ref.Text(), slices.Sorted(maps.Keys(accounts))))
		}
		return account
	case mode.RunsOpenTofu():
		row.Fault("The row has neither account nor account_ref.", `Add one, as in account: "012345678901".`)
	}
	return ""
}
