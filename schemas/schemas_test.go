// Package schemas_test holds the JSON Schemas to the readers of the same files.
package schemas_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/treetest"
)

// kind is a kind of file, and the name of its schema.
type kind string

const (
	settings   kind = "pinion"
	matrix     kind = "matrix"
	extras     kind = "target"
	permission kind = "permission"

	// unknown is no key and no word, nor near one.
	unknown = "zzzzzz"
)

// value is a piece of a YAML document, as the validator takes it.
type (
	value   = any
	mapping = map[string]value
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (k kind) schema() *jsonschema.Schema {
	return jsonschema.NewCompiler().MustCompile(string(k) + ".schema.json")
}

// repository holds the document.
func (k kind) repository(doc value) treetest.Files {
	text := string(must(json.Marshal(doc)))
	files := treetest.Files{"pinion.yaml": "project: shop", "targets/app/main.tf": "locals {}"}
	switch k {
	case settings:
		if files["pinion.yaml"] = text; strings.HasPrefix(text, `{"defaults":{"delegated"`) {
			files = files.Without("targets/app/main.tf").With(treetest.Files{"targets/app/target.yaml": ""})
		}
	case matrix:
		files["pinion.yaml"] = "{project: shop, matrix: '{environment}.yaml', providers: {aws: {provisioner: terraform}}}"
		files["default.yaml"] = text
	case permission:
		files["permissions/one.yaml"] = text
	case extras:
		if files["targets/app/target.yaml"] = text; strings.HasPrefix(text, `{"delegated"`) {
			delete(files, "targets/app/main.tf")
		}
	}
	return files
}

// problems are what the readers find in the document.
func (k kind) problems(doc value) problem.List {
	_, err := registry.Read(k.repository(doc), target.DefaultEnvironment)
	if invalid, ok := errors.AsType[*registry.InvalidError](err); ok {
		return invalid.Problems
	}
	return nil
}

// choices are what the readers offer in place of the unknown key or word.
func (k kind) choices(doc value) []string {
	for _, p := range k.problems(doc) {
		if list, ok := strings.CutPrefix(p.Remedy, "Choose from "); ok && strings.Contains(p.Cause, unknown) {
			return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(list, "."), ", "))
		}
	}
	return nil
}

// forms are the shapes that one place of a document may take.
func forms(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{s}
	for _, other := range slices.Concat(s.AnyOf, s.AllOf, []*jsonschema.Schema{s.Ref}) {
		if other != nil {
			all = append(all, forms(other)...)
		}
	}
	return all
}

// walk visits every place, with a function that makes the document in which a value stands there.
func walk(s *jsonschema.Schema, at func(value) value, visit func(forms []*jsonschema.Schema, at func(value) value)) {
	// A row's extras are those of target.yaml, and are visited there.
	if s.Ref != nil && strings.Contains(s.Ref.Location, "target.schema.json#/properties/") {
		return
	}
	visit(forms(s), at)
	for _, form := range forms(s) {
		for key, inner := range form.Properties {
			walk(inner, func(v value) value { return at(mapping{key: v}) }, visit)
		}
		if inner, ok := form.AdditionalProperties.(*jsonschema.Schema); ok {
			walk(inner, func(v value) value { return at(mapping{"NAME": v}) }, visit)
		}
		if inner, ok := form.Items.(*jsonschema.Schema); ok {
			walk(inner, func(v value) value { return at([]value{v}) }, visit)
		}
	}
}

func TestEveryPlaceTakesTheKeysAndWordsThatItsReaderTakes(t *testing.T) {
	for _, k := range []kind{settings, matrix, extras, permission} {
		schema, closed := k.schema(), 0
		walk(schema, func(v value) value { return v }, func(forms []*jsonschema.Schema, at func(value) value) {
			var keys, words []string
			for _, form := range forms {
				if form.AdditionalProperties == false {
					keys = slices.Sorted(maps.Keys(form.Properties))
				}
				if form.Enum != nil {
					words = slices.Sorted(strings.FieldsSeq(strings.Trim(fmt.Sprint(form.Enum.Values), "[]")))
				}
			}
			doc := at(mapping{unknown: "x"})
			// The keys of a place that takes only a list are compared in its items.
			if want := k.choices(doc); forms[0].Items == nil && !slices.Equal(keys, want) {
				t.Errorf("%s, at %v: the schema has the keys %q, and the reader %q", k, doc, keys, want)
			}
			if keys != nil {
				if closed++; !strings.Contains(fmt.Sprint(schema.Validate(doc)), "'"+unknown+"' not allowed") {
					t.Errorf("%s: the schema takes the unknown key in %v", k, doc)
				}
			}
			if doc := at(unknown); words != nil && !slices.Equal(words, k.choices(doc)) {
				t.Errorf("%s, at %v: the schema has the words %q, and the reader %q", k, doc, words, k.choices(doc))
			}
		})
		if closed == 0 {
			t.Errorf("%s: the schema refuses no key", k)
		}
	}
}

// A row takes any key as the user's own, and shows that it knows one by refusing a near miss.
func TestARowHasTheExtrasAndOnlyKeysThatItsReaderKnows(t *testing.T) {
	row := matrix.schema().Properties["spec"].Properties["resources"].Items.(*jsonschema.Schema).Ref.Properties
	for key := range extras.schema().Properties {
		if key == "environment" {
			continue // A matrix is that of one environment.
		}
		if row[key] == nil || row[key].Ref == nil || !strings.HasSuffix(row[key].Ref.Location, "/properties/"+key) {
			t.Errorf("a row lacks the %s of target.yaml", key)
		}
	}
	for key := range row {
		found := matrix.problems(mapping{"spec": mapping{"resources": []value{mapping{strings.ToUpper(key): 1}}}})
		if !strings.Contains(found.String(), "is nearly "+key+".") {
			t.Errorf("the reader does not know %s in a row:\n%s", key, found)
		}
	}
}

// parse keeps a date as text, as YAML 1.2 and editors do.
func parse(text string) mapping {
	var doc mapping
	if err := yaml.Unmarshal([]byte(regexp.MustCompile(`(?m): (\d{4}-\d\d-\d\d)($|[,}])`).ReplaceAllString(text, `: "$1"$2`)), &doc); err != nil {
		panic(fmt.Errorf("%w in:\n%s", err, text))
	}
	return doc
}

// whole tells which file an example is from, and completes one that shows only a part. Any other file gives "".
func whole(doc mapping) (kind, mapping) {
	over := func(base mapping) mapping { maps.Copy(base, doc); return base }
	has := func(k kind) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(k.schema().Properties)), func(key string) bool { return doc[key] != nil })
	}
	switch {
	case doc["kind"] != nil:
		return matrix, doc
	case doc["change"] != nil:
		return permission, doc
	case doc["management_mode"] != nil:
		row := over(mapping{"order": 1, "namespace": "app", "provider": "aws"})
		return matrix, mapping{"kind": "ResourceMatrix", "spec": mapping{"resources": []value{row}}}
	case has(settings):
		return settings, over(mapping{"project": "shop"})
	case has(extras):
		return extras, doc
	}
	return "", nil
}

func TestTheExampleAndTheManualAreAccepted(t *testing.T) {
	seen := map[kind]bool{}
	accept := func(file, text string) kind {
		k, doc := whole(parse(text))
		if seen[k] = true; k != "" {
			if err := k.schema().Validate(doc); err != nil {
				t.Errorf("%s: %v in:\n%s", file, err, text)
			}
		}
		return k
	}
	for _, file := range append(must(filepath.Glob("../example/targets/*/target.yaml")), "../example/pinion.yaml") {
		if accept(file, string(must(os.ReadFile(file)))) == "" {
			t.Errorf("%s fits no schema", file)
		}
	}
	fenced := regexp.MustCompile("(?ms)^( *)```yaml\n(.*?)^ *```")
	for _, file := range append(must(filepath.Glob("../docs/*/*.md")), append(must(filepath.Glob("../docs/*.md")), "../README.md")...) {
		for _, block := range fenced.FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			// A block in a numbered step is indented, as its fence is.
			accept(file, strings.ReplaceAll("\n"+block[2], "\n"+block[1], "\n"))
		}
	}
	for _, k := range []kind{settings, matrix, extras, permission} {
		if !seen[k] {
			t.Errorf("no example was checked against %s", k)
		}
	}
}
