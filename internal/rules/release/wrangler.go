package release

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pinion/internal/parse/wranglerfile"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// Wrangler is the part of a Worker that only Wrangler's file can declare. What is nil is not declared.
type Wrangler struct {
	// Config is the file's path.
	Config string `json:"config,omitempty"`
	// Modules are those beside the entry module, which is the Worker's Script.
	Modules *ModuleSearch `json:"modules,omitempty"`
	Assets  *WorkerAssets `json:"assets,omitempty"`
	// Bindings are all but the plain-text vars and the secrets.
	Bindings map[string]Binding `json:"bindings,omitempty"`
	KeepVars bool               `json:"keep_vars,omitempty"`
	// RequiredSecrets must exist, whoever has set them.
	RequiredSecrets []string `json:"required_secrets,omitempty"`
	// MigrationTag is the last Durable Object migration, which must have been applied.
	MigrationTag string `json:"migration_tag,omitempty"`
	// VersionSettings belong to a version, and ScriptSettings to the Worker as a whole.
	VersionSettings APIFields `json:"version_settings,omitempty"`
	ScriptSettings  APIFields `json:"script_settings,omitempty"`
	Crons           []string  `json:"crons,omitzero"`
	Domains         []string  `json:"domains,omitempty"`
	PreviewURLs     *bool     `json:"preview_urls,omitempty"`
}

// APIFields are an object as Cloudflare's API names its fields. A field that is null must be absent there.
type APIFields map[string]json.RawMessage

// The keys that Pinion reads, beside those of bindings.
var (
	wranglerInherited = []string{
		"name", "account_id", "compatibility_date", "compatibility_flags", "main", "no_bundle", "find_additional_modules", "base_dir", "rules",
		"assets", "route", "routes", "workers_dev", "preview_urls", "triggers", "limits", "placement", "cache", "observability", "logpush",
		"migrations", "keep_vars", "env",
	}
	// An environment takes none of these from the top of the file, and no binding.
	wranglerOwn = []string{"vars", "secrets", "tail_consumers", "define"}
	// These change nothing about a deployed Worker whose build is made. Vite writes the last five.
	wranglerIgnored = []string{
		"$schema", "dev", "previews", "send_metrics", "dependencies_instrumentation", "tsconfig", "jsx_factory", "jsx_fragment", "minify", "keep_names",
		"preserve_file_names", "python_modules", "configPath", "userConfigPath", "topLevelName", "definedEnvironments", "targetEnvironment",
	}
	wranglerRemedies = map[string]string{
		"build":                  "Build before you commit, point main to the result, and remove the key.",
		"define":                 "Let your own build replace these names, and remove the key.",
		"alias":                  "Let your own build resolve these names, and remove the key.",
		"site":                   "Use assets in its place.",
		"pages_build_output_dir": "Declare a Pages project under pages.",
	}
)

// wranglerReader reads one environment of one file.
type wranglerReader struct {
	row  Row
	top  *wranglerfile.Value
	keys map[string]*wranglerfile.Value
	spec WorkerSpec
	// reads are the paths that affect the release.
	reads []string
}

func workerFromConfig(item *yamlfile.Node, row Row) (spec WorkerSpec, reads []string) {
	for _, key := range workerKeys {
		if n := item.Get(key); n.Given() {
			n.Fault(fmt.Sprintf("%s cannot be used together with config.", key), "Declare it in Wrangler's file.")
		}
	}
	r := &wranglerReader{row: row, spec: WorkerSpec{Vars: map[string]string{}}}
	// A Worker whose file is unreadable is named by it, so that two of them are not taken for one.
	if r.spec.Name = item.Get("config").Text(); !r.open(item.Get("config"), item.Get("env")) {
		return r.spec, r.reads
	}
	r.identity(item)
	r.compatibility()
	r.code()
	r.bindings()
	r.assets()
	r.routes()
	r.settings()
	if r.keys["main"] == nil && r.keys["assets"] == nil {
		r.top.Fault("The file has neither main nor assets.", "Add main, with the path of the built entry module.")
	}
	return r.spec, r.reads
}

func (r *wranglerReader) open(config, env *yamlfile.Node) bool {
	file := r.row.Path(config, false)
	if file == "" {
		return false
	}
	data, err := tree.ReadFile(r.row.Files, file)
	if tree.Absent(err) || errors.Is(err, tree.ErrTooLarge) {
		config.Fault(fmt.Sprintf("%s cannot be read: %s.", file, err), "Keep a small file in this repository itself.")
		return false
	} else if err != nil {
		r.row.Fail(err)
		return false
	}
	if r.top = wranglerfile.Parse(file, data, r.row.Refuse); r.top == nil {
		return false
	}
	section := r.top
	if env.Given() {
		if section = r.top.Get("env").Get(env.Text()); section == nil {
			remedy := "Remove env."
			if known := r.top.Get("env").Keys(); len(known) > 0 {
				remedy = problem.Choose(env.Text(), known)
			}
			env.Fault(fmt.Sprintf("%s has no environment %q.", file, env.Text()), remedy)
			return false
		}
	}
	r.spec.Config, r.reads, r.keys = file, []string{file}, map[string]*wranglerfile.Value{}
	for _, key := range r.top.Keys() {
		if _, binds := bindingForms[key]; !binds && !slices.Contains(wranglerOwn, key) {
			r.keys[key] = r.top.Get(key)
		}
	}
	for _, key := range section.Keys() {
		r.keys[key] = section.Get(key)
	}
	known := slices.Concat(wranglerInherited, []string{"vars", "secrets", "tail_consumers"}, slices.Sorted(maps.Keys(bindingForms)))
	for _, key := range slices.Sorted(maps.Keys(r.keys)) {
		if !slices.Contains(wranglerIgnored, key) && key != "legacy_env" {
			refuseUnreleased(key, r.keys[key], known)
		}
	}
	if legacy := r.keys["legacy_env"]; legacy != nil && !legacy.Bool() {
		legacy.Fault("Pinion does not release service environments.", "Remove legacy_env, so that each environment is a Worker of its own.")
	}
	if r.spec.Name = r.keys["name"].Text(); env.Given() && section.Get("name") == nil && r.spec.Name != "" {
		r.spec.Name += "-" + env.Text()
	}
	return true
}

// refuseUnreleased lets an empty value pass, since generated files have one for every key.
func refuseUnreleased(key string, v *wranglerfile.Value, known []string) {
	if slices.Contains(known, key) || v.Empty() {
		return
	}
	remedy := cmp.Or(wranglerRemedies[key], "Remove it from the file, or deploy this Worker with Wrangler.")
	if meant, near := problem.NearMiss(key, known); near {
		remedy = fmt.Sprintf("Did you mean %s?", meant)
	}
	v.Fault(fmt.Sprintf("Pinion does not release the key %q.", problem.Clip(key, 80)), remedy)
}

// released refuses an object's keys but the known ones.
func released(v *wranglerfile.Value, known ...string) *wranglerfile.Value {
	for _, key := range v.Keys() {
		refuseUnreleased(key, v.Get(key), known)
	}
	return v
}

// needed is the value of a key that an object must have.
func needed(v *wranglerfile.Value, key string) *wranglerfile.Value {
	if v.Get(key).Empty() {
		v.Fault(fmt.Sprintf("The key %s is missing or empty.", key), "Add it. Pinion creates no resource, and guesses no value.")
	}
	return v.Get(key)
}

func (r *wranglerReader) identity(item *yamlfile.Node) {
	switch {
	case item.Get("name").Given():
		r.spec.Name = workerName(item)
	case !workerNameForm.MatchString(r.spec.Name):
		cmp.Or(r.keys["name"], r.top).Fault(fmt.Sprintf("%q cannot be the Worker's name.", r.spec.Name), "Give it a name. "+workerNameRule)
	}
	id := r.keys["account_id"]
	if item.Get("account").Given() || id.Empty() {
		r.spec.Account = workerAccount(item, r.row)
	} else {
		r.spec.Account = id.Text()
	}
	if !id.Empty() && (id.Text() != r.spec.Account || !workerAccountForm.MatchString(id.Text())) {
		id.Fault("account_id is not an ID, or differs from the Worker's account.", "Give the ID of the Cloudflare account in one place.")
	}
}

func (r *wranglerReader) compatibility() {
	date := r.keys["compatibility_date"]
	r.spec.CompatibilityDate, r.spec.CompatibilityFlags = date.Text(), r.keys["compatibility_flags"].Texts()
	if _, err := time.Parse(time.DateOnly, r.spec.CompatibilityDate); err != nil {
		cmp.Or(date, r.top).Fault("compatibility_date is missing, or is not a date.", `Write it as in "2026-01-01".`)
	}
}
