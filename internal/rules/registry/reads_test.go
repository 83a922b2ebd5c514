package registry_test

import (
	"fmt"
	"strings"
	"testing"
)

func remoteState(name, kind, config string) string {
	return fmt.Sprintf("\ndata \"terraform_remote_state\" %q {\n  backend = %q\n  config = { %s }\n}\nlocals { %[1]s = data.terraform_remote_state.%[1]s.outputs.id }\n", name, kind, config)
}

func inBucket(bucket, key string) string {
	return backend("s3", fmt.Sprintf("bucket = %q\nkey = %q", bucket, key)) + outputs
}

func TestARemoteStateIsADependency(t *testing.T) {
	const (
		follows = `[["network"], [{"target": "network", "outputs": ["id"]}]]`
		none    = `[[], null]`
	)
	for _, c := range []struct{ network, networkExtras, app, extras, want string }{
		{inBucket("b", "net"), "", remoteState("n", "s3", `bucket = "b", key = "net"`), "", follows},
		{inBucket("b", "net"), "", remoteState("n", "s3", `bucket = "other", key = "net"`), "", none},
		{inBucket("b", "net"), "", remoteState("n", "s3", `bucket = data.a.b.c, key = "net"`), "", follows},
		{inBucket("b", "net"), "workspace: prod", remoteState("n", "s3", `bucket = "b", key = "net"`), "", none},
		{inBucket("b", "net"), "workspace: prod", remoteState("n", "s3", `bucket = "b", key = "env:/prod/net"`), "", follows},
		{inBucket("b", "prod"), "", `variable "env" {}` + remoteState("n", "s3", `bucket = "b", key = var.env`), "variables: {env: prod}", follows},
		{backend("s3", "") + outputs, "backend_config: {bucket: b, key: net}", remoteState("n", "s3", `bucket = "b", key = "net"`), "", follows},
		{backend("pg", `conn_str = "postgres://writer@db/one"`) + outputs, "state_key: net", remoteState("n", "pg", `conn_str = "postgres://reader@replica/one", schema_name = "net"`), "", follows},
		{outputs, "", remoteState("n", "local", `path = "${abspath(path.root)}/../network/terraform.tfstate"`), "",
			`[["network"], [{"target": "network", "outputs": ["id"], "in_checkout": true}]]`},
		{outputs, "", remoteState("n", "s3", `key = data.a.b.c`), "depends_on: network", follows},
		{outputs, "", `module "m" { source = "a/b/c" }`, "depends_on: network", `[["network"], [{"target": "network"}]]`},
		{inBucket("b", "net"), "", `variable "up" { default = "x" }` + remoteState("n", "s3", `bucket = "b", key = var.up`), "depends_on: network", follows},
		{outputs, "", remoteState("n", "local", `path = pathexpand("~/net")`), "depends_on: network", follows},
		{`output "other" {}`, "", remoteState("n", "s3", `bucket = "b", key = "foreign"`), "depends_on: network", `[["network"], null]`},
		{outputs, "", outputs, "depends_on: network", `[["network"], null]`},
		{outputs, "", inBucket("b", "app") + remoteState("own", "s3", `bucket = "b", key = "app"`), "", none},
	} {
		got := app(t, withExtras(c.extras).With(files{rootFile: c.app, "targets/network/main.tf": c.network, "targets/network/target.yaml": c.networkExtras}))
		sameJSON(t, []any{got.DependsOn, got.Reads}, c.want)
	}
}

func TestReadsInACycleSetNoOrder(t *testing.T) {
	reads := func(key string) string { return remoteState(key, "s3", fmt.Sprintf(`bucket = "b", key = %q`, key)) }
	f := directories.With(files{
		rootFile: inBucket("b", "app") + reads("net"), "targets/network/main.tf": inBucket("b", "net") + reads("app"),
		"targets/a/main.tf": inBucket("b", "a") + reads("app"),
	})
	for extras, want := range map[string]string{"": `[["app"], [], []]`, "depends_on: network": `[["app"], ["network"], []]`} {
		r := read(t, f.With(files{"targets/app/target.yaml": extras}))
		a, _ := r.Target("a")
		app, _ := r.Target("app")
		network, _ := r.Target("network")
		sameJSON(t, []any{a.DependsOn, app.DependsOn, network.DependsOn}, want)
		sameJSON(t, []any{app.Sources(), network.Sources()}, `[["network"], ["app"]]`)
	}
}

func TestAReadThatIsNotFollowedIsNamed(t *testing.T) {
	wantWarnings(t, directories.With(files{rootFile: remoteState("n", "s3", "key = data.a.b.c")}), rootFile+":2: Only a run can tell which state this reads")

	rows := withRows("namespace: app, "+placed, "namespace: network, state_key: net, "+placed).
		With(files{rootFile: remoteState("n", "s3", `bucket = "b", key = "net"`), "targets/network/main.tf": inBucket("b", "net")})
	refused(t, rows, rootFile+":2: app depends on network, which has a higher order.")
	across := app(t, rows.With(files{
		prodFile: matrix("namespace: app, " + placed), "topology/shared/resource-matrix.yaml": matrix("namespace: network, state_key: net, account: one, " + placed),
	}))
	sameJSON(t, []any{across.DependsOn, across.Reads, across.ReadLocations()}, `[[], null, [{"backend": "s3", "container": "b", "path": "net"}]]`)
}

func TestAReadOfAStateAboveTheRepositoryIsRefused(t *testing.T) {
	const above = `path = "../../../net"`
	got := app(t, directories.With(files{rootFile: remoteState("n", "local", above), "targets/network/main.tf": backend("local", above) + outputs}))
	if want := rootFile + ":2: This reads the state of network at a path outside"; !strings.HasPrefix(got.Scan.Broken.String(), want) {
		t.Errorf("got %q", got.Scan.Broken)
	}
}
