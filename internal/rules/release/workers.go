package release

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"time"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/target"
)

// WorkerSpec is one Cloudflare Worker.
type WorkerSpec struct {
	Name    string `json:"name"`
	Account string `json:"account"`
	Build
	// Main is the entry module of a folder or an archive.
	Main               string            `json:"main,omitempty"`
	CompatibilityDate  string            `json:"compatibility_date"`
	CompatibilityFlags []string          `json:"compatibility_flags,omitempty"`
	Vars               map[string]string `json:"vars,omitempty"`
	// Routes are all of the Worker's routes. Nil leaves them to others, and so differs from empty.
	Routes []string `json:"routes"`
	Health string   `json:"health,omitempty"`
	// Secrets are references, and never values.
	Secrets map[string]target.Credential `json:"secrets,omitempty"`
	// WorkersDev is nil where it is left to the default.
	WorkersDev *bool `json:"workers_dev,omitempty"`
	Wrangler
}

var (
	workerNameForm    = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}$`)
	workerAccountForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	workerVarForm     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	workerRouteForm   = regexp.MustCompile(`^(https?://)?(\*\.?)?[a-z0-9-]+(\.[a-z0-9-]+)+(/[^*?#\s]*\*?)?$`)
)

// Either config or these keys say what a Worker is.
var workerKeys = []string{"script", "dir", "url", "sha256", "main", "compatibility_date", "compatibility_flags", "routes", "workers_dev"}

func readWorkers(n *yamlfile.Node, row Row) []Unit {
	var units []Unit
	for _, item := range n.OneOrMany() {
		item.Only(append([]string{"name", "account", "config", "env", "vars", "secrets", "health"}, workerKeys...)...)
		if !item.Is(yamlfile.Map) {
			continue
		}
		read := workerFromKeys
		if item.Get("config").Given() {
			read = workerFromConfig
		}
		spec, reads := read(item, row)
		for name, text := range workerVars(item.Get("vars")) {
			if spec.Vars[name] = text; spec.Bindings[name].Type == JSONVar {
				delete(spec.Bindings, name)
			} else if spec.Bindings[name].Type != "" {
				item.Get("vars").Get(name).Fault(fmt.Sprintf("%s names a binding too.", name), "Give each a name of its own.")
			}
		}
		spec.Secrets, spec.Health = workerSecrets(item.Get("secrets"), spec, row), buildAddress(item.Get("health"))
		if spec.Config != "" && spec.Script == "" && len(spec.Vars)+len(spec.Secrets)+len(spec.Bindings) > 0 {
			names := slices.Concat(slices.Sorted(maps.Keys(spec.Vars)), slices.Sorted(maps.Keys(spec.Secrets)), slices.Sorted(maps.Keys(spec.Bindings)))
			item.Get("config").Fault(fmt.Sprintf("This Worker has no code that could use %s.", names[0]), "Add main, or remove its vars, secrets and bindings.")
		}
		units = append(units, Unit{Kind: Workers, Name: spec.Name, Object: workerObject(spec.Account, spec.Name), Spec: encode(spec), Reads: reads})
	}
	return units
}

func workerFromKeys(item *yamlfile.Node, row Row) (spec WorkerSpec, reads []string) {
	spec = WorkerSpec{
		Name: workerName(item), Account: workerAccount(item, row), Build: readBuild(item, row, "script", "dir", "url"),
		CompatibilityDate: workerDate(item.Need("compatibility_date", "2026-01-01")),
		Vars:              map[string]string{}, Routes: workerRoutes(item.Get("routes")),
	}
	spec.Main = workerMain(item.Get("main"), spec.Build)
	for _, flag := range item.Get("compatibility_flags").OneOrMany() {
		spec.CompatibilityFlags = append(spec.CompatibilityFlags, flag.Text())
	}
	if dev := item.Get("workers_dev"); dev.Given() {
		spec.WorkersDev = new(dev.Bool(false))
	}
	if env := item.Get("env"); env.Given() {
		env.Fault("env names a section of Wrangler's file, and there is no config.", "Add config, or put variables under vars.")
	}
	return spec, spec.reads()
}

func workerSecrets(n *yamlfile.Node, spec WorkerSpec, row Row) map[string]target.Credential {
	secrets := map[string]target.Credential{}
	for _, f := range n.Fields() {
		_, isVar := spec.Vars[f.Key]
		credential := row.Credential(f.Value)
		switch {
		case !workerVarForm.MatchString(f.Key):
			f.Value.Fault(fmt.Sprintf("%q cannot name a secret.", f.Key), "Use letters, digits and _, with no digit first.")
		case isVar || spec.Bindings[f.Key].Type != "":
			f.Value.Fault(fmt.Sprintf("%s names a var or a binding too.", f.Key), "Give each a name of its own.")
		case credential.Read != nil && credential.Read.Minted, credential.Write != nil && credential.Write.Minted:
			f.Value.Fault(fmt.Sprintf("%s would be issued by Vault for one attempt, and the Worker would go on using it after that.", f.Key),
				"Store a lasting secret in Vault, and write a reference such as app#password.")
		case !f.Value.Given() || f.Value.Is(yamlfile.Map) && !f.Value.Get("read").Given() && !f.Value.Get("write").Given():
			f.Value.Fault(fmt.Sprintf("%s names no secret.", f.Key), "Write a reference such as app#password.")
		}
		secrets[f.Key] = credential
	}
	return secrets
}

func workerObject(account, name string) string {
	return fmt.Sprintf("Worker %s in Cloudflare account %s", name, account)
}

const workerNameRule = "Use at most 63 lower-case letters, digits, _ and -, with no - first."

func workerName(n *yamlfile.Node) string {
	return named(n.Need("name", "edge"), workerNameForm, workerNameRule)
}

func workerAccount(n *yamlfile.Node, row Row) string {
	if account := n.Get("account"); account.Given() {
		return named(account, workerAccountForm, "Give the ID of the Cloudflare account.")
	}
	if row.Account == "" {
		n.Fault("Neither this service nor its Target has an account.", "Add account, with the ID of the Cloudflare account.")
	}
	return row.Account
}

func workerDate(n *yamlfile.Node) string {
	if _, err := time.Parse(time.DateOnly, n.Text()); err != nil && n.Is(yamlfile.Scalar) {
		n.Fault(fmt.Sprintf("%q is not a date.", n.Text()), "Write it as in 2026-01-01.")
	}
	return n.Text()
}

func workerMain(n *yamlfile.Node, build Build) string {
	switch {
	case !n.Given() && build.Single():
		return ""
	case !n.Given():
		return "index.js"
	case build.Single():
		n.Fault("A single script is its own entry module.", "Remove main, or give a dir or an archive.")
	case !fs.ValidPath(n.Text()):
		n.Fault("This is not a path inside the build.", "Write it as in dist/index.js, with no . or .. in it.")
	}
	return n.Text()
}

func workerVars(n *yamlfile.Node) map[string]string {
	vars := map[string]string{}
	for _, field := range n.Fields() {
		if !workerVarForm.MatchString(field.Key) {
			field.Value.Fault(fmt.Sprintf("%q cannot name a variable.", field.Key), "Use letters, digits and _, with no digit first.")
		}
		vars[field.Key] = field.Value.Text()
	}
	return vars
}

func workerRoutes(n *yamlfile.Node) []string {
	if !n.Given() {
		return nil
	}
	routes := []string{}
	for _, item := range n.OneOrMany() {
		switch pattern := item.Text(); {
		case !workerRouteForm.MatchString(pattern) && !Unfilled(pattern):
			item.Fault(fmt.Sprintf("%q is not a route.", pattern), "Write it as in app.example.com/*, with a * only first or last.")
		case slices.Contains(routes, pattern):
			item.Fault(fmt.Sprintf("The route %s is given twice.", pattern), "Remove one.")
		default:
			routes = append(routes, pattern)
		}
	}
	return routes
}
