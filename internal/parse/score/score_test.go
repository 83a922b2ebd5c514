package score

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/delegation"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
)

var (
	digest = "@sha256:" + strings.Repeat("ab", 32)
	shop   = release.Row{Account: "shop", Region: "europe-west1", Path: func(n *yamlfile.Node, _ bool) string {
		if n.Text() != "templates/vpc" {
			n.Fault("There is no such folder.", "Add it.")
		}
		return n.Text()
	}}
)

func read(text string, row release.Row) (Workload, problem.List) {
	var problems problem.List
	text = strings.ReplaceAll(text, "@sha256:…", digest)
	return Read(yamlfile.Parse("score.yaml", []byte(text), &problems), row), problems.Sorted()
}

func sound(t *testing.T, text string) Workload {
	t.Helper()
	w, problems := read(text, shop)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return w
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		g, _ := json.Marshal(got)
		w, _ := json.Marshal(want)
		t.Errorf("got  %s\nwant %s", g, w)
	}
}

func line(n int) problem.Place { return problem.Place{File: "score.yaml", Line: n} }

// sameUnits compares with what a serverless block gives.
func sameUnits(t *testing.T, w Workload, services string) {
	t.Helper()
	var problems problem.List
	block := yamlfile.Parse("target.yaml", []byte("cloud_run:"+strings.ReplaceAll(services, "@sha256:…", digest)), &problems)
	equal(t, w.Units, release.Read(block, shop))
	equal(t, problems, nil)
}

func TestTheManualsExample(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/score.md")
	if err != nil {
		t.Fatal(err)
	}
	w := sound(t, strings.TrimPrefix(strings.Split(string(page), "```")[1], "yaml\n"))
	const pull = "https://github.com/platform/network/pull/456"
	equal(t, w.Name, "payment-api")
	equal(t, w.Resources, []Resource{
		{Name: "database", Kind: "postgres", Type: inventory.Native, At: line(9), Target: "database"},
		{
			Name: "vpc", Kind: "vpc", Type: inventory.Delegated, At: line(12), Provider: "gitops", Reference: pull, Wants: []string{"id"},
			Request: &delegation.Request{
				Name: "vpc", Provider: delegation.GitOps, Reference: pull, Timeout: time.Hour,
				Spec: json.RawMessage(`{"repo":"platform/network","outputs_file":"vpcs/payment.json"}`),
			},
		},
		{Name: "assets", Kind: "s3", Type: inventory.External, At: line(16), Reference: "arn:aws:s3:::shared-assets"},
	})
	equal(t, w.Inputs, map[string]Input{"database_host": {target.OutputRef{Target: "database", Output: "host"}, line(24)}})
	sameUnits(t, w, `
  service: payment-api
  project: shop-prod
  public: true
  image: europe-docker.pkg.dev/shop-prod/apps/payment-api@sha256:…
  env: {DATABASE_HOST: "${inputs.database_host}", VPC_ID: "${outputs.vpc_id}", ASSETS: shared-assets/payment-api}
  resources: {cpu: 1, memory: 512Mi}
  health: /health`)
}

func TestTheShortForm(t *testing.T) {
	w := sound(t, `
apiVersion: score.dev/v1b1
metadata: {name: shop}
resources:
  db: {type: postgres, target: data, properties: {version: "16"}}
  net:
    type: delegated
    provider: gitops
    metadata: {repo: org/net, branch: add-shop, pr: "https://github.com/org/net/pull/7", team: network, slack: ~}
  logs: {type: external, provider: manual, reference: logs-1, properties: {tier: cold}}
containers:
  web:
    image: r.example.com/web@sha256:…
    env: {A: "${resources.net.id} ${resources.net.id} ${resources.net.cidr}", B: "${resources.logs.reference} ${resources.logs.tier}"}
`)
	var got []string
	for _, r := range w.Resources {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s|%s|%s|%s|%v", r.Name, r.Kind, r.Type, r.Provider, r.Owner, r.Reference, r.Target, r.Wants))
	}
	equal(t, got, []string{
		"db|postgres|native||||data|[]",
		"net|net|delegated|gitops|network|https://github.com/org/net/pull/7||[id cidr]",
		"logs|logs|external|manual||logs-1||[]",
	})
	equal(t, len(w.Inputs), 0)
	sameUnits(t, w, ` {service: shop, image: "r.example.com/web@sha256:…", env: {A: "${outputs.net_id} ${outputs.net_id} ${outputs.net_cidr}", B: logs-1 cold}}`)
}

func TestRequestsNeedNoContainers(t *testing.T) {
	w := sound(t, `
apiVersion: score.dev/v1b1
metadata: {name: shop}
resources:
  db:
    type: delegated
    params:
      provider: terraform-enterprise
      organization: ${resources.org.name}
      workspace: ${metadata.name}-db
      variables: {days: 30, code: 007, quoted: "30", subnets: ["${resources.net.subnet}", true]}
  vpc: {type: delegated, provider: gitops, template: templates/vpc, path: vpcs/shop, metadata: {repo: org/net}}
  net: {type: vpc, metadata: {annotations: {pinion/target: network}}}
  org: {type: external, outputs: {name: acme}}
`)
	equal(t, string(w.Resources[0].Request.Spec),
		`{"organization":"acme","workspace":"shop-db","variables":{"code":"007","days":30,"quoted":"30","subnets":["${inputs.net_subnet}",true]}}`)
	equal(t, w.Resources[1].Request.Reads, []string{"templates/vpc"})
	equal(t, w.Inputs["net_subnet"].String(), "network.subnet")
	equal(t, w.Units, nil)
}

func TestAnnotationsApplyToEveryContainer(t *testing.T) {
	w := sound(t, `
apiVersion: score.dev/v1b1
metadata:
  name: shop
  annotations:
    other.example.com/anything: x
    pinion/region: us-east1
    pinion/service-account: ${resources.base.email}
    pinion/min-instances: "0"
    pinion/max-instances: "4"
    pinion/concurrency: "8"
    pinion/traffic-steps: 10, 50
    pinion/traffic-pause: 1m
    pinion/secret.DB: projects/1/secrets/db/versions/3
service: {ports: {www: {port: 80, targetPort: 8080, protocol: TCP}}}
resources: {base: {type: base, params: {target: base}}}
containers:
  web: {image: "${resources.base.registry}/web@sha256:…", livenessProbe: {httpGet: {path: /up, port: 8080}, exec: {command: [up]}}}
  api: {image: "r.example.com/api@sha256:…", readinessProbe: {httpGet: {path: /ok}}, resources: {limits: {cpu: 2}, requests: {cpu: 2}}}
`)
	sameUnits(t, w, `
- &web {service: shop-web, image: "${inputs.base_registry}/web@sha256:…", health: /up, region: us-east1, service_account: "${inputs.base_email}",
    scaling: {min: 0, max: 4, concurrency: 8}, traffic: {steps: [10, 50], pause: 1m}, secrets: {DB: {name: projects/1/secrets/db, version: 3}}}
- {<<: *web, service: shop-api, image: "r.example.com/api@sha256:…", health: /ok, resources: {cpu: 2}}`)
}

// file has its annotations on line 2, a further resource on line 6, and a container's further keys on line 9.
func file(annotations, resource, container string) string {
	return fmt.Sprintf(`apiVersion: score.dev/v1b1
metadata: {name: shop, a.b: dotted, size: 1.10, raw: "$${x}", annotations: {%s}}
resources:
  db: {type: postgres, target: data}
  ext: {type: external, params: {tags: {team: a}, price: $$5, trap: "{inputs.x}"}}
  %s
containers:
  web: {<<: {image: "r.example.com/web@sha256:…"},
    %s}
`, annotations, resource, container)
}

func TestPlaceholdersFollowScore(t *testing.T) {
	for written, want := range map[string]string{
		`$$ $$$$ $${metadata.name} $$${metadata.name}`: "$ $$ ${metadata.name} $shop",
		`$HOME 5$ ${open`:                                  "$HOME 5$ ${open",
		`${metadata.a\.b} ${metadata.size}`:                "dotted 1.10",
		`${metadata.raw} ${resources.ext.price}`:           "$${x} $5",
		`${resources.ext.tags} ${resources.ext.tags.team}`: `{"team":"a"} a`,
		`$$${resources.db.url}`:                            "$${inputs.db_url}",
		"\"}, x: [\n\\/ \u0085\u2028\x7f😀 #":               "\"}, x: [\n\\/ \u0085\u2028\x7f😀 #",
		``:                                                 "",
	} {
		var spec release.CloudRunSpec
		equal(t, json.Unmarshal(sound(t, file("", "", fmt.Sprintf("variables: {V: %+q}", written))).Units[0].Spec, &spec), nil)
		equal(t, spec.Env, map[string]string{"V": want})
	}
}

func faulty(t *testing.T, text string, row release.Row, at int, want string) {
	t.Helper()
	if _, problems := read(text, row); len(problems) != 1 || problems[0].Place != line(at) || !strings.Contains(problems[0].String(), want) {
		t.Errorf("%s\ngives %s\nwant %q on line %d", text, problems, want, at)
	}
}

func TestFaultsOfAContainer(t *testing.T) {
	for keys, want := range map[string]string{
		"image: web:v1":                                      "has no digest",
		"imag: x":                                            `"imag" is not known`,
		"command: [a]":                                       "cannot honour command",
		"args: [a]":                                          "cannot honour args",
		"files: {/a: {content: b}}":                          "cannot honour files",
		"volumes: {/a: {source: b}}":                         "cannot honour volumes",
		"before: {api: {ready: started}}":                    "cannot honour before",
		"env: {A: a}, variables: {B: b}":                     "both variables and env",
		"variables: {PORT: 1}":                               "keeps the variable PORT",
		"variables: {A: ~}":                                  "has no value",
		"variables: {A: [a]}":                                "must be a single value",
		"resources: {limits: {memory: lots}}":                "not an amount of memory",
		"resources: {requests: {cpu: 1}}":                    "cannot honour requests of cpu",
		"livenessProbe: {exec: {command: [a]}}":              "cannot honour exec",
		"livenessProbe: {}":                                  "httpGet is missing",
		"livenessProbe: {httpGet: {path: up}}":               "not a path",
		"livenessProbe: {httpGet: {port: 8080}}":             "path is missing",
		"livenessProbe: {httpGet: {path: /, port: 80}}":      "cannot honour the port 80",
		"livenessProbe: {httpGet: {path: /, host: a}}":       "cannot honour host",
		"livenessProbe: {httpGet: {path: /, scheme: HTTPS}}": `cannot be "HTTPS"`,
		"livenessProbe: {httpGet: {path: /a}}, readinessProbe: {httpGet: {path: /}}": "another path",
		`image: "${resources.gone.url}/a@sha256:…"`:                                  "names no resource",
		`env: {A: "${resources.db}"}`:                                                "is not a placeholder",
		`env: {A: "${outputs.url}"}`:                                                 "is not a placeholder",
		`env: {A: "${}"}`:                                                            "is not a placeholder",
		`env: {A: "${resources.db.a.b}"}`:                                            "one whole output",
		`env: {A: "${resources.ext.id}"}`:                                            "names no value",
		`env: {A: "${metadata.name.x}"}`:                                             "names nothing in metadata",
		`env: {A: "$${inputs.db_password}"}`:                                         "one of its own placeholders",
		`env: {A: "$$${resources.ext.trap}"}`:                                        "one of its own placeholders",
	} {
		faulty(t, file("", "", keys), shop, 9, want)
	}
}

func TestFaultsOfAResource(t *testing.T) {
	const manual = "r: {type: delegated, provider: manual, "
	for resource, want := range map[string]string{
		"a_b: {type: external}":          "cannot be a name",
		"r: ~":                           "type is missing",
		"r: word":                        "must be a mapping",
		"r: {type: a b, target: t}":      "cannot be a type",
		"r: {type: redis}":               "names no Target",
		"r: {type: redis, target: ../t}": "cannot be a Target's name",
		"r: {type: redis, target: t, timeout: 1}":                              `"timeout" is not known`,
		"r: {type: redis, target: t, params: {target: u}}":                     "gives another",
		"r: {type: external, metadata: {annotations: {pinion/type: native}}}":  "pinion/type says native",
		"r: {type: external, metadata: {annotations: {pinion/target: t}}}":     "No Target provides",
		"r: {type: external, metadata: {annotations: {pinion/typ: external}}}": `"pinion/typ" is not known`,
		`r: {type: external, reference: "${resources.r.reference}"}`:           "not known yet",
		"r: {type: delegated}":                        "provider is missing",
		manual + "id: shared}":                        "cannot honour id",
		manual + "properties: {size: 1}}":             `"size" is not known`,
		manual + "params: {workspace: w}}":            "belongs to the provider",
		manual + `outputs: {a: "${resources.db.a}"}}`: "not known yet",
		"r: {type: delegated, provider: gitops, repo: a/b, path: p, template: gone}":                                 "no such folder",
		"r: {type: delegated, provider: gitops, repo: a/b, path: p, template: templates/vpc, metadata: {branch: b}}": "cannot honour branch",
		`r: {type: delegated, provider: terraform-enterprise, organization: o, workspace: "${resources.r.id}"}`:      "not known yet",
	} {
		faulty(t, file("", resource, ""), shop, 6, want)
	}
}

func TestFaultsOfTheWorkload(t *testing.T) {
	for annotation, want := range map[string]string{
		"pinion/regoin: a":         "region",
		"pinion/region: mars":      "the annotation pinion/region",
		"pinion/public: maybe":     "true or false",
		"pinion/public: [a]":       "single value",
		"pinion/traffic-steps: 10": "readinessProbe",
		"pinion/traffic-pause: 1m": "no steps",
		"pinion/secret.DB: hunter": "must name a secret",
	} {
		faulty(t, file(annotation, "", ""), shop, 2, want)
	}
	whole := file("", "", "")
	faulty(t, strings.Replace(whole, "v1b1", "v2", 1), shop, 1, "apiVersion cannot be")
	faulty(t, strings.Replace(whole, "name: shop, ", "", 1), shop, 2, "name is missing")
	faulty(t, strings.Replace(whole, "shop", strings.Repeat("a", 41), 1), shop, 2, "at most 40")
	faulty(t, whole+"service: {ports: {www: {port: 3000}}}", shop, 10, "cannot honour the port 3000")
	faulty(t, whole, release.Row{Region: "us-east1"}, 8, "the annotation pinion/project")

	row := shop
	row.Earlier = sound(t, whole).Units
	faulty(t, whole, row, 8, "declared twice")
	w, _ := read(strings.Replace(whole, "shop", "other", 1), row)
	equal(t, len(w.Units), 1)
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"", "[]", "a: [", "metadata: 1\ncontainers: {a: ~, b: 1}", file("", "r: {type: delegated}", "env: 1"),
		file("", "r: {type: external, params: {outputs: {a: 1}}}", "variables: {A: '${resources.r.a} $$ ${metadata.name}'}")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		w, problems := read(text, shop)
		for _, p := range problems {
			if p.File != "score.yaml" || p.Cause == "" || p.Remedy == "" {
				t.Errorf("this lacks a place, a cause or a remedy: %s", p)
			}
		}
		if encoded, err := json.Marshal(w); len(problems) == 0 && (err != nil || !nameForm.MatchString(w.Name) ||
			strings.Contains(string(encoded), release.Hole("unknown"))) {
			t.Errorf("accepted as %s: %v", encoded, err)
		}
	})
}

func TestLimits(t *testing.T) {
	const head = "apiVersion: score.dev/v1b1\nmetadata: {name: shop}\n"
	containers := head + "containers:\n"
	for i := range 101 {
		containers += fmt.Sprintf("  c%d: {image: i}\n", i)
	}
	faulty(t, containers, shop, 4, "more than 100 containers")
	faulty(t, head+"service: ["+strings.Repeat("1,", 10_000)+"]", shop, 1, "more than 10000 values")
	owned := func(placeholders int) string {
		return head + "resources: {r: {type: external, owner: '" + strings.Repeat("${metadata.name}", placeholders) + "'}}"
	}
	equal(t, sound(t, owned(1000)).Resources[0].Owner, strings.Repeat("shop", 1000))
	faulty(t, owned(10_001), shop, 3, "more than 10000 placeholders")
}
