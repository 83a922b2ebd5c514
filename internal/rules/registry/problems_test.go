package registry_test

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/rules/registry"
	"pinion/internal/testbed/treetest"
)

func TestFaultsInTheSettings(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "1: The key project is missing or empty. Add it, as in project: shop.",
		"- project":                             "1: This must be a mapping.",
		"project: a/b":                          `1: "a/b" cannot be a name.`,
		"project: shop\nmainbranch: x":          `2: The key "mainbranch" is not known here. Did you mean main_branch?`,
		"project: shop\nproject: shop":          "2: The key project is repeated; it first appears on line 1.",
		"project: shop\nproviders: {a: }":       "2: The key provisioner is missing",
		"project: shop\nencryption: {}":         "2: The key key is missing",
		"project: shop\nmatrix:\nproviders: {}": "2: The key matrix is missing",
		"project: shop\nproviders: {a: {provisioner: Terraform}}":                                      `2: provisioner cannot be "Terraform". Did you mean terraform?`,
		"project: shop\naccounts: {prod: {main: a..b}}":                                                `2: "a..b" cannot be a name.`,
		"project: shop\ncapabilities: {xconnect: gone.yml}":                                            "2: gone.yml does not exist.",
		"project: shop\ndrift: {schedule: CRON_TZ=UTC}":                                                "2: This is not a cron line",
		"project: shop\ndiscovery: {scopes: [{name: a, type: t, command: [ls], environments: [prd]}]}": `2: There is no environment "prd".`,
		"project: shop\ndiscovery: {scopes: {name: a, type: t, command: [ls], environments: [prd]}}":   `2: There is no environment "prd".`,
		"project: shop\ndiscovery: {scopes: [{name: a, type: t, command: [ls], typo: b}]}":             `2: The key "typo" is not known here.`,
	} {
		refused(t, directories.With(files{"pinion.yaml": text}), "pinion.yaml:"+want)
	}
	refused(t, directories.Without("pinion.yaml"), "pinion.yaml: The file is missing. Run starter init")
	refused(t, directories.With(files{"pinion.yml": "project: shop"}), "pinion.yml:1: pinion.yaml exists too.")
}

func TestFaultsInAMatrix(t *testing.T) {
	good := withRows("namespace: network, "+placed, "namespace: app, "+placed)
	for _, c := range []struct{ old, new, want string }{
		{"kind: ResourceMatrix", "kind: Matrix", `1: kind cannot be "Matrix".`},
		{"spec:", "extra: 1\nspec:", `2: The key "extra" is not known here.`},
		{"spec:", "metadata: {environment: dev}\nspec:", `2: The matrix is for the environment "dev", but was read for "prod".`},
		{"spec:", "metadata: {Project: shop}\nspec:", `2: The key "Project" is nearly project.`},
		{"spec:", "spec:\n  max-parallel: 2", `3: The key "max-parallel" is nearly max_parallel.`},
		{"spec:", "spec:\n  max_parallel: 0", "3: max_parallel must be a whole number."},
		{"order: 2", "order: 3", "5: Row 2 has order 3."},
		{"order: 2", "order: 1", "5: Row 2 has order 1."},
		{"order: 2, ", "", "5: The key order is missing"},
		{"order: 2", "order: 2, order: 2", "5: The key order is repeated"},
		{"- {order: 2", "- text # ", "5: A row must be a mapping."},
		{"app,", "network,", "5: The namespace network is already used at " + prodFile + ":4."},
		{"app,", "../app,", `5: "../app" cannot be a name.`},
		{"app,", "gone,", "5: targets/gone holds no OpenTofu configuration."},
		{"app,", "app, depend_on: network,", `5: The key "depend_on" is nearly depends_on.`},
		{"network,", "network, depends_on: app,", "4: network depends on app, which has a higher order."},
		{"mode: terraform", "mode: terrafrom", `4: management_mode cannot be "terrafrom". Did you mean terraform?`},
		{"mode: terraform", "mode: existing, root: targets/app", "4: The mode existing never runs OpenTofu, so root means nothing."},
		{"mode: terraform", "mode: existing, playbooks: site.yml", "4: The mode existing runs no playbooks."},
		{"provider: aws", "provider: gcp", "4: The provider gcp is not in pinion.yaml. Choose from aws, colo."},
		{"provider: aws", "provider: colo", "4: The mode terraform runs OpenTofu, but the provisioner of colo is existing."},
		{"account_ref: main", "account_ref: other", "4: pinion.yaml has no other under accounts.prod."},
		{"account_ref: main", "account: a/b", `4: "a/b" cannot be a name.`},
		{"account_ref: main, ", "", "4: The row has neither account nor account_ref."},
		{"region: eu-west-1, ", "", "4: The key region is missing"},
		{"permanent", "forever", `4: lifecycle cannot be "forever".`},
	} {
		refused(t, good.With(files{prodFile: strings.Replace(good[prodFile], c.old, c.new, 1)}), prodFile+":"+c.want)
	}
	refused(t, good.Without(prodFile), prodFile+": The environment prod has no matrix.")
	refused(t, good.With(files{prodFile: "kind: ["}), prodFile+":1: This is not valid YAML")
	refused(t, good.With(files{prodFile: ""}), prodFile+":1: The key kind is missing", prodFile+":1: The key spec is missing")
	refused(t, good.With(files{"pinion.yaml": strings.Replace(settings, "{environment}", "prod", 1)}), prodFile+":1: The key metadata is missing")
	refused(t, withRows("namespace: app, retire: true, "+placed).With(files{"targets/app/target.yaml": "retire: true"}),
		"targets/app/target.yaml:1: The key retire is also set in the row, at "+prodFile+":4.")
}

func TestFaultsInATargetsOwnFile(t *testing.T) {
	for text, want := range map[string]string{
		"owner: me":                                    `The key "owner" is not known here.`,
		"region: eu":                                   "The key region belongs in a matrix row.",
		"root: gone":                                   "gone does not exist.",
		`root: ""`:                                     "The path is empty.",
		"root: ../other":                               "../other leaves the repository.",
		"root: site.yml":                               "site.yml is a file, not a folder.",
		"var_files: targets":                           "targets is a folder, not a file.",
		"depends_on: networks":                         "There is no Target networks. Did you mean network?",
		"depends_on: app":                              "The dependencies form a cycle: app -> app.",
		"inputs: {a: literal}":                         "The input a does not name an upstream's output.",
		"inputs: {a: network.ids}":                     "network has no output ids. Did you mean id?",
		"state_key: a/../b":                            `"a/../b" cannot be a state key.`,
		"state_key: /a":                                `"/a" cannot be a state key.`,
		"state_project: a b":                           `"a b" cannot be a name.`,
		"approval:":                                    "approval has no value.",
		"approval: true":                               `approval cannot be "true".`,
		"retire: soon":                                 "retire must be true or false.",
		"migrate_from: {zone: a}":                      `"zone" is not an identity field.`,
		"xconnect_required: true":                      "pinion.yaml declares no playbook for xconnect.",
		"playbooks: [site.yml, site.yml]":              "site.yml is listed twice.",
		"secrets: {1A: a#b}":                           `"1A" cannot name an environment variable.`,
		"secrets: {PATH: a#b}":                         "PATH would change how programs run.",
		"secrets: {A: }":                               "A names no secret.",
		"secrets: {A: ../prod/a#b}":                    "The secret reference has .. in its path",
		"verify: {contains: a}":                        "A check needs either http or command.",
		"verify: {http: example.com}":                  "This is not an HTTP address.",
		"verify: {command: ./check.sh}":                "command must be a list.",
		"verify: {command: [./gone.sh]}":               "gone.sh does not exist.",
		"verify: {command: [ls, ~]}":                   "This word of the command is empty.",
		"existing_host: box:ssh":                       "The host's port is not a number",
		"existing_host: me@":                           "The host has no address.",
		"existing_host: {name: box}":                   "The key address is missing",
		"resource_manifest: gone.yaml":                 "gone.yaml does not exist.",
		"verify: {command: [ls], status: 200}":         "Only an http check has a status.",
		"{inputs: {a: network.id}, variables: {a: 1}}": "The variable a is also an input.",
	} {
		refused(t, withExtras("# Line one.\n"+text), "targets/app/target.yaml:2: "+want)
	}
}

func TestFaultsInTheDirectories(t *testing.T) {
	refused(t, directories.With(files{"targets/a b/main.tf": ""}), `targets/a b: "a b" cannot be a Target's name.`)
	refused(t, directories.With(files{"targets/docs/README.md": ""}), "targets/docs: targets/docs holds no OpenTofu configuration.")
	refused(t, directories.With(files{"targets/link": treetest.Link("gone")}), "targets/link: The link leads nowhere")
	refused(t, withExtras(treetest.Link("gone")), "targets/app/target.yaml: The file cannot be read")
	refused(t, files{"pinion.yaml": "project: shop", "targets": treetest.Submodule("1")}, "targets: This is a submodule.")
	refused(t, withExtras("depends_on: network").With(files{"targets/network/target.yaml": "inputs: {a: app.id}"}),
		"targets/network/target.yaml:1: The dependencies form a cycle: app -> network -> app.")
}

func TestTooManyTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("its input is too large for the race detector")
	}
	rows := make([]string, registry.MaxTargets+1)
	for i := range rows {
		rows[i] = fmt.Sprintf("namespace: t%d, management_mode: existing, provider: colo", i)
	}
	refused(t, withRows(rows...), prodFile+":2004: There are more than 2000 Targets.")
}

func TestEveryProblemIsListedAtOnce(t *testing.T) {
	refused(t, withRows("namespace: network, retire: 2, "+placed, "namespace: app, depends_on: gone, "+placed).With(files{
		"pinion.yaml": strings.Replace(settings, "project:", "projekt:", 1), "targets/app/target.yaml": "a: 1\nb: 2", "permissions/p.yaml": "[",
	}), "permissions/p.yaml:1: This is not valid YAML", `pinion.yaml:1: The key "projekt"`, "pinion.yaml:1: The key project is missing",
		`targets/app/target.yaml:1: The key "a"`, `targets/app/target.yaml:2: The key "b"`,
		prodFile+":4: retire must be", prodFile+":5: There is no Target gone.")
}

func TestATypedSecretIsRefusedAndNeverRepeated(t *testing.T) {
	token := "ghp_" + strings.Repeat("S3cr3t", 6)
	for text, want := range map[string]string{
		"variables: {db_password: S3cr3tPa55}":           "This value looks like a password.",
		"variables: {db_password: S3cr3t.Pa55}":          "This value looks like a password.",
		"variables: {list: [{url: 'pg://u:S3cr3t@db'}]}": "This value looks like a URL with a password.",
		"verify: {command: [curl, " + token + "]}":       "This value looks like a GitHub token.",
		"secrets: {DB: S3cr3t}":                          "The secret reference has no #",
		"existing_host: root:S3cr3t@box":                 "The host's user is followed by what looks like a password.",
		"depends_on: " + token:                           "This value looks like a GitHub token.",
		"root: 'https://u:S3cr3t@example.com/r.git'":     "This value looks like a URL with a password.",
	} {
		if said := refused(t, withExtras(text), "targets/app/target.yaml:1: "+want); strings.Contains(said, "S3cr3t") {
			t.Errorf("the secret is in %q", said)
		}
	}
}
