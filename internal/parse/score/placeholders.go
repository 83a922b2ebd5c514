package score

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
)

// reach is the types of resource whose outputs are known by the time that a value is needed.
type reach []inventory.Type

var (
	noResources = reach{}
	whenRead    = reach{inventory.External}
	whenAsked   = reach{inventory.External, inventory.Native}
	whenServed  = reach{inventory.External, inventory.Native, inventory.Delegated}

	placeholder = regexp.MustCompile(`\$\$|\$\{[^}]*\}`)
	outputName  = regexp.MustCompile(`^[\w-]+$`)
	ownHole     = regexp.MustCompile(`\$\{(inputs|outputs)\.`)
)

// copy drafts a value with its placeholders resolved.
func (r *reader) copy(key string, n *yamlfile.Node, within reach) draft {
	var parts []draft
	switch {
	case n == nil:
		return draft{}
	case n.Is(yamlfile.Map):
		for _, f := range n.Fields() {
			parts = append(parts, r.copy(f.Key, f.Value, within))
		}
		return mapping(key, n, parts...)
	case n.Is(yamlfile.List):
		for _, item := range n.Items() {
			parts = append(parts, r.copy("", item, within))
		}
		return list(key, n, parts...)
	}
	if typed := n.JSON(); typed[0] != '"' {
		return draft{key: key, from: n, open: string(typed)}
	}
	return text(key, n, r.expand(n, within))
}

// expand gives a value's text, with a hole for each output that is not known yet.
func (r *reader) expand(n *yamlfile.Node, within reach) string {
	var all, fixed strings.Builder
	rest := n.Text()
	for {
		at := placeholder.FindStringIndex(rest)
		if at == nil {
			break
		}
		if r.overfull() {
			return release.Hole("unknown")
		}
		value, isHole := r.resolve(n, rest[at[0]:at[1]], within)
		if r.placeholders, r.filled = r.placeholders+1, r.filled+len(value); r.overfull() {
			n.Fault(fmt.Sprintf("The file has more than %d placeholders, or they expand to more than %d MiB.", maxPlaceholders, maxFilled>>20),
				"Use fewer, or split it into several workloads.")
			return release.Hole("unknown")
		}
		all.WriteString(rest[:at[0]] + value)
		if isHole {
			value = " "
		}
		fixed.WriteString(rest[:at[0]] + value)
		rest = rest[at[1]:]
	}
	if found := ownHole.FindString(fixed.String() + rest); found != "" {
		n.Fault(fmt.Sprintf("This value would hold %s…} as plain text, which Pinion would take for one of its own placeholders.", found), "Spell it another way.")
	}
	return all.String() + rest
}

func (r *reader) overfull() bool { return r.placeholders > maxPlaceholders || r.filled > maxFilled }

// resolve gives a hole after a fault, which later checks of the value let pass.
func (r *reader) resolve(n *yamlfile.Node, written string, within reach) (value string, isHole bool) {
	if written == "$$" {
		return "$", false
	}
	fault := func(cause, remedy string) (string, bool) {
		n.Fault(problem.Clip(written, 120)+" "+cause, remedy)
		return release.Hole("unknown"), true
	}
	path := splitPath(written[len("${") : len(written)-len("}")])
	switch {
	case path[0] == "metadata" && len(path) > 1:
		if value, found := lookUp(r.metadata, path[1:]); found {
			return value, false
		}
		return fault("names nothing in metadata.", `Add it there, or write a dot within a key as \.`)
	case path[0] != "resources" || len(path) < 3:
		return fault("is not a placeholder.", "Write ${resources.NAME.OUTPUT} or ${metadata.KEY}, or $$ for a plain $.")
	}

	name, output := path[1], path[2]
	i := slices.IndexFunc(r.Resources, func(each Resource) bool { return each.Name == name })
	if i < 0 {
		return fault("names no resource of this file.", "Declare it under resources, or correct its name.")
	}
	switch resource := &r.Resources[i]; {
	case !slices.Contains(within, resource.Type):
		return fault("is not known yet when this value is needed.", "Write the value out, or take it from an upstream Target's output.")
	case resource.Type == inventory.External:
		if value, found := lookUp(r.literals[name], path[2:]); found {
			return value, false
		}
		return fault("names no value of that external resource.", "Declare it among the resource's params or outputs.")
	case len(path) > 3 || !outputName.MatchString(output):
		return fault("does not name one whole output.", "Give the value an output of its own, named with letters, digits, _ and -.")
	case resource.Type == inventory.Native:
		return r.input(name+"_"+output, Input{target.OutputRef{Target: resource.Target, Output: output}, n.Place}), true
	default:
		if !slices.Contains(resource.Wants, output) {
			resource.Wants = append(resource.Wants, output)
		}
		return release.Hole(name + "_" + output), true
	}
}

func (r *reader) input(name string, input Input) (hole string) {
	if r.Inputs == nil {
		r.Inputs = map[string]Input{}
	}
	// A resource without a Target has its fault already.
	if _, used := r.Inputs[name]; !used && input.Target != "" {
		r.Inputs[name] = input
	}
	return "${inputs." + name + "}"
}

// splitPath splits at each dot that no backslash precedes.
func splitPath(path string) (keys []string) {
	start := 0
	for i := range len(path) + 1 {
		if i == len(path) || path[i] == '.' && !strings.HasSuffix(path[:i], `\`) {
			keys, start = append(keys, strings.ReplaceAll(path[start:i], `\.`, ".")), i+1
		}
	}
	return keys
}

// lookUp gives a single value as it was typed, and anything else as JSON.
func lookUp(n *yamlfile.Node, path []string) (value string, found bool) {
	for _, key := range path {
		if !n.Is(yamlfile.Map) {
			return "", false
		}
		n = n.Get(key)
	}
	if n.Is(yamlfile.Scalar) {
		return n.Text(), true
	}
	return string(n.JSON()), n.Given()
}
