package registry

import (
	"fmt"
	"path"
	"slices"

	"pinion/internal/delegation"
	"pinion/internal/inventory"
	"pinion/internal/release"
	"pinion/internal/rootscan"
	"pinion/internal/score"
	"pinion/internal/target"
	"pinion/internal/yamlfile"
)

// Delegation is a resource that the Target asks another system for.
type Delegation struct {
	delegation.Request
	// Prefix goes before its outputs' names among the Target's own.
	Prefix string `json:"prefix,omitempty"`
	// Wants are the outputs that the Target's services use.
	Wants []string `json:"wants,omitempty"`
}

func (l *loader) placement(t *Target) release.Row {
	return release.Row{Account: t.Account, Region: t.Region, Path: l.path, Credential: credential}
}

// inferDelegated gives its mode to a folder that has a delegated block and no configuration.
func (l *loader) inferDelegated(t *Target, x extras) {
	if !l.HasMatrix && x["delegated"].Given() && !x["root"].Given() {
		if root, err := rootscan.Scan(l.tree, path.Join(TargetsDir, string(t.Name))); err == nil && root.Files == 0 {
			t.Mode = target.Delegated
		}
	}
}

func (l *loader) delegated(t *Target, x extras) {
	switch block := x["delegated"]; {
	case block.Given() && !l.HasMatrix && t.Mode != target.Delegated:
		block.Fault("A Target is either an OpenTofu root or a delegated resource.", "Give the delegated one a folder of its own, with only a target.yaml.")
	case block.Given() && t.Mode != "" && t.Mode != target.Delegated:
		block.Fault(fmt.Sprintf("The mode %s delegates nothing.", t.Mode), "Use management_mode: delegated, or remove the key.")
	case block.Given():
		t.Delegations = append(t.Delegations, Delegation{Request: delegation.Read(block, string(t.Name), l.placement(t))})
	case t.Mode == target.Delegated:
		l.problems.Add(t.At, "The row does not say whom it is delegated to.", "Add a block such as delegated: {provider: manual}.")
	}
}

// workload reads the Score file. A native resource becomes a dependency, and a container a service.
func (l *loader) workload(t *Target, n *yamlfile.Node) (w score.Workload) {
	if !n.Given() {
		return w
	}
	file := l.path(n, false)
	if file == "" {
		return w
	}
	t.Files, w = append(t.Files, file), score.Read(l.parse(file), l.placement(t))
	for _, r := range w.Resources {
		if r.Name == string(t.Name) {
			l.problems.Add(r.At, fmt.Sprintf("The resource %s has its Target's own name.", r.Name), "Rename one of the two.")
		}
		if r.Request != nil {
			t.Delegations = append(t.Delegations, Delegation{Request: *r.Request, Prefix: r.Name + "_", Wants: r.Wants})
		}
		if r.Type == inventory.Native && r.Target != "" {
			l.refer(t, reference{target.OutputRef{Target: r.Target}, r.At})
		}
	}
	for name, input := range w.Inputs {
		if _, taken := t.Inputs[name]; taken {
			l.problems.Add(input.At, fmt.Sprintf("This makes the input %s, which the row has too.", name), "Rename the row's input.")
		}
		t.Inputs[name] = input.OutputRef
		l.refer(t, reference{input.OutputRef, input.At})
	}
	return w
}

func (l *loader) refer(t *Target, ref reference) {
	l.references[t.Name] = append(l.references[t.Name], ref)
	if at, listed := slices.BinarySearch(t.DependsOn, ref.Target); !listed {
		t.DependsOn = slices.Insert(t.DependsOn, at, ref.Target)
	}
}
