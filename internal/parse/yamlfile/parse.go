// Package yamlfile reads the YAML and JSON that users type. It keeps each value's place and exact text, expands
// anchors and merge keys, and collects every problem instead of stopping at the first.
package yamlfile

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pinion/internal/rules/problem"
)

// The limits lie well above what a registry of 2,000 Targets needs.
const (
	maxBytes  = 4 << 20
	maxDepth  = 64
	maxValues = 500_000
)

// Parse reads one document. It returns nil, having said why, when the file cannot be understood at all.
// Whatever is found wrong later, through the nodes' methods, goes to the same list.
func Parse(file string, data []byte, problems *problem.List) *Node {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It replaces what it cannot decode.
	if len(data) > maxBytes {
		problems.Add(problem.Place{File: file}, fmt.Sprintf("The file is larger than %d MiB.", maxBytes>>20),
			"Move bulky values into var_files.")
		return nil
	}
	data = respellJSON(data)
	docs, err := documents(bytes.NewReader(data))
	if err != nil {
		*problems = append(*problems, syntaxProblem(file, data, err))
		return nil
	}
	e := expander{file: file, problems: problems}
	root := &Node{Place: problem.Place{File: file, Line: 1}, problems: problems}
	for _, doc := range docs {
		next := e.expand(doc, 0)
		switch {
		case e.exhausted:
			return nil
		case next.Kind == Null:
		case root.Kind != Null:
			next.Fault("A second YAML document starts here.", "Keep one document in a file.")
			return nil
		default:
			root = next
		}
	}
	return root
}

type expander struct {
	file      string
	problems  *problem.List
	values    int
	bytes     int
	exhausted bool
}

func (e *expander) expand(y *yaml.Node, depth int) *Node {
	n := &Node{Place: problem.Place{File: e.file, Line: y.Line}, problems: e.problems}
	e.values, e.bytes = e.values+1, e.bytes+len(y.Value)
	if !e.exhausted && (depth > maxDepth || e.values > maxValues || e.bytes > 4*maxBytes) {
		e.exhausted = true
		n.Fault(fmt.Sprintf("With its anchors expanded, the file nests deeper than %d levels, or holds more than %d values or %d MiB.",
			maxDepth, maxValues, 4*maxBytes>>20), "Flatten it, and check that no anchor contains itself.")
	}
	if e.exhausted {
		return n
	}
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		n.Fault(fmt.Sprintf("The tag %s means nothing here.", y.Tag), "Quote the value if the ! is part of it.")
	}
	switch y.Kind {
	case yaml.AliasNode:
		return e.expand(y.Alias, depth+1)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			n.items = append(n.items, e.expand(item, depth+1))
		}
	case yaml.MappingNode:
		n.Kind = Map
		e.fields(n, y, depth+1)
	default:
		if y.ShortTag() != "!!null" {
			n.Kind = Scalar
		}
		n.text, n.plain = y.Value, y.Style == 0 || y.ShortTag() != "!!str"
	}
	return n
}

// fields applies YAML's merge rule: a mapping's own keys win, then the earlier of its merged mappings.
func (e *expander) fields(n *Node, y *yaml.Node, depth int) {
	var merged []*Node
	seen := map[string]int{}
	for i := 0; i < len(y.Content); i += 2 {
		key, value := e.expand(y.Content[i], depth), e.expand(y.Content[i+1], depth)
		first, repeated := seen[key.text]
		switch {
		case e.exhausted:
			return
		case key.Kind == List || key.Kind == Map:
			key.Fault("A key must be plain text.", "Quote it.")
		case repeated:
			key.Fault(fmt.Sprintf("The key %s is repeated; it first appears on line %d.", key.text, first), "Keep one of them.")
		case y.Content[i].ShortTag() == "!!merge":
			seen[key.text], merged = key.Line, value.OneOrMany()
		default:
			seen[key.text] = key.Line
			value.setName(key.text)
			n.fields = append(n.fields, Field{Key: key.text, At: key.Place, Value: value})
		}
	}
	for _, source := range merged {
		source.name = "<<"
		for _, f := range source.Fields() {
			if _, own := seen[f.Key]; !own {
				seen[f.Key] = f.At.Line
				n.fields = append(n.fields, f)
			}
		}
	}
}
