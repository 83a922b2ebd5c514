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
	refused(t, withRows("namespace: app, "+placed).With(files{"targets/app/main.tf": backend("http", "")}), at+"Pinion cannot give the http backend")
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
