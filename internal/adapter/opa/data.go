package opa

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"
	"go.yaml.in/yaml/v3"

	"pinion/internal/rules/problem"
)

const (
	// valueBytes is about what a value takes in memory, beside its text.
	valueBytes = 32
	// maxExpanded bounds the YAML files together, with their aliases written out.
	maxExpanded = 64 << 20
)

var (
	subjectKey  = ast.StringTerm("pinion")
	subjectRef  = ast.DefaultRootRef.Append(subjectKey)
	conftestRef = ast.DefaultRootRef.Append(ast.StringTerm("conftest"))
)

// dataRefs returns the constant part of each reference to data that is not to a rule.
func dataRefs(compiler *ast.Compiler, rules []*ast.Rule, problems *problem.List) []ast.Ref {
	var refs []ast.Ref
	for _, r := range rules {
		ast.WalkExprs(r.Body, func(expr *ast.Expr) bool {
			ast.WalkRefs(expr, func(ref ast.Ref) bool {
				switch constant := ref.StringPrefix(); {
				case !ref.HasPrefix(ast.DefaultRootRef) || len(compiler.GetRulesForVirtualDocument(constant)) > 0:
				case ref.HasPrefix(conftestRef):
					problems.Add(placeOf(expr.Location, place(r)), "There is no data.conftest, since the plan is not a file.",
						"Use data.pinion.target and data.pinion.environment.")
				default:
					refs = append(refs, constant)
				}
				return false
			})
			return false
		})
	}
	return refs
}

// rootOf is where a data file's content lies: its folders count, and its name does not.
func rootOf(file string) ast.Ref {
	root := ast.DefaultRootRef
	for _, folder := range strings.Split(path.Dir(file), "/")[1:] {
		root = root.Append(ast.StringTerm(folder))
	}
	return root
}

// inReach reports whether a rule could read the file. The others are mostly sample plans for tests, which conftest
// loads only when it is given --data, and which contradict each other.
func inReach(file string, reads []ast.Ref) bool {
	root := rootOf(file)
	return slices.ContainsFunc(reads, func(ref ast.Ref) bool { return ref.HasPrefix(root) || root.HasPrefix(ref) })
}

// document is decoded JSON, as OPA takes it.
type document = map[string]any

func mergeData(sources []source, problems *problem.List) ast.Object {
	merged := document{}
	room := maxExpanded
	for _, s := range sources {
		at := problem.Place{File: s.file}
		value, line, err := decodeData(s, &room)
		if err != nil {
			problems.Add(problem.Place{File: s.file, Line: line}, "The data file cannot be read: "+oneLine(err.Error())+".", "Make it valid JSON or YAML, or move it out of policies/.")
			continue
		}
		for _, folder := range slices.Backward(rootOf(s.file)[1:]) {
			value = document{string(folder.Value.(ast.String)): value}
		}
		fields, isObject := value.(document)
		if !isObject {
			problems.Add(at, "A data file directly in policies/ must hold an object.", "Put its content under a key, or move it into a folder.")
		} else if _, taken := fields["pinion"]; taken {
			problems.Add(at, "The file sets data.pinion, which is reserved for Pinion.", "Use another name. A test can say `with data.pinion as`.")
		} else if clash := merge(merged, fields, ast.DefaultRootRef); clash != nil {
			problems.Add(at, fmt.Sprintf("Another data file sets %s too.", clash), "Set it in one file. Move sample plans into a folder that no rule reads.")
		}
	}
	value, err := ast.InterfaceToValue(merged)
	if err != nil {
		problems.Add(everything, "The data files cannot be read: "+oneLine(err.Error())+".", "Make each valid JSON or YAML, or move it out of policies/.")
		return nil
	}
	return value.(ast.Object)
}

// merge returns the first place at which both have a value, unless both values are objects.
func merge(into, from document, at ast.Ref) ast.Ref {
	for _, key := range util.KeysSorted(from) {
		if _, taken := into[key]; !taken {
			into[key] = from[key]
			continue
		}
		here := at.Append(ast.StringTerm(key))
		old, oldIsObject := into[key].(document)
		added, addedIsObject := from[key].(document)
		if !oldIsObject || !addedIsObject {
			return here
		}
		if clash := merge(old, added, here); clash != nil {
			return clash
		}
	}
	return nil
}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+): `)

func decodeData(s source, room *int) (value any, line int, err error) {
	if extensionOf(s.file) == ".json" {
		err = util.UnmarshalJSON([]byte(s.text), &value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line = 1 + strings.Count(s.text[:min(max(int(syntax.Offset)-1, 0), len(s.text))], "\n")
		}
		return value, line, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(s.text), &root); err != nil {
		if found := yamlLine.FindStringSubmatch(err.Error()); found != nil {
			line, _ = strconv.Atoi(found[1])
			err = errors.New(strings.TrimPrefix(err.Error(), found[0]))
		}
		return nil, line, err
	}
	if root.IsZero() {
		return document{}, 0, nil
	}
	if !respell(&root, 0, room) {
		return nil, 0, fmt.Errorf("with its aliases written out, the data nests deeper than %d or takes more than %d MiB", maxNesting, maxExpanded>>20)
	}
	text, err := yaml.Marshal(&root)
	if err == nil {
		err = util.Unmarshal(text, &value)
	}
	return value, 0, err
}

var (
	yamlTrue  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	yamlFalse = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// respell turns the booleans of YAML 1.1, which conftest 0.68 reads and this OPA takes for strings, into true and
// false. It reports whether the document fits the room.
func respell(n *yaml.Node, depth int, room *int) bool {
	if *room -= valueBytes + len(n.Value); *room < 0 || depth > maxNesting {
		return false
	}
	if n.Kind == yaml.ScalarNode && n.Style == 0 && (yamlTrue.MatchString(n.Value) || yamlFalse.MatchString(n.Value)) {
		n.Tag, n.Value = "!!bool", strconv.FormatBool(yamlTrue.MatchString(n.Value))
	}
	if n.Alias != nil {
		return respell(n.Alias, depth+1, room)
	}
	return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !respell(child, depth+1, room) })
}
