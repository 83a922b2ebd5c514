package release

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
)

var runDigest = "@sha256:" + strings.Repeat("ab", 32)

func runRead(text string, row Row) ([]Unit, problem.List) {
	var problems problem.List
	text = strings.ReplaceAll(text, "@DIGEST", runDigest)
	return readCloudRun(yamlfile.Parse("target.yaml", []byte(text), &problems), row), problems
}

func TestCloudRunIsRead(t *testing.T) {
	units, problems := runRead(`
- {service: api, image: "r.example.com/api@DIGEST", health: /healthz}
- service: jobs
  project: other
  region: us-east1
  image: ${outputs.repository}/jobs:v2@DIGEST
  env: {MODE: 010, EMPTY: ""}
  secrets: {DB: {name: db, version: 3}}
  resources: {cpu: 0.5, memory: 1Gi}
  scaling: {min: 0, max: 4, concurrency: 1}
  service_account: ${outputs.account}
  public: false
  health: {path: /up, retries: 0, interval: 1s, timeout: 2s}
  traffic: {steps: [10, 50, 100], pause: 3s}
`, Row{Account: "shop", Region: "europe-west1"})
	want := []string{
		`cloud_run.api projects/shop/locations/europe-west1/services/api {"service":"api","project":"shop","region":"europe-west1",` +
			`"image":"r.example.com/api` + runDigest + `","health":{"path":"/healthz","retries":4,"interval":2000000000,"timeout":30000000000}}`,
		`cloud_run.jobs projects/other/locations/us-east1/services/jobs {"service":"jobs","project":"other","region":"us-east1",` +
			`"image":"${outputs.repository}/jobs:v2` + runDigest + `","env":{"EMPTY":"","MODE":"010"},"secrets":{"DB":{"name":"db","version":"3"}},` +
			`"resources":{"cpu":"0.5","memory":"1Gi"},"scaling":{"min":0,"max":4,"concurrency":1},"service_account":"${outputs.account}",` +
			`"public":false,"health":{"path":"/up","retries":0,"interval":1000000000,"timeout":2000000000},"traffic":{"steps":[10,50],"pause":3000000000}}`,
	}
	if len(problems) > 0 || len(units) != len(want) {
		t.Fatalf("%d units, and problems:\n%s", len(units), problems)
	}
	for i, unit := range units {
		if got := string(unit.Address()) + " " + unit.Object + " " + string(unit.Spec); got != want[i] {
			t.Errorf("got  %s\nwant %s", got, want[i])
		}
	}
	if units := readCloudRun(nil, Row{}); units != nil {
		t.Errorf("no key gave %v", units)
	}
}

func TestCloudRunIsRefused(t *testing.T) {
	const api = "service: api\nimage: r.example.com/api@DIGEST\n"
	for text, want := range map[string]string{
		"service: api\nimage: r.example.com/api:v1":                "Give it by digest",
		"service: api\nimage: ${outputs.image}":                    "Give it by digest",
		"service: api\nimage: r.example.com/api@sha256:abc":        "all 64 hex digits",
		"service: api\nimage: r.example.com/api@${outputs.digest}": "all 64 hex digits",
		"service: api":                    "image is missing",
		"image: r.example.com/api@DIGEST": "service is missing",
		"image: r.example.com/api@DIGEST\nservice: " + strings.Repeat("a", 41): "at most 40",
		"[api]":                             "must be a mapping",
		api + "helth: /up":                  `"helth" is not known`,
		api + "project: ${outputs.project}": "not a Google Cloud project",
		api + "region: eu-west-1":           "not a Google Cloud region",
		api + "env: {PORT: 80}":             "keeps the variable PORT",
		api + "env: {A B: c}":               "cannot be a variable's name",
		api + "env: {A: }":                  "has no value",
		api + "env: {A: b}\nsecrets: {A: {name: a, version: 1}}": "both env and secrets",
		api + "secrets: {A: hunter2}":                            "never the secret itself",
		api + "secrets: {A: {name: a}}":                          "version is missing",
		api + "resources: {cpu: 0}":                              "not a number of CPUs",
		api + "resources: {memory: 512}":                         "not an amount of memory",
		api + "scaling: {min: 3, max: 2}":                        "min is above max",
		api + "service_account: api":                             "not a service account's address",
		api + "health: https://example.com/up":                   "is not a path",
		api + "traffic: {steps: [10]}":                           "Nothing would be checked",
		api + "health: /up\ntraffic: {steps: [50, 10]}":          "rising percentages",
		api + "health: /up\ntraffic: {steps: [0]}":               "from 1 to 100",
	} {
		_, problems := runRead(text, Row{Account: "shop", Region: "europe-west1"})
		if got := problems.Sorted(); len(got) != 1 || !strings.Contains(got.String(), want) || strings.Contains(got.String(), "hunter2") {
			t.Errorf("%s\nwant one problem with %q, got:\n%s", text, want, got)
		}
	}
	if _, problems := runRead(api, Row{Account: "shop"}); !strings.Contains(problems.String(), "has no region") {
		t.Errorf("a row with no region gave:\n%s", problems)
	}
}

func TestCloudRunSpecIsReadByTheProtosTypes(t *testing.T) {
	const text = `service: api
image: r.example.com/api@DIGEST
spec:
  # Either spelling of a field is taken.
  iap_enabled: Yes

  labels: {year: 2027}
  template:
    timeout: 1.5s
    maxInstanceRequestConcurrency: "8"
    containers:
      - env: [{name: ZIP, value: 010}, {name: HOST, value: "${outputs.host}"}]
      - {name: proxy, args: [--port, 80]}
`
	const want = `"spec":[{"path":"labels[year]","value":"2027"},{"path":"template.timeout","value":"1.500s"},` +
		`{"path":"template.containers[].env[ZIP].value","value":"010"},{"path":"template.containers[].env[HOST].value","value":"${outputs.host}"},` +
		`{"path":"template.containers[proxy].args","value":["--port","80"]},{"path":"template.maxInstanceRequestConcurrency","value":8},` +
		`{"path":"iapEnabled","value":true}]}`
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
		units, problems := runRead(saved, Row{Account: "shop", Region: "europe-west1"})
		if len(problems) > 0 || !strings.HasSuffix(string(units[0].Spec), want) {
			t.Errorf("got %s\nwant %s\n%s", units[0].Spec, want, problems)
		}
	}
}

func TestCloudRunSpecIsRefusedAtItsLine(t *testing.T) {
	const api = "service: api\nimage: r.example.com/api@DIGEST\nenv: {A: b}\npublic: true\nscaling: {max: 3}\nspec:\n  description: x\n  "
	container := func(text string) string { return "template: {containers: [" + text + "]}" }
	for text, want := range map[string]string{
		"ingres: INGRESS_TRAFFIC_ALL":                          "Did you mean ingress?",
		"apiVersion:\n    a: b":                                `Service has no field "apiVersion"`,
		"ingress: internal":                                    "INGRESS_TRAFFIC_INTERNAL_ONLY",
		"ingress: INGRESS_TRAFFIC_UNSPECIFIED":                 "ingress cannot be",
		"ingress: ${outputs.ingress}":                          "ingress cannot be",
		"ingress:":                                             "has no value",
		"uri: https://example.com":                             "only reports uri",
		"name: api":                                            "cannot be declared",
		"traffic: [{percent: 100}]":                            "Pinion moves the traffic",
		"template: {revision: api-1}":                          "names each revision",
		"template: {timeout: 5m}":                              "number of seconds",
		"template: {scaling: {cpuUtilization: most}}":          "cannot have this value",
		"template: {maxInstanceRequestConcurrency: 0}":         "from 1 to",
		"template: {sessionAffinity: maybe}":                   "true or false",
		"template: {vpcAccess: {}}":                            "removes nothing",
		"template: {volumes: []}":                              "removes nothing",
		"template: {serviceAccount: api}":                      "not a service account's address",
		"template: {timeout: [1s]}":                            "a single value",
		"template: {vpc_access: {connector: a}, vpcAccess: b}": "two spellings",
		"template: []":                                         "must be a mapping",
		"customAudiences: shop":                                "must be a list",
		"labels: {a: }":                                        "has no value",
		"annotations: {run.googleapis.com/ingress: all}":       "kept for Cloud Run or Pinion",
		"annotations: {pinion/declared: image}":                "kept for Cloud Run or Pinion",
		"invokerIamDisabled: true":                             "here, and as public",
		"template: {scaling: {maxInstanceCount: 3}}":           "here, and as scaling.max",

		container(`{image: "r.example.com/api@DIGEST"}`):                                      "here, and as image",
		container("{env: [{name: A, valueSource: {secretKeyRef: {secret: a, version: 1}}}]}"): "here, and as env.A",
		container("{env: [{name: B, valueSource: {secretKeyRef: {secret: a}}}]}"):             "version is missing",
		container("{env: [{name: B, value: c, valueSource: {}}]}"):                            "cannot be used together with value",
		container("{env: [{name: B, value: c}, {name: B, value: d}]}"):                        "in this list twice",
		container("{env: [{name: B}]}"):                                                       "nothing but its name",
		container("{env: [{value: c}]}"):                                                      "name is missing",
		container("{env: [{name: PORT, value: 80}]}"):                                         "keeps the variable PORT",
		container("{env: [{name: DB_PASSWORD, value: hunter2hunter2}]}"):                      "looks like a password",
		container("{name: proxy, image: docker.io/library/nginx:1}"):                          "Give it by digest",
		container("{args: [a]}, {name: b, ports: [{containerPort: 1}]}"):                      "Only one container takes requests",
		container("app"): "must be a mapping",
	} {
		_, problems := runRead(api+text, Row{Account: "shop", Region: "europe-west1"})
		got := problems.Sorted().String()
		if len(problems.Sorted()) != 1 || !strings.Contains(got, want) || !strings.Contains(got, "target.yaml:8") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\nwant one problem on line 8 with %q, got:\n%s", text, want, got)
		}
	}
}

func TestTooManySettingsOfCloudRunAreRefused(t *testing.T) {
	var many strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&many, "a%d: b, ", i)
	}
	for text, want := range map[string]string{"env: {%s}": "more than 1000 variables", "spec: {labels: {%s}}": "more than 2000 settings"} {
		_, problems := runRead(`{service: api, image: "r.example.com/api@DIGEST", `+fmt.Sprintf(text, &many)+"}", Row{Account: "shop", Region: "europe-west1"})
		if !strings.Contains(problems.String(), want) {
			t.Errorf("%s: got %q", text, problems)
		}
	}
}
