package registry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// VariablePrefix begins the name of an environment variable that gives a root's variable its value.
const VariablePrefix = "TF_VAR_"

// placementOf is where the row says that a Target lives.
func placementOf(t *Target) target.Values {
	return texts(map[string]string{
		"provider_name": t.Provider, "account": t.Account, "region": t.Region, "profile": t.Profile, "hostname": t.Hostname,
	})
}

// variables lays the Target's own facts over its attributes, and what its keys name over both.
func (l *loader) variables(t *Target, x extras) {
	t.Implicit = target.Values{}
	maps.Copy(t.Implicit, t.Attributes)
	maps.Copy(t.Implicit, placementOf(t))
	maps.Copy(t.Implicit, texts(map[string]string{
		"environment": string(l.Environment), "project": string(l.Project), "namespace": string(t.Name),
	}))
	t.Variables = maps.Clone(t.Implicit)
	for _, f := range x["variables"].Fields() {
		if _, isInput := t.Inputs[f.Key]; isInput {
			l.problems.Add(f.At, fmt.Sprintf("The variable %s is also an input.", f.Key), "Keep it in one place.")
		}
		// A fact that is named changes its rank among a playbook's variables, which the fingerprint has to show.
		if t.Implicit[f.Key] != nil && len(t.Playbooks) > 0 {
			t.Overridden = append(t.Overridden, f.Key)
		}
		t.Variables[f.Key] = f.Value.JSON()
		delete(t.Implicit, f.Key)
	}
	slices.Sort(t.Overridden)
	for name := range t.Inputs {
		delete(t.Implicit, name)
	}
}

// RootVariables are the values that Pinion gives the root: only for variables that it declares.
func (t *Target) RootVariables(inputs target.Values) target.Values {
	values := maps.Clone(t.Variables)
	maps.Copy(values, inputs)
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool {
		_, declared := t.Scan.Variables[name]
		return !declared || slices.Contains(t.Withheld, name)
	})
	return values
}

// variables keeps each of the Target's own facts from silently beating what the repository says. It returns the
// values that the root will have beside its defaults, with nil for those that only a run knows.
func (r *resolution) variables() target.Values {
	t, loaded := r.t, map[string]rootscan.Value{}
	entries, _ := tree.ReadDir(r.tree, t.Root) // The scan has reported a failure.
	var files []string
	for _, name := range rootscan.AutoVarFiles(entries) {
		files = append(files, path.Join(t.Root, name))
	}
	files = append(files, t.VarFiles...)
	for _, file := range files {
		maps.Copy(loaded, r.load(file))
	}
	unloaded := r.unloaded(entries, files)

	t.Withheld = nil
	for _, name := range slices.Sorted(maps.Keys(t.Implicit)) {
		declared, isVariable := t.Scan.Variables[name]
		inFile, inAFile := loaded[name]
		own := declared.Default
		if inAFile {
			own = inFile
		}
		switch fact := t.Implicit[name]; {
		case !isVariable:
		case !r.hasMatrix && (declared.HasDefault || inAFile || unloaded[name]):
			if !bytes.Equal(own.JSON, fact) {
				t.Withheld = append(t.Withheld, name)
			}
		case inAFile && !SameValue(inFile.JSON, fact):
			r.problems.Add(inFile.At, fmt.Sprintf("This gives %s %s, but the row at %s gives it %s.", name, shown(inFile.JSON, declared), t.At, shown(fact, declared)),
				"Make the two agree, or say which value the root gets under variables.")
		case !inAFile && declared.HasDefault && !isBlank(declared.Default.JSON) && !SameValue(declared.Default.JSON, fact):
			t.Warnings.Add(declared.Default.At, fmt.Sprintf("The row at %s gives %s %s, which overrides this default of %s.", t.At, name, shown(fact, declared), shown(declared.Default.JSON, declared)),
				"To keep the default, or to say that the row is meant, give the value under variables.")
		}
	}

	values := target.Values{}
	for name, v := range loaded {
		values[name] = v.JSON
	}
	unknown := target.Values{}
	for name := range t.Inputs {
		unknown[name] = nil
	}
	maps.Copy(values, t.RootVariables(unknown))
	for name := range t.Secrets {
		if name, isVariable := strings.CutPrefix(name, VariablePrefix); isVariable && (values[name] == nil || t.Implicit[name] != nil && loaded[name].JSON == nil) {
			values[name] = nil
		}
	}
	return values
}

// unloaded names the variables in the root's other tfvars files, which someone gives by hand with -var-file. It warns
// if the Target says nothing about them.
func (r *resolution) unloaded(entries []tree.Entry, loaded []string) map[string]bool {
	t, named := r.t, map[string]bool{}
	var relevant []string
	for _, file := range r.varFilesIn(t.Root, entries, varFileDepth) {
		if slices.Contains(loaded, file) {
			continue
		}
		for name := range r.values(file).ByName {
			if _, declared := t.Scan.Variables[name]; declared {
				named[name], relevant = true, append(relevant, file)
			}
		}
	}
	if _, said := t.keys.at["var_files"]; !said && len(relevant) > 0 {
		relevant = slices.Compact(relevant)
		t.Warnings.Add(problem.Place{File: relevant[0]}, fmt.Sprintf("%s does not load %s by itself, so %s runs without those values.", t.Engine.Title(), problem.Some(relevant, 3), t.Name),
			"Name the right file under var_files, or declare var_files: [] if there is none.")
	}
	return named
}

// varFileDepth reaches env/prod/values.tfvars.
const varFileDepth = 2

// varFilesIn stays out of the folders that hold configuration of their own.
func (r *resolution) varFilesIn(dir string, entries []tree.Entry, depth int) (files []string) {
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		if e.Kind != tree.Dir && rootscan.IsVarFile(e.Name) {
			files = append(files, name)
		} else if e.Kind == tree.Dir && depth > 0 && !strings.HasPrefix(e.Name, ".") {
			if below, _ := tree.ReadDir(r.tree, name); !rootscan.HoldsConfiguration(below) {
				files = append(files, r.varFilesIn(name, below, depth-1)...)
			}
		}
	}
	return files
}

// SameValue takes a number or a truth value for equal to its text, since the engine converts them.
func SameValue(a, b json.RawMessage) bool {
	var fieldsA, fieldsB map[string]json.RawMessage
	var itemsA, itemsB []json.RawMessage
	switch {
	case json.Unmarshal(a, &fieldsA) == nil && json.Unmarshal(b, &fieldsB) == nil:
		return maps.EqualFunc(fieldsA, fieldsB, SameValue)
	case json.Unmarshal(a, &itemsA) == nil && json.Unmarshal(b, &itemsB) == nil:
		return slices.EqualFunc(itemsA, itemsB, SameValue)
	}
	return bytes.Equal(bytes.Trim(a, `"`), bytes.Trim(b, `"`))
}

func isBlank(value json.RawMessage) bool { return string(value) == "null" || string(value) == `""` }

func shown(value json.RawMessage, v rootscan.Variable) string {
	if v.Sensitive || value == nil {
		return "a value that is not shown"
	}
	return problem.Clip(string(value), 80)
}
