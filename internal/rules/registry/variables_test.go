package registry_test

import (
	"strings"
	"testing"

	"pinion/internal/rules/target"
)

const rootFile = "targets/app/main.tf"

func wantWarnings(t *testing.T, f files, want ...string) {
	t.Helper()
	got := app(t, f).Warnings
	if len(got) != len(want) {
		t.Fatalf("want %q, got:\n%s", want, got)
	}
	for i, p := range got {
		if !strings.HasPrefix(p.String(), want[i]) {
			t.Errorf("want %s\n got %s", want[i], p)
		}
	}
}

func TestWithoutAMatrixAFactOnlyFillsAGap(t *testing.T) {
	const root = "variable \"environment\" {}\nvariable \"project\" {}\nvariable \"namespace\" { default = null }"
	for want, f := range map[string]files{
		`{"environment": "default", "project": "shop"}`: {},
		`{"environment": "default"}`:                    {"targets/app/terraform.tfvars": "\uFEFFproject = \"acme\"\r\n"},
		`{"project": "shop"}`:                           {"targets/app/a.auto.tfvars.json": `{"environment": "prod"}`},
		`{}`:                                            {"targets/app/target.yaml": "var_files: prod.tfvars", "prod.tfvars": "project = 1", "targets/app/env/prod/a.tfvars": "environment = 1"},
		`{"environment": "x", "namespace": "y"}`:        {"targets/app/target.yaml": "variables: {environment: x, namespace: y}", "targets/app/terraform.tfvars": "environment = 1\nproject = 1"},
	} {
		sameJSON(t, app(t, directories.With(files{rootFile: root}).With(f)).RootVariables(nil), want)
	}
}

func TestAFactThatEqualsTheRootsValueChangesNoFingerprint(t *testing.T) {
	if got := app(t, directories.With(files{rootFile: `variable "project" { default = "shop" }`})).Withheld; got != nil {
		t.Errorf("got %q", got)
	}
}

func TestARowAndATfvarsFileMustAgree(t *testing.T) {
	const root = "variable \"account\" {}\nvariable \"size\" {}\nvariable \"region\" { default = \"us-east-1\" }"
	f := withRows("namespace: app, size: 2, " + placed).With(files{rootFile: root, "targets/app/terraform.tfvars": "size = \"2\"\naccount = \"999\""})
	refused(t, f, `targets/app/terraform.tfvars:2: This gives account "999", but the row at `+prodFile+`:4 gives it "012345678901".`)
	if text := refused(t, f.With(files{rootFile: `variable "account" { sensitive = true }`}), "targets/app/terraform.tfvars:2: "); strings.Contains(text, "999") {
		t.Error(text)
	}

	beaten := f.With(files{"targets/app/target.yaml": "var_files: prod.tfvars", "prod.tfvars": `account = "012345678901"`})
	wantWarnings(t, beaten, rootFile+`:3: The row at `+prodFile+`:4 gives region "eu-west-1", which overrides this default of "us-east-1".`)

	settled := f.With(files{"targets/app/target.yaml": "variables: {account: 999, region: us-east-1}"})
	wantWarnings(t, settled)
	got := app(t, settled)
	sameJSON(t, []any{got.RootVariables(nil), got.Account}, `[{"account": 999, "size": 2, "region": "us-east-1"}, "012345678901"]`)
}

func TestAVarFileThatNothingLoadsIsNamed(t *testing.T) {
	f := directories.With(files{rootFile: `variable "size" { default = 1 }`, "targets/app/prod.tfvars": "size = 9", "targets/app/m/x.tfvars": "size = 1", "targets/app/m/main.tf": ""})
	wantWarnings(t, f, "targets/app/prod.tfvars: OpenTofu does not load targets/app/prod.tfvars by itself")
	wantWarnings(t, f.With(files{"targets/app/target.yaml": "var_files: []"}))
}

func TestDefaults(t *testing.T) {
	f := directories.With(files{
		"pinion.yaml": `project: shop
defaults:
  engine: terraform
  depends_on: [network]
  playbooks: [site.yml]
  inputs: {id: network.id}
  variables: {size: 1, tags: {team: a, tier: b}, zone: x}`,
		"targets/app/target.yaml":    "{engine: tofu, playbooks: [], variables: {id: own, tags: {tier: c}}, inputs: {zone: network.id}}",
		"targets/ticket/target.yaml": "delegated: {provider: manual}",
	})
	r := read(t, f)
	got, _ := r.Target("app")
	sameJSON(t, []any{got.Engine, got.Playbooks, got.Inputs, got.Variables}, `["tofu", null, {"zone": {"target": "network", "output": "id"}},
		{"environment": "default", "project": "shop", "namespace": "app", "id": "own", "size": 1, "tags": {"team": "a", "tier": "c"}}]`)
	got, _ = r.Target("network")
	sameJSON(t, []any{got.Engine, got.DependsOn, len(got.Playbooks)}, `["terraform", [], 1]`)
	got, _ = r.Target("ticket")
	sameJSON(t, []any{got.Mode, got.Engine, got.Playbooks, len(r.Warnings)}, `["delegated", "", null, 3]`)

	refused(t, directories.With(files{"pinion.yaml": "project: shop\ndefaults:\n  engine: Terraform\n  region: x"}),
		`pinion.yaml:3: engine cannot be "Terraform". Did you mean terraform?`, `pinion.yaml:4: The key "region" is not known here.`)
	row := withRows("namespace: app, " + placed).With(files{"pinion.yaml": settings + "defaults: {variables: {region: other}}"})
	sameJSON(t, app(t, row).Variables["region"], `"eu-west-1"`)
}

func TestWhatOneEngineLacksStopsOnlyThatTarget(t *testing.T) {
	for want, f := range map[string]files{
		"targets/app/target.yaml:1: Terraform cannot encrypt": {"pinion.yaml": "project: shop\nencryption: {key: state#key}", "targets/app/target.yaml": "engine: terraform"},
		rootFile + ":2: The root has a cloud block":           {rootFile: "terraform {\n  cloud {}\n}"},
		"targets/app/terraform.tfvars:1: ":                    {"targets/app/terraform.tfvars": "a: b"},
	} {
		if got := app(t, directories.With(f)).Scan.Broken.String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheTargetsVersionBeatsAVersionFile(t *testing.T) {
	f := directories.With(files{".terraform-version": "1.5.7"})
	wantWarnings(t, f, ".terraform-version:1: This pins Terraform, but app names no engine")
	for extras, want := range map[string]string{"engine: tofu": "", "engine: terraform": "1.5.7", "{engine: terraform, required_version: 1.10}": "1.10"} {
		if got := app(t, f.With(files{"targets/app/target.yaml": extras})); got.Version.Text != want || got.Engine == target.Engine("") || len(got.Warnings) > 0 {
			t.Errorf("%s: got %+v, %s", extras, got.Version, got.Warnings)
		}
	}
}

func TestAModuleThatCanMoveIsNamed(t *testing.T) {
	for call, moves := range map[string]bool{
		`source = "git::https://example.com/m.git?ref=main"`: true, `source = "git@example.com:m.git"`: true,
		`source = "git::https://example.com/m.git//x?ref=v1.2.0&depth=1"`: false, `source = "git::ssh://example.com/m?ref=0a1b2c3d4e"`: false,
		`source = "a/b/c"`: true, "source = \"example.com/a/b/c\"\nversion = \"~> 5.0\"": true, "source = \"a/b/c\"\nversion = \"5.0.1\"": false,
	} {
		if got := app(t, directories.With(files{rootFile: "module \"m\" {\n" + call + "\n}"})).Warnings.String(); strings.Contains(got, "Git does not pin the module m") != moves {
			t.Errorf("%s: got %q", call, got)
		}
	}
}
