package selection_test

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/rules/change"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/treetest"
)

type (
	files = treetest.Files
	edit  func(*selection.Situation)
	edits = []edit
)

func row(order int, name, more string) string {
	return fmt.Sprintf("    - {order: %d, namespace: %s, management_mode: terraform, provider: cloud, account: one, region: west, profile: small, %s}\n", order, name, more)
}

var shop = files{
	"pinion.yaml": "project: shop\nmatrix: '{environment}.yaml'\nproviders: {cloud: {provisioner: terraform}}\n",
	"prod.yaml": "kind: ResourceMatrix\nspec:\n  resources:\n" + row(1, "net", "lifecycle: permanent") +
		row(2, "db", "lifecycle: ephemeral, inputs: {vpc: net.id}") + row(3, "app", "lifecycle: ephemeral, depends_on: [db]"),
	"targets/net/main.tf": `output "id" { value = 1 }`, "targets/db/main.tf": `variable "vpc" {}`, "targets/app/main.tf": "",
}

var netChanged = files{"targets/net/main.tf": `output "id" { value = 2 }`}

func catalogOf(t *testing.T, more files) *selection.Catalog {
	t.Helper()
	c, err := selection.NewCatalog(nil, shop.With(more), "1", "prod")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func situationOf(t *testing.T, sinceApply files, changes ...edit) selection.Situation {
	t.Helper()
	applied, pinned := catalogOf(t, nil), catalogOf(t, sinceApply)
	s := selection.Situation{Operation: result.Apply, Pinned: pinned, Head: pinned, Base: pinned, Records: record.Records{}}
	for _, each := range applied.Targets {
		s.Records[each.Name] = record.Record{Identity: each.Identity, Objects: []change.Address{"x.a"},
			Applied: &record.Applied{Fingerprint: applied.Coverage[each.Name].Fingerprint, Inputs: s.Records.Inputs(each.Declaration)}}
	}
	for _, apply := range changes {
		apply(&s)
	}
	return s
}

func as(op result.Operation) edit      { return func(s *selection.Situation) { s.Operation = op } }
func naming(names ...target.Name) edit { return func(s *selection.Situation) { s.Targets = names } }

func recorded(name target.Name, alter func(*record.Record)) edit {
	return func(s *selection.Situation) {
		r := s.Records[name]
		alter(&r)
		s.Records[name] = r
	}
}

func outline(s job.Selection) (shape, reasons string) {
	var parts []string
	for _, item := range s.Items {
		part := fmt.Sprint(item.Name, item.After)
		if item.Consumer {
			part += " consumer"
		}
		if item.Behind {
			part += " behind"
		}
		if item.Renames != "" {
			part += " was " + string(item.Renames)
		}
		parts, reasons = append(parts, part), reasons+item.Because+"\n"
	}
	for _, x := range s.Excluded {
		parts, reasons = append(parts, "not "+string(x.Target)), reasons+x.Reason+"\n"
	}
	for _, x := range s.Settled {
		parts, reasons = append(parts, fmt.Sprintf("%s %s", x.Target, x.Outcome)), reasons+x.Reason+"\n"
	}
	if s.Verdict.Cause == result.WrongCall {
		parts = append(parts, "wrong call")
	}
	if len(parts) == 0 {
		reasons = s.WhyNone
	}
	return strings.Join(parts, ", "), reasons + s.Verdict.Reason
}

func TestSelect(t *testing.T) {
	branch := func(head files) edit {
		return func(s *selection.Situation) {
			s.Operation, s.Branch, s.Base, s.Head = result.Plan, true, catalogOf(t, nil), catalogOf(t, head)
		}
	}
	app := func(yaml string) files { return files{"targets/app/target.yaml": yaml} }
	all := func(s *selection.Situation) { s.All = true }
	fresh := func(s *selection.Situation) { s.Records = nil }
	open := recorded("app", func(r *record.Record) { r.Open = &record.Attempt{Number: 2} })
	gone := recorded("gone", func(r *record.Record) { r.Objects = []change.Address{"x.left"} })
	renamed := func(s *selection.Situation) { s.Records["gone"], s.Records["app"] = s.Records["app"], record.Record{} }
	twin := func(s *selection.Situation) { s.Records["gone"] = s.Records["app"] }
	for name, c := range map[string]struct {
		files      files
		edits      edits
		want, says string
	}{
		"what is current is left":                      {nil, nil, "", "current"},
		"new Targets follow their nearest upstream":    {nil, edits{fresh}, "net[], db[net], app[db]", "never been applied"},
		"a change brings consumers, not dependents":    {netChanged, nil, "net[], db[net] consumer", "targets/net"},
		"an open attempt selects":                      {nil, edits{open}, "app[]", "attempt 2"},
		"--all selects regardless":                     {nil, edits{all}, "net[], db[net], app[db]", "--all"},
		"--target brings no consumer, and keeps order": {nil, edits{naming("app", "net")}, "net[], app[net]", "--target"},
		"an unknown name is a wrong call":              {nil, edits{naming("nope")}, "wrong call", "nope"},
		"Drift takes all, in no order":                 {nil, edits{as(result.Drift)}, "net[], db[], app[]", "every Target"},
		"a branch ignores the ledger":                  {nil, edits{fresh, branch(nil)}, "", "branch changes nothing"},
		"a branch selects what it changes":             {netChanged, edits{branch(nil)}, "net[], db[net] consumer", "targets/net/main.tf"},
		"main's later change leaves it behind":         {netChanged, edits{branch(files{"targets/net/more.tf": ""})}, "net[] behind, db[net] consumer", ""},
		"main's equal change does not":                 {netChanged, edits{branch(netChanged)}, "net[], db[net] consumer", ""},
		"Destroy takes ephemeral rows in reverse":      {nil, edits{as(result.Destroy)}, "app[], db[app], not net", "permanent"},
		"Destroy leaves shared rows":                   {app("release_scope: shared-infrastructure"), edits{as(result.Destroy)}, "db[], not net, not app", "release_scope"},
		"naming an excluded row is Blocked":            {nil, edits{as(result.Destroy), naming("net")}, "not net, net Blocked", "permanent"},
		"Deploy heeds deploy_on_all":                   {app("deploy_on_all: false"), edits{as(result.Deploy)}, "net[], db[net], not app", "deploy_on_all"},
		"Deploy takes a shared row by name":            {app("release_scope: shared-infrastructure"), edits{as(result.Deploy), naming("app")}, "app[]", "--target"},
		"Deploy leaves retired rows":                   {app("retire: true"), edits{as(result.Deploy)}, "net[], db[net], not app", "retired"},
		"retirement goes in reverse":                   {app("retire: true").With(files{"targets/db/target.yaml": "retire: true"}), nil, "app[], db[app]", ""},
		"leaving with objects is Blocked":              {nil, edits{gone}, "gone Blocked", "x.left"},
		"Drift calls that Different":                   {nil, edits{gone, as(result.Drift), naming("gone")}, "gone Different", "x.left"},
		"another Target's run ignores it":              {nil, edits{gone, naming("app")}, "app[]", ""},
		"leaving empty is no matter":                   {nil, edits{recorded("gone", func(*record.Record) {})}, "", "current"},
		"a state only seen may leave":                  {nil, edits{gone, recorded("gone", func(r *record.Record) { r.Unadopted = true })}, "", "current"},
		"a departed state key is a rename":             {nil, edits{renamed}, "app[] was gone", "takes over"},
		"a Target with objects inherits nothing":       {nil, edits{twin}, "gone Blocked", "is no longer declared"},
	} {
		if got, reasons := outline(selection.Select(situationOf(t, c.files, c.edits...))); got != c.want || !strings.Contains(reasons, c.says) {
			t.Errorf("%s: got %q because %q, want %q with %q", name, got, reasons, c.want, c.says)
		}
	}
}
