package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"pinion/internal/parse/runspec"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/target"
)

// CloudRunSpec is one Cloud Run service. A zero or nil field is not declared, and is left as the service has it.
type CloudRunSpec struct {
	Service        string                    `json:"service"`
	Project        string                    `json:"project"`
	Region         string                    `json:"region"`
	Image          string                    `json:"image"`
	Env            map[string]string         `json:"env,omitempty"`
	Secrets        map[string]CloudRunSecret `json:"secrets,omitempty"`
	Resources      CloudRunResources         `json:"resources,omitzero"`
	Scaling        CloudRunScaling           `json:"scaling,omitzero"`
	ServiceAccount string                    `json:"service_account,omitempty"`
	Public         *bool                     `json:"public,omitempty"`
	Health         CloudRunHealth            `json:"health,omitzero"`
	Traffic        CloudRunTraffic           `json:"traffic,omitzero"`
	Spec           []CloudRunSetting         `json:"spec,omitempty"`
}

// CloudRunSetting is one of the settings under spec.
type CloudRunSetting struct {
	Path  runspec.Path    `json:"path"`
	Value json.RawMessage `json:"value"`
}

// CloudRunSecret is a version of a secret in Google's Secret Manager.
type CloudRunSecret struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// CloudRunResources are the limits of one instance.
type CloudRunResources struct {
	CPU    string `json:"cpu,omitempty"`
	Memory string `json:"memory,omitempty"`
}

// CloudRunScaling bounds a revision's instances, and the requests that each takes at once.
type CloudRunScaling struct {
	Min         *int32 `json:"min,omitempty"`
	Max         int32  `json:"max,omitempty"`
	Concurrency int32  `json:"concurrency,omitempty"`
}

// CloudRunHealth is a request that must get a 2xx answer. Without a Path, none is sent.
type CloudRunHealth struct {
	Path     string        `json:"path"`
	Retries  int           `json:"retries"`
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
	// ServiceAccount is whose ID token the request shows, if not that of the credential itself.
	ServiceAccount string `json:"service_account,omitempty"`
}

// CloudRunTraffic is how a new revision takes over. It is zero only if it is not declared.
type CloudRunTraffic struct {
	// Steps are the rising percentages before 100.
	Steps []int32       `json:"steps,omitempty"`
	Pause time.Duration `json:"pause,omitempty"`
}

// Parent is the service's project and region, as Google names them.
func (s CloudRunSpec) Parent() string { return "projects/" + s.Project + "/locations/" + s.Region }

// FullName is the service's name at Google.
func (s CloudRunSpec) FullName() string { return s.Parent() + "/services/" + s.Service }

// The patterns of a project and a region of Google Cloud.
const (
	GoogleProject = `^([a-z0-9.-]+:)?[a-z0-9][a-z0-9-]*$`
	GoogleRegion  = `^[a-z]+(-[a-z]+)+[0-9]+$`
)

var (
	// Cloud Run allows 46 characters for a service's name and a tag together, and Pinion's tag takes 6.
	runService  = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)
	runProject  = regexp.MustCompile(GoogleProject)
	runRegion   = regexp.MustCompile(GoogleRegion)
	runImage    = regexp.MustCompile(`^[a-z0-9][a-z0-9._:-]*(/[a-z0-9][a-z0-9._-]*)+(:\w[\w.-]*)?@sha256:[0-9a-f]{64}$`)
	runVariable = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	runReserved = regexp.MustCompile(`^(PORT|K_SERVICE|K_REVISION|K_CONFIGURATION|X_GOOGLE_.*)$`)
	runSecret   = regexp.MustCompile(`^(projects/[^/\s]+/secrets/)?[\w-]{1,255}$`)
	runVersion  = regexp.MustCompile(`^[\w-]{1,63}$`)
	runCPU      = regexp.MustCompile(`^([1-9][0-9]*m?|0\.[0-9]*[1-9][0-9]*)$`)
	runMemory   = regexp.MustCompile(`^[1-9][0-9]*[MG]i?$`)
	runAccount  = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)
	runPath     = regexp.MustCompile(`^/[^\s#]*$`)
)

func readCloudRun(n *yamlfile.Node, row Row) []Unit {
	var units []Unit
	for _, item := range n.OneOrMany() {
		item.Only("service", "project", "region", "image", "env", "secrets", "resources", "scaling", "service_account",
			"public", "health", "traffic", "spec")
		if !item.Is(yamlfile.Map) {
			continue
		}
		resources := item.Get("resources").Only("cpu", "memory")
		spec := CloudRunSpec{
			Service: named(item.Need("service", "api"), runService,
				"Use at most 40 lower-case letters, digits and -, with a letter first and no - last."),
			Project: runPlace(item, "project", row.Account, runProject, "shop-prod"),
			Region:  runPlace(item, "region", row.Region, runRegion, "europe-west1"),
			Image:   runReadImage(item.Need("image", "europe-docker.pkg.dev/shop/apps/api@sha256:…")),
			Resources: CloudRunResources{
				CPU:    runValue(resources.Get("cpu"), runCPU, "a number of CPUs", "1, 0.5 or 500m"),
				Memory: runValue(resources.Get("memory"), runMemory, "an amount of memory", "512Mi or 2Gi"),
			},
			Scaling: runReadScaling(item.Get("scaling")),
			ServiceAccount: runValue(item.Get("service_account"), runAccount, "a service account's address",
				"api@shop-prod.iam.gserviceaccount.com"),
			Health:  runReadHealth(item.Get("health")),
			Traffic: runReadTraffic(item.Get("traffic")),
		}
		spec.Env, spec.Secrets = runReadVariables(item)
		if public := item.Get("public"); public.Given() {
			spec.Public = new(public.Bool(false))
		}
		spec.Spec = runReadSpec(item.Get("spec"), spec)
		if len(spec.Traffic.Steps) > 0 && !item.Get("health").Given() {
			item.Get("traffic").Fault("Nothing would be checked between these steps.", "Add a check, as in health: /health.")
		}
		units = append(units, Unit{Kind: CloudRun, Name: spec.Service, Object: spec.FullName(), Spec: encode(spec)})
	}
	return units
}

// runPlace reads a part of the service's full name, which no output may decide.
func runPlace(item *yamlfile.Node, key, otherwise string, form *regexp.Regexp, example string) string {
	n := item.Get(key)
	value := cmp.Or(n.Text(), otherwise)
	switch remedy := fmt.Sprintf("Write it out for this service, as in %s: %s.", key, example); {
	case form.MatchString(value), n.Given() && !n.Is(yamlfile.Scalar):
	case value == "":
		item.Fault(fmt.Sprintf("This service has no %s, and its row gives none.", key), remedy)
	default:
		cmp.Or(n, item).Fault(fmt.Sprintf("%q is not a Google Cloud %s.", value, key), remedy)
	}
	return value
}

// runValue reads a value that has the given form, or waits for an output.
func runValue(n *yamlfile.Node, form *regexp.Regexp, what, example string) string {
	text := n.Text()
	if n.Is(yamlfile.Scalar) && !target.Hole.MatchString(text) && !form.MatchString(text) {
		n.Fault(fmt.Sprintf("%q is not %s.", text, what), "Write it as in "+example+".")
	}
	return text
}

// runReadImage lets an output name the repository, but the digest stands in Git.
func runReadImage(n *yamlfile.Node) string {
	image := n.Text()
	switch {
	case !n.Is(yamlfile.Scalar), runImage.MatchString(target.Hole.ReplaceAllString(image, "a/b")):
	case !strings.Contains(image, "@"):
		n.Fault(fmt.Sprintf("The image %q has no digest, and a tag can move to another build.", image),
			"Give it by digest, as in europe-docker.pkg.dev/shop/apps/api@sha256:….")
	default:
		n.Fault(fmt.Sprintf("%q is not an image's address with its digest.", image),
			"Write the registry, the repository, @sha256: and all 64 hex digits, in lower case.")
	}
	return image
}

func runCheckVariable(name string, n *yamlfile.Node) {
	if !runVariable.MatchString(name) {
		n.Fault(fmt.Sprintf("%q cannot be a variable's name.", name), "Use letters, digits and _, with no digit first.")
	} else if runReserved.MatchString(name) {
		n.Fault(fmt.Sprintf("Cloud Run keeps the variable %s for itself.", name), "Remove it, or use another name.")
	}
}

const runMostVariables = 1000

func runReadVariables(item *yamlfile.Node) (map[string]string, map[string]CloudRunSecret) {
	env, secrets := map[string]string{}, map[string]CloudRunSecret{}
	plain, secret := item.Get("env").Fields(), item.Get("secrets").Fields()
	if len(plain)+len(secret) > runMostVariables {
		item.Fault(fmt.Sprintf("This service has more than %d variables, which is Cloud Run's limit.", runMostVariables), "Combine some, or move them into the image.")
		return env, secrets
	}
	for _, f := range slices.Concat(plain, secret) {
		runCheckVariable(f.Key, f.Value)
	}
	for _, f := range plain {
		if env[f.Key] = f.Value.Text(); !f.Value.Given() {
			f.Value.Fault(fmt.Sprintf("The variable %s has no value.", f.Key), `Give it one, or write "" for an empty one.`)
		}
	}
	for _, f := range secret {
		if _, twice := env[f.Key]; twice {
			f.Value.Fault(fmt.Sprintf("The variable %s is under both env and secrets.", f.Key), "Keep one of the two.")
		}
		if !f.Value.Is(yamlfile.Map) {
			f.Value.Withhold(fmt.Sprintf("%s must name a secret in Secret Manager.", f.Key),
				"Write it as {name: db-password, version: 3}, never the secret itself.")
			continue
		}
		f.Value.Only("name", "version")
		secrets[f.Key] = CloudRunSecret{
			Name:    runValue(f.Value.Need("name", "db-password"), runSecret, "a secret's name", "db-password or projects/123/secrets/db-password"),
			Version: runValue(f.Value.Need("version", "3"), runVersion, "a secret's version", "3 or latest"),
		}
	}
	return env, secrets
}

func runReadScaling(n *yamlfile.Node) CloudRunScaling {
	const mostInstances, mostRequests = 10000, 1000
	n.Only("min", "max", "concurrency")
	scaling := CloudRunScaling{
		Max:         int32(n.Get("max").Int(1, mostInstances, 0)),
		Concurrency: int32(n.Get("concurrency").Int(1, mostRequests, 0)),
	}
	if least := n.Get("min"); least.Given() {
		scaling.Min = new(int32(least.Int(0, mostInstances, 0)))
		if scaling.Max > 0 && *scaling.Min > scaling.Max {
			least.Fault("min is above max.", "Lower min, or raise max.")
		}
	}
	return scaling
}

// runReadHealth takes a path alone, or a mapping. The defaults leave room for a cold start.
func runReadHealth(n *yamlfile.Node) CloudRunHealth {
	if !n.Given() {
		return CloudRunHealth{}
	}
	path, tuning := n, (*yamlfile.Node)(nil)
	if n.Is(yamlfile.Map) {
		path, tuning = n.Need("path", "/health"), n.Only("path", "retries", "interval", "timeout", "service_account")
	}
	return CloudRunHealth{
		Path:     runValue(path, runPath, "a path", "/health"),
		Retries:  tuning.Get("retries").Int(0, 100, 4),
		Interval: tuning.Get("interval").Duration(10*time.Minute, 2*time.Second),
		Timeout:  tuning.Get("timeout").Duration(10*time.Minute, 30*time.Second),
		ServiceAccount: runValue(tuning.Get("service_account"), runAccount, "a service account's address",
			"deployer@shop-prod.iam.gserviceaccount.com"),
	}
}

func runReadTraffic(n *yamlfile.Node) CloudRunTraffic {
	if !n.Only("steps", "pause").Is(yamlfile.Map) {
		return CloudRunTraffic{}
	}
	traffic := CloudRunTraffic{Pause: n.Get("pause").Duration(10*time.Minute, 30*time.Second)}
	last := 0
	for _, step := range n.Need("steps", "[10, 50]").OneOrMany() {
		percent := step.Int(1, 100, 0)
		if percent != 0 && percent <= last {
			step.Fault("This step is not above the one before it.", "List rising percentages, as in [10, 50].")
		}
		if last = percent; percent < 100 {
			traffic.Steps = append(traffic.Steps, int32(percent))
		}
	}
	return traffic
}
