package registry_test

import (
	"strings"
	"testing"
)

func TestStateKeys(t *testing.T) {
	const derived = `"terraform/default/shop/default/default/app/terraform.tfstate"`
	for _, c := range []struct{ root, extras, want string }{
		{backend("s3", `key = "old/app"`), "", `["old/app", {"type": "s3", "declared": true}]`},
		{backend("s3", `key = "old/app"`), "state_key: old/app", `["old/app", {"type": "s3", "declared": true}]`},
		{backend("s3", `key = var.key`), "state_key: given", `["given", {"type": "s3", "declared": true, "keyed": true}]`},
		{backend("pg", ""), "", `[` + derived + `, {"type": "pg", "declared": true, "keyed": true}]`},
		{backend("local", `path = "../s.tfstate"`), "", `["repository/targets/s.tfstate", {"type": "local", "declared": true, "keyed": true}]`},
		{backend("local", `path = "/srv//s.tfstate"`), "", `["/srv/s.tfstate", {"type": "local", "declared": true}]`},
		{backend("kubernetes", ""), "", `["kubernetes:targets/app", {"type": "kubernetes", "declared": true}]`},
	} {
		got := app(t, withExtras(c.extras).With(files{"targets/app/main.tf": c.root}))
		sameJSON(t, []any{got.StateKey, got.Backend}, c.want)
	}
}

func TestAStateThatCannotBeToldApart(t *testing.T) {
	const at = "targets/app/main.tf:2: "
	refused(t, directories.With(files{"targets/app/main.tf": backend("s3", "key = var.key")}), at+"The backend's key is computed")
	refused(t, withRows("namespace: app, "+placed).With(files{"targets/app/main.tf": backend("http", "")}), at+"Pinion cannot set a state key for each row in the http backend")
	refused(t, withExtras("state_key: b").With(files{"targets/app/main.tf": backend("s3", `key = "a"`)}),
		"targets/app/target.yaml:1: The backend at "+at[:len(at)-2]+" already has the key a.")
}

func TestNoTwoTargetsShareAKey(t *testing.T) {
	for _, root := range []string{backend("s3", `key = "one"`), backend("local", `path = "../one"`), backend("http", `address = "https://example.com/one"`)} {
		refused(t, directories.With(files{"targets/app/main.tf": root, "targets/network/main.tf": root}), "targets/network/main.tf:2: network has the state key ")
	}
	refused(t, withRows("namespace: network, state_key: one, "+placed, "namespace: app, state_key: one, "+placed),
		prodFile+":5: app has the state key one, and so has network ("+prodFile+":4).")

	const devFile = "topology/dev/resource-matrix.yaml"
	both := withRows("namespace: app, " + placed).With(files{devFile: matrix("namespace: app, " + strings.Replace(placed, "account_ref", "account", 1))})
	sameJSON(t, read(t, both).Names(), `["app"]`)
	refused(t, both.With(files{"targets/app/target.yaml": "state_key: one"}), prodFile+":4: app has the state key one, and so has app in dev ("+devFile+":4).")
}

func TestARowNeverReplacesACommittedKeyUnasked(t *testing.T) {
	row := func(more string) files {
		return withRows("namespace: app, " + more + placed).With(files{rootFile: inBucket("b", "old/app")})
	}
	refused(t, row(""), prodFile+":4: The backend at "+rootFile+":2 has the key old/app, but this row would get the key terraform/prod/shop/aws/012345678901/app/terraform.tfstate.")
	for more, want := range map[string]string{"state_key: old/app, ": `"old/app"`, "state_key: /new/, ": `"/new/"`, "backend_config: {key: own}, ": `"own"`} {
		got := app(t, row(more))
		sameJSON(t, []any{got.StateKey, got.State.Key, got.State.Location.Path}, "["+want+","+want+","+want+"]")
	}
	refused(t, row("state_key: a, backend_config: {key: b}, "), prodFile+":4: The backend at "+rootFile+":2 already has the key b.")
}

func TestAKeyMayBeSharedWhereTheLocationsDiffer(t *testing.T) {
	pg := backend("pg", `schema_name = "one"`)
	for _, f := range []files{
		{rootFile: inBucket("a", "one"), "targets/network/main.tf": inBucket("b", "one")},
		{rootFile: inBucket("a", "one"), "targets/network/main.tf": inBucket("a", "one"), "targets/app/target.yaml": "workspace: prod"},
		{rootFile: inBucket("a", "one"), "targets/network/main.tf": inBucket("a", "one"), "targets/app/target.yaml": "backend_config: b.hcl", "b.hcl": `bucket = "b"`},
		{rootFile: pg, "targets/network/main.tf": pg, "targets/app/target.yaml": "secrets: {PG_CONN_STR: other#url}"},
	} {
		read(t, directories.With(f))
	}
	refused(t, directories.With(files{rootFile: inBucket("a", "one"), "targets/network/main.tf": inBucket("a", "env:/prod/one"), "targets/app/target.yaml": "workspace: prod"}),
		"targets/network/main.tf:2: network has the state key env:/prod/one, and so has app")
}

func TestFaultsInABackendsDeclaration(t *testing.T) {
	const at = "targets/app/target.yaml:1: "
	for extras, want := range map[string]string{
		"backend_config: {password: abc}":                   "The setting password holds a secret",
		"backend_config: {conn_str: 'host=a password=abc'}": "The setting conn_str holds a secret",
		"backend_config: [schema_name=a]":                   "This is not a file, and looks like a value for schema_name.",
		"backend_config: [gone.hcl]":                        "gone.hcl does not exist.",
		"state_key: " + strings.Repeat("x", 64):             "PostgreSQL cuts a schema's name at 63 bytes",
		"workspace: a/b":                                    `"a/b" cannot be a name.`,
		"required_version: newest":                          `"newest" is not a constraint`,
		"before: [./check.sh]":                              "An entry of before must be a mapping.",
		"watch: ['../x']":                                   `"../x" is not a path in the repository.`,
		"watch: ['!*.md']":                                  `"!*.md" is not a glob that watch takes.`,
	} {
		refused(t, withExtras(extras).With(files{rootFile: backend("pg", "")}), at+want)
	}
	refused(t, withExtras("backend_config: {bucket: b}"), at+"targets/app has no backend block")
}

func TestAGeneratedRootIsResolvedInItsCheckout(t *testing.T) {
	f := withExtras("{before: [{command: [./check.sh]}], var_files: made.tfvars}").Without(rootFile).With(files{"targets/network/main.tf": inBucket("b", "net")})
	r, declared := read(t, f), app(t, f)
	rendered := f.With(files{rootFile: inBucket("b", "app") + "\nvariable \"project\" {}", "made.tfvars": `project = "acme"`})
	got, err := r.InCheckout(*declared, rendered)
	if err != nil {
		t.Fatal(err)
	}
	sameJSON(t, []any{declared.Unseen, got.StateKey, got.Backend.Keyed, got.RootVariables(nil)}, `[true, "app", false, {}]`)
	for want, f := range map[string]files{
		"app has the state key net, and so has network": rendered.With(files{rootFile: inBucket("b", "net")}),
		"holds no OpenTofu configuration":               rendered.Without(rootFile),
		"made.tfvars: ":                                 rendered.Without("made.tfvars"),
	} {
		if _, err := r.InCheckout(*declared, f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
