package release

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"pinion/internal/parse/wranglerfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// ModuleSearch finds a Worker's other modules, which are named by their paths below Dir.
type ModuleSearch struct {
	Dir   string       `json:"dir"`
	Rules []ModuleRule `json:"rules"`
}

// ModuleRule gives a media type to the files that match one of its globs.
type ModuleRule struct {
	MediaType string   `json:"media_type"`
	Globs     []string `json:"globs"`
}

// Wrangler's globs know only * and **.
var globLiterals = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// MediaType is that of the first rule that matches, or "" for a file that is no module.
func (s ModuleSearch) MediaType(name string) string {
	for _, rule := range s.Rules {
		if slices.ContainsFunc(rule.Globs, func(glob string) bool { return doublestar.MatchUnvalidated(globLiterals.Replace(glob), name) }) {
			return rule.MediaType
		}
	}
	return ""
}

// WorkerAssets are a Worker's static files, and how they are served.
type WorkerAssets struct {
	Dir    string    `json:"dir"`
	Config APIFields `json:"config"`
}

var (
	ruleMediaTypes = map[string]string{
		"ESModule": "application/javascript+module", "CommonJS": "application/javascript", "CompiledWasm": "application/wasm",
		"Text": "text/plain", "Data": "application/octet-stream",
	}
	defaultModuleRules = []ModuleRule{
		{ruleMediaTypes["Text"], []string{"**/*.txt", "**/*.html", "**/*.sql"}},
		{ruleMediaTypes["Data"], []string{"**/*.bin"}}, {ruleMediaTypes["CompiledWasm"], []string{"**/*.wasm"}},
	}
	// moduleImport may match inside a string or a comment too, for which no_bundle is the remedy.
	moduleImport = regexp.MustCompile(`\b(?:from\s*|import\s*\(?\s*|require\s*\(\s*)["'\x60]([@\w./][^"'\x60\s]*)["'\x60]`)
)

// path reads a path that counts from the file's own folder.
func (r *wranglerReader) path(v *wranglerfile.Value, dir bool) string {
	name := path.Join(path.Dir(r.spec.Config), v.Text())
	resolved, err := tree.Resolve(r.row.Files, name)
	r.row.Fail(err)
	switch {
	case !v.IsText():
	case path.IsAbs(v.Text()) || errors.Is(err, tree.ErrOutside):
		v.Fault(fmt.Sprintf("%s leaves the repository.", v.Text()), "Give a path from this file's folder.")
	case err != nil:
		v.Fault(fmt.Sprintf("%s does not exist.", name), "Commit the build, or correct the path, which is relative to this file's folder.")
	case resolved.Kind != tree.Submodule && dir != (resolved.Kind == tree.Dir):
		v.Fault(fmt.Sprintf("%s is a %s.", name, map[bool]string{true: "file, not a folder", false: "folder, not a file"}[dir]), "Give the path of a "+map[bool]string{true: "folder", false: "file"}[dir]+", relative to this file's folder.")
	default:
		r.reads = append(r.reads, name)
	}
	return name
}

func (r *wranglerReader) code() {
	main, search, unbundled := r.keys["main"], r.keys["find_additional_modules"], r.keys["no_bundle"].Bool()
	if main == nil {
		return
	}
	r.spec.Script = r.path(main, false)
	r.spec.Main = path.Base(r.spec.Script)
	if extension := path.Ext(r.spec.Main); extension != ".js" && extension != ".mjs" {
		main.Fault(fmt.Sprintf("%s is not a built JavaScript module, and Pinion bundles nothing.", r.spec.Script),
			"Build it, as with wrangler deploy --dry-run --outdir dist, commit the result, and point main to that.")
		return
	}
	if !unbundled {
		r.refuseImports(main)
	}
	if search.Bool() || search == nil && unbundled {
		r.spec.Modules = &ModuleSearch{Dir: path.Dir(r.spec.Script), Rules: r.moduleRules()}
		if base := r.keys["base_dir"]; base != nil {
			r.spec.Modules.Dir = r.path(base, true)
		} else {
			r.reads = append(r.reads, r.spec.Modules.Dir)
		}
	}
}

// refuseImports stops a module to which Wrangler's bundler would add others.
func (r *wranglerReader) refuseImports(main *wranglerfile.Value) {
	const remedy = "If it is a finished build, set no_bundle to true, with rules for its other modules. Otherwise build it first."
	source, err := tree.ReadFile(r.row.Files, r.spec.Script)
	if errors.Is(err, tree.ErrTooLarge) {
		main.Fault(fmt.Sprintf("%s is too large to tell whether it needs bundling.", r.spec.Script), remedy)
		return
	}
	r.row.Fail(err)
	for _, found := range moduleImport.FindAllSubmatch(source, -1) {
		if imported := string(found[1]); !strings.HasPrefix(imported, "cloudflare:") {
			main.Fault(fmt.Sprintf("%s imports %s, and Pinion bundles nothing.", r.spec.Script, problem.Clip(imported, 80)), remedy)
			return
		}
	}
}

// moduleRules leaves out each rule that follows one of its type without fallthrough.
func (r *wranglerReader) moduleRules() (rules []ModuleRule) {
	closed := map[string]bool{}
	for _, item := range r.keys["rules"].Items() {
		kind := needed(released(item, "type", "globs", "fallthrough"), "type")
		rule := ModuleRule{ruleMediaTypes[kind.Text()], item.Get("globs").Texts()}
		if kind != nil && rule.MediaType == "" {
			kind.Fault(fmt.Sprintf("Pinion does not release modules of the type %q.", kind.Text()), "Use ESModule, CommonJS, CompiledWasm, Text or Data.")
		}
		if !closed[rule.MediaType] {
			rules, closed[rule.MediaType] = append(rules, rule), !item.Get("fallthrough").Bool()
		}
	}
	for _, rule := range defaultModuleRules {
		if !closed[rule.MediaType] {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (r *wranglerReader) assets() {
	v, config := r.keys["assets"], []string{"html_handling", "not_found_handling", "base_path", "run_worker_first"}
	if v == nil || needed(released(v, append(config, "directory", "binding")...), "directory") == nil {
		return
	}
	r.spec.Assets = &WorkerAssets{Dir: r.path(v.Get("directory"), true), Config: givenFields(v, config...)}
	oneOf(v.Get("html_handling"), "auto-trailing-slash", "force-trailing-slash", "drop-trailing-slash", "none")
	oneOf(v.Get("not_found_handling"), "single-page-application", "404-page", "none")
	r.bind(v.Get("binding"), Binding{Type: AssetsBinding})
}
