package scaffold_test

import (
	"testing"

	"pinion/internal/testbed/treetest"
)

func TestValues(t *testing.T) {
	app := files{"app/main.tf": s3("app") + size + "variable \"zone\" { default = 1 }\n"}
	partial := files{"app/main.tf": backend("s3", `bucket = "b"`) + size}
	check(t, map[string]layout{
		"files that load by themselves, and samples": {
			files: app.With(files{"app/terraform.tfvars": "size = 2", "app/a.auto.tfvars.json": `{"size": 3}`, "app/prod.example.tfvars": "size = 4", "app/tests/a.tfvars": "size = 5"}),
			want:  map[string]string{"app": "root: app"},
		},
		"one that does not": {
			files: app.With(files{"app/prod.tfvars": "\uFEFFsize = 2\r\n"}), want: map[string]string{"app": "root: app var_files: - app/prod.tfvars"},
		},
		"a spare one that overrides automatic values": {
			files: app.With(files{"app/terraform.tfvars": "size = 2", "app/test.tfvars": "size = 3"}),
			want:  map[string]string{"app": "root: app var_files: - app/test.tfvars approval: required"}, notes: []string{"app/test.tfvars overrides"},
		},
		"one that adds to automatic values": {
			files: app.With(files{"app/terraform.tfvars": "zone = 2", "app/prod.tfvars": "size = 3", "Makefile": "\ttofu apply -var-file=prod.tfvars -var-file $(ENV).tfvars\n"}),
			want:  map[string]string{"app": "root: app var_files: - app/prod.tfvars"},
		},
		"a script passes one beside automatic values": {
			files: app.With(files{"app/terraform.tfvars": "size = 2", ".env/prod.tfvars": "size = 3", "Makefile": "\tcd app && tofu apply -var-file=../.env/prod.tfvars\n"}),
			want:  map[string]string{"app": "root: app approval: required"}, notes: []string{"Makefile passes a var file"},
		},
		"a script passes one beside the Target's own": {
			files: app.With(files{"app/prod.tfvars": "size = 2", "Makefile": "\tcd app && tofu apply -var-file=prod.tfvars -var-file ../.env/prod.tfvars\n"}),
			want:  map[string]string{"app": "root: app var_files: - app/prod.tfvars approval: required"}, notes: []string{"Makefile passes a var file"},
		},
		"a script passes the automatic one": {
			files: app.With(files{"app/terraform.tfvars": "size = 2", "Makefile": "\tcd app && tofu apply -var-file=\"terraform.tfvars\"\n"}),
			want:  map[string]string{"app": "root: app"},
		},
		"submodules": {
			files: app.With(files{"config": treetest.Submodule("a"), "app/.private": treetest.Submodule("b"), "old/.pinionignore": "", "old/x": treetest.Submodule("c")}),
			want:  map[string]string{"app": "root: app"}, notes: []string{"Did not search 2", "app/.private", "config"},
		},
		"only a submodule, and so no hello": {files: files{"infra": treetest.Submodule("a")}, notes: []string{"Did not search infra, which is a submodule"}},
		"parts of one whole": {
			files: app.With(files{"app/sizes.tfvars": "size = 2", "app/zones.tfvars": "zone = 2"}),
			want:  map[string]string{"app": "root: app var_files: - app/sizes.tfvars - app/zones.tfvars"},
		},
		"paired with backend files": {
			files: partial.With(files{
				"app/backends/backend-dev.hcl": `key = "dev"`, "app/Prod.s3.tfbackend": `key = "prod"`,
				"app/vars/dev.tfvars": "size = 2", "app/vars/prod.tfvars.json": `{"size": 3}`, "app/vars/zz.tfvars": "other = 1", "app/vars/shared.tfvars": "size = 4",
			}),
			want: map[string]string{
				"app-dev":  "root: app backend_config: - app/backends/backend-dev.hcl var_files: - app/vars/shared.tfvars - app/vars/dev.tfvars",
				"app-Prod": "root: app backend_config: - app/Prod.s3.tfbackend var_files: - app/vars/shared.tfvars - app/vars/prod.tfvars.json",
			},
		},
		"a folder an environment": {
			files: partial.With(files{
				"app/envs/dev/backend.tfvars": `key = "dev"`, "app/envs/dev/terraform.tfvars": "size = 2", "app/envs/prod/terraform.tfvars": "size = 3",
			}),
			want:  map[string]string{"app-dev": "root: app backend_config: - app/envs/dev/backend.tfvars var_files: - app/envs/dev/terraform.tfvars"},
			notes: []string{"Left out app", "no key (prod)"},
		},
		"an environment with no var file": {
			files: partial.With(files{"app/dev.tfbackend": `key = "dev"`, "app/prod.tfbackend": `key = "prod"`, "app/dev.tfvars": "size = 2", "app/production.tfvars": "size = 3"}),
			want: map[string]string{
				"app-dev":  "root: app backend_config: - app/dev.tfbackend var_files: - app/dev.tfvars",
				"app-prod": "root: app backend_config: - app/prod.tfbackend approval: required",
			},
			notes: []string{"no key (production)", "no var file is named for prod"},
		},
		"files outside that name their roots": {
			files: files{
				"live/dev/main.tf": s3("dev") + size, "live/prod/main.tf": s3("prod") + size,
				"vars/dev.tfvars": "size = 2", "vars/prod.tfvars": "size = 3", "vars/old.tfvars": "size = 4",
			},
			want: map[string]string{"dev": "root: live/dev var_files: - vars/dev.tfvars", "prod": "root: live/prod var_files: - vars/prod.tfvars"},
		},
		"a file outside that may be for any root": {
			files: app.With(files{"common.tfvars": "size = 2", "net/main.tf": s3("net")}),
			want:  map[string]string{"app": "root: app var_files: - common.tfvars approval: required", "net": "root: net"}, notes: []string{"common.tfvars is outside"},
		},
		"files that Git ignores": {
			files:   app.With(files{"app/terraform.tfvars": "size = 2", "app/prod.tfvars": "zone = 2"}),
			ignored: []string{"app/terraform.tfvars", "app/prod.tfvars"},
			want:    map[string]string{"app": "root: app approval: required"}, notes: []string{"Git ignores", "app/prod.tfvars", "app/terraform.tfvars"},
		},
		"a variable that a Target's own fact would fill": {
			files: files{"app/main.tf": s3("app") + "variable \"environment\" {}\n"},
			want:  map[string]string{"app": "root: app approval: required"}, notes: []string{"variable with no value", "environment"},
		},
		"CI beats a default": {
			files: app.With(files{".github/workflows/ci.yml": "env:\n  TF_VAR_size: 3\n  TF_VAR_other: 3\n"}),
			want:  map[string]string{"app": "root: app approval: required"}, notes: []string{"ci.yml passes size"},
		},
		"a backend file that is a var file too": {
			files: files{"app/main.tf": backend("s3", `key = "k"`) + "variable \"bucket\" {}\n", "app/backend.tfvars": `bucket = "b"`},
			want:  map[string]string{"app": "root: app backend_config: - app/backend.tfvars var_files: - app/backend.tfvars"},
		},
		"an encrypted file": {
			files: app.With(files{"app/prod.tfvars": "\x00GITCRYPT\x00"}),
			want:  map[string]string{"app": "root: app approval: required"}, notes: []string{"app/prod.tfvars"},
		},
	})
}
