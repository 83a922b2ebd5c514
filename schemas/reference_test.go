package schemas_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pinion/internal/testbed/generated"
)

// node is a schema as it is written. The validator's own type loses the order of the keys.
type node struct {
	// Title gives the node a section of its own on the page. Without one, its keys join its parent's table.
	Title string
	// Description may end with "Default: …", for a default that is no fixed value.
	Description      string
	Default          value
	Ref              string `yaml:"$ref"`
	Type             yaml.Node
	Enum, Required   []string
	Minimum, Maximum *int
	AnyOf            []*node `yaml:"anyOf"`
	AllOf            []*node `yaml:"allOf"`
	Items            *node
	Properties       yaml.Node
	Additional       yaml.Node `yaml:"additionalProperties"`
}

func decode(written *yaml.Node) *node {
	n := new(node)
	return must(n, written.Decode(n))
}

// entries are the values of a map whose keys the user chooses, or nil.
func (n *node) entries() *node {
	if n.Additional.Kind != yaml.MappingNode {
		return nil
	}
	return decode(&n.Additional)
}

func child(parent *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(parent.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	panic("a schema refers to " + key + ", which does not exist")
}

// reference makes the parts of the page.
type reference struct {
	t     *testing.T
	page  generated.Page
	files map[string]*yaml.Node
	parts map[generated.Name]string
}

// load reads a schema, and makes each of its references name its file.
func (r *reference) load(k kind) {
	file := string(k) + ".schema.json"
	text := strings.ReplaceAll(string(must(os.ReadFile(file))), `"$ref": "#`, `"$ref": "`+file+"#")
	var doc yaml.Node
	r.files[file] = must(&doc, yaml.Unmarshal([]byte(text), &doc)).Content[0]
}

// resolve follows a node that only refers to another.
func (r *reference) resolve(n *node) *node {
	if len(n.AllOf) == 1 {
		return r.resolve(n.AllOf[0])
	} else if n.Ref == "" {
		return n
	}
	file, pointer, _ := strings.Cut(n.Ref, "#")
	at := r.files[file]
	for _, key := range strings.Split(pointer, "/")[1:] {
		at = child(at, key)
	}
	return r.resolve(decode(at))
}

// section makes the part of a node that has a title, and returns a link to it.
func (r *reference) section(n *node) string {
	name := generated.Name(strings.TrimPrefix(n.Title, "Pinion "))
	if _, made := r.parts[name]; !made {
		table := generated.Table(r.keys("", n), "Key", "Type", "Default", "Meaning")
		r.parts[name] = cmp.Or(table, n.Description)
	}
	return r.page.Link(string(name), name)
}

// keys are the rows for all that is inside a node, up to the nodes that have sections of their own.
func (r *reference) keys(path string, n *node) (rows []string) {
	inside := func(path string, n *node) {
		if n != nil && r.resolve(n).Title == "" {
			rows = append(rows, r.keys(path, r.resolve(n))...)
		}
	}
	for pair := range slices.Chunk(n.Properties.Content, 2) {
		key, inner := strings.TrimPrefix(path+"."+pair[0].Value, "."), decode(pair[1])
		if strings.Contains(inner.Ref, "/properties/") {
			continue // It is listed where it is defined.
		}
		rows = append(rows, r.row(key, inner, slices.Contains(n.Required, pair[0].Value)))
		inside(key, inner)
	}
	forms := n.AnyOf
	if r.oneOrMany(n) {
		forms = forms[1:]
	}
	for _, form := range forms {
		inside(path, form)
	}
	inside(path+".NAME", n.entries())
	inside(path+"[]", n.Items)
	return rows
}

func (r *reference) row(key string, n *node, required bool) string {
	meaning, byDefault, _ := strings.Cut(n.Description, " Default: ")
	switch byDefault = strings.TrimSuffix(byDefault, "."); {
	case meaning == "":
		r.t.Errorf("the key %s has no description", key)
	case required:
		byDefault = "**required**"
	case n.Default != nil:
		byDefault = fmt.Sprintf("`%v`", n.Default)
	}
	return generated.Row("`"+key+"`", r.typeOf(n), byDefault, meaning)
}

// oneOrMany reports a choice between an item and a list of such items.
func (r *reference) oneOrMany(n *node) bool {
	return len(n.AnyOf) == 2 && n.AnyOf[1].Items != nil && r.typeOf(n.AnyOf[0]) == r.typeOf(n.AnyOf[1].Items)
}

func (r *reference) typeOf(n *node) string {
	var choices []string
	switch n = r.resolve(n); {
	case n.Title != "":
		return r.section(n)
	case r.oneOrMany(n):
		return r.typeOf(n.AnyOf[0]) + ", or a list"
	case n.Items != nil:
		return "list of " + r.typeOf(n.Items)
	case n.entries() != nil && r.typeOf(n.entries()) != "map":
		return "map of " + r.typeOf(n.entries())
	case n.Minimum != nil && n.Maximum != nil:
		return fmt.Sprintf("integer from %d to %d", *n.Minimum, *n.Maximum)
	}
	for _, form := range n.AnyOf {
		choices = append(choices, r.typeOf(form))
	}
	for _, word := range n.Enum {
		choices = append(choices, "`"+word+"`")
	}
	for _, written := range append([]*yaml.Node{&n.Type}, n.Type.Content...) {
		// A number or a boolean in the place of a string is read as its text.
		switch word := written.Value; {
		case word == "object":
			choices = append(choices, "map")
		case word == "string", written == &n.Type && word != "":
			choices = append(choices, word)
		}
	}
	return oneOf(choices)
}

func oneOf(choices []string) string {
	if last := len(choices) - 1; last > 0 {
		return strings.ReplaceAll(strings.Join(choices[:last], ", "), " or ", ", ") + " or " + choices[last]
	}
	return choices[0]
}

func TestTheReferenceOfKeysIsUpToDate(t *testing.T) {
	r := reference{t, generated.Open(t, "../docs/reference/keys.md"), map[string]*yaml.Node{}, map[generated.Name]string{}}
	for _, k := range []kind{settings, matrix, extras, permission} {
		r.load(k)
	}
	for _, file := range r.files {
		r.section(decode(file))
	}
	r.page.Check(r.parts)
}
