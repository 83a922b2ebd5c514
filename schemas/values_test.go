package schemas_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/treetest"
)

// examples are valid, and leave out every key that has a default. Each list in them has one item.
var examples = []struct {
	kind kind
	text string
}{
	{settings, `
project: shop
approvers: [{name: ops, login: ops, email: ops@example.com, groups: [dba]}]
encryption: {key: "state#key"}
environments: {default: {freeze: [{from: Sat, until: Sun}]}}
capabilities: {xconnect: [site.yml]}
discovery:
  scopes: [{name: buckets, type: bucket, command: [ls], environments: [default]}]
  exclude: [{type: bucket, id: logs, reason: Not ours.}]`},
	{matrix, `{kind: ResourceMatrix, spec: {resources: [{order: 1, namespace: db, management_mode: existing, provider: aws}]}}`},
	{permission, `{change: one, target: app, reason: Unused., destroy: [a.b], replace: [a.c], force: [a.c], forget: [a.d], migrate: [1_a.sql]}`},
	{extras, `
var_files: [prod.tfvars]
before: [{command: [ls]}]
watch: [edge]
approval: {}
ssh_access: {user: deploy}
existing_host: [{address: 192.0.2.1, host_key: [ssh-ed25519 AAAA]}]
secrets: {TOKEN: {read: {vault: aws/creds/deploy, field: token}}}
playbooks: [{path: site.yml, inventory: [site.yml]}]
verify: [{command: [ls]}]
serverless:
  functions: [{name: hello, project: abcdefghijklmnopqrst, dir: edge, shared: [edge], static_files: [edge/index.js]}]
  cloud_run:
    - {service: api, project: shop, region: europe-west1, health: {path: /up}, traffic: {steps: [10]}, image: "a/b@sha256:` + strings.Repeat("0", 64) + `"}
  workers: [{name: edge, account: a, dir: edge, compatibility_date: "2026-01-01", compatibility_flags: [a], routes: [a.example.com/*]}]
  pages: [{project: site, account: a, dir: edge, compatibility_flags: [a]}]
  routing: {name: front, account: a, mode: selfhost-first, routes: [b.example.com/*]}`},
	{extras, `delegated: {provider: manual}`},
}

// meaning is what the readers make of a document. They keep a few values empty until they are used, so it fills those in.
func (k kind) meaning(doc mapping) (string, error) {
	files := k.repository(doc).With(treetest.Files{"site.yml": "[]", "prod.tfvars": "", "edge/index.js": "", "edge/index.ts": ""})
	r, err := registry.Read(files, target.DefaultEnvironment)
	if err != nil {
		return "", err
	}
	more := []value{must(registry.ReadSettings(files)).MainBranch, fmt.Sprint(r.Promotion)}
	for i := range r.Targets {
		t := &r.Targets[i]
		t.Engine, t.Timeout, t.GuardSum = cmp.Or(t.Engine, target.TofuEngine), registry.Timeout(t.Timeout.Limit()), ""
		more = append(more, t.Guard.When, t.Guard.Needed(), t.Guard.ExcludeAuthors)
	}
	return string(must(json.Marshal(append(more, r)))), nil
}

// eachKey visits every key that the schema knows in each map of a document, whether or not the map has it.
func eachKey(s *jsonschema.Schema, doc value, visit func(parent mapping, key string, s *jsonschema.Schema)) {
	for _, form := range forms(s) {
		switch doc := doc.(type) {
		case mapping:
			for key, inner := range form.Properties {
				visit(doc, key, inner)
				eachKey(inner, doc[key], visit)
			}
			if inner, ok := form.AdditionalProperties.(*jsonschema.Schema); ok {
				for _, entry := range slices.Collect(maps.Values(doc)) {
					eachKey(inner, entry, visit)
				}
			}
		case []value:
			if inner, ok := form.Items.(*jsonschema.Schema); ok {
				eachKey(inner, doc[0], visit)
			}
		}
	}
}

func TestWritingADefaultOutChangesNothing(t *testing.T) {
	tried := map[string]bool{}
	for _, e := range examples {
		doc := parse(e.text)
		want := must(e.kind.meaning(doc))
		eachKey(e.kind.schema(), doc, func(parent mapping, key string, s *jsonschema.Schema) {
			if s.Default == nil || tried[s.Location] || parent[key] != nil {
				return
			}
			tried[s.Location], parent[key] = true, *s.Default
			if got, err := e.kind.meaning(doc); got != want {
				t.Errorf("%s: the reader's default is not %v (%v)", s.Location, *s.Default, err)
			}
			delete(parent, key)
		})
	}
	for _, k := range []kind{settings, matrix, extras, permission} {
		walk(k.schema(), func(v value) value { return v }, func(forms []*jsonschema.Schema, _ func(value) value) {
			if s := forms[0]; s.Default != nil && !tried[s.Location] {
				t.Errorf("%s has a default, and no example has the map around it", s.Location)
			}
		})
	}
}

func TestTheSchemaTakesOneItemForAListWhereItsReaderDoes(t *testing.T) {
	for _, e := range examples {
		doc, schema := parse(e.text), e.kind.schema()
		if err := schema.Validate(doc); err != nil {
			t.Fatal(err)
		}
		eachKey(schema, doc, func(parent mapping, key string, s *jsonschema.Schema) {
			if list, ok := parent[key].([]value); ok {
				parent[key] = list[0]
				_, byReader := e.kind.meaning(doc)
				if bySchema := schema.Validate(doc); (bySchema == nil) != (byReader == nil) {
					t.Errorf("%s: the schema says %v, and the reader %v", s.Location, bySchema, byReader)
				}
				parent[key] = list
			}
		})
	}
}
