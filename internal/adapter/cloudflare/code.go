package cloudflare

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"pinion/internal/rules/release"
	"pinion/internal/rules/tree"
)

// These are the limits of Cloudflare's paid plan. The service itself enforces the free plan's.
const (
	maxCompressed = 10 * mebibyte
	maxVarSize    = 5 << 10
	maxVars       = 128
)

var workerLimits = limits{files: 20_000, fileSize: 64 * mebibyte, totalSize: 64 * mebibyte}

var moduleTypes = map[string]string{
	".js": "application/javascript+module", ".mjs": "application/javascript+module", ".cjs": "application/javascript",
	".wasm": "application/wasm", ".map": "application/source-map",
	".txt": "text/plain", ".html": "text/plain", ".sql": "text/plain",
}

// code is a Worker's modules and its own assets, known to be within the limits. It may lack either.
type code struct {
	modules build
	// types has the media type of each module.
	types     map[string]string
	assets    *static
	main, tag string
}

func (w *worker) load(ctx context.Context) (err error) {
	if w.code != nil {
		return nil
	}
	if len(w.spec.Vars)+len(w.spec.Secrets) > maxVars {
		return fmt.Errorf("it has more than Cloudflare's limit of %d vars and secrets: combine some of them", maxVars)
	}
	for _, name := range slices.Sorted(maps.Keys(w.spec.Vars)) {
		if len(w.spec.Vars[name]) > maxVarSize {
			return fmt.Errorf("the var %s is larger than Cloudflare's limit of %d KiB: move it into the build", name, maxVarSize>>10)
		}
	}
	c := &code{}
	if w.spec.Config == "" || w.spec.Script != "" {
		if c, err = w.loadModules(ctx); err != nil {
			return err
		}
	}
	// Beside the modules, the tag covers whatever else no reply of Cloudflare's shows.
	unseen := c.main
	if w.spec.Modules != nil {
		unseen += string(rawJSON(c.types))
	}
	if w.spec.Assets != nil {
		if c.assets, err = w.loadStatic(*w.spec.Assets); err != nil {
			return err
		}
		unseen += c.assets.files.tag(string(rawJSON(c.assets.config)))
	}
	c.tag = c.modules.tag(unseen)
	if w.secrets, err = w.readSecrets(ctx); err == nil {
		w.code = c
	}
	return err
}

func (w *worker) loadModules(ctx context.Context) (*code, error) {
	modules, err := w.source(ctx)
	if err != nil {
		return nil, err
	}
	c := &code{modules: modules, types: map[string]string{}, main: cmp.Or(w.spec.Main, loneScript)}
	if _, ok := modules[c.main]; !ok {
		return nil, fmt.Errorf("the build has no %s: set main to the path of its entry module", c.main)
	}
	var compressed bytes.Buffer
	z := gzip.NewWriter(&compressed)
	for _, name := range modules.names() {
		if c.types[name] = cmp.Or(moduleTypes[path.Ext(name)], "application/octet-stream"); w.spec.Modules != nil && name != c.main {
			c.types[name] = w.spec.Modules.MediaType(name)
		}
		if path.Ext(name) != ".map" {
			_, _ = z.Write(modules[name])
		}
	}
	if _ = z.Close(); compressed.Len() > maxCompressed {
		return nil, fmt.Errorf("the build is larger than Cloudflare's limit of %d MiB after compression: make it smaller", maxCompressed/mebibyte)
	}
	return c, nil
}

// configuredModules gathers what Wrangler uploads when it does not bundle.
func (w *worker) configuredModules(ctx context.Context) (build, error) {
	entry, err := w.gather(ctx, w.spec.Build, workerLimits)
	if err != nil {
		return nil, err
	}
	g := gatherer{build: build{w.spec.Main: entry[loneScript]}, most: workerLimits}
	if search := w.spec.Modules; search != nil {
		g.skip = func(name string) bool {
			file := path.Join(search.Dir, name)
			cached := tree.Within(path.Join(path.Dir(w.spec.Config), ".wrangler"), file)
			return cached || file == w.spec.Script || file == w.spec.Config || search.MediaType(name) == ""
		}
		err = g.fromCommit(w.site.Files, search.Dir)
	}
	return g.build, err
}

// form is the body of an upload. It sends the assets first, if they are the Worker's own.
func (w *worker) form(ctx context.Context, plan versionPlan) (payload, error) {
	metadata := release.APIFields{"annotations": rawJSON(annotations{Tag: plan.label.String(), Message: w.origin()})}
	if w.code.main != "" {
		metadata["main_module"] = rawJSON(w.code.main)
	}
	all := maps.Clone(plan.kept)
	maps.Copy(all, plan.declared)
	var bindings []release.APIFields
	for _, key := range all.keys() {
		s, value := all[key], withoutNulls(all[key].value)
		_, kept := plan.kept[key]
		switch {
		case key.bound:
			bindings = append(bindings, w.uploadedBinding(key.name, s, kept))
		case key == assetsKey && kept:
			metadata["keep_assets"] = rawJSON(true)
		case key == assetsKey:
			token, err := w.uploadStatic(ctx, w.code.assets.files)
			if err != nil {
				return payload{}, err
			}
			metadata["assets"] = rawJSON(map[string]json.RawMessage{"jwt": rawJSON(token), "config": rawJSON(w.code.assets.config)})
		case key != migrationKey && !blankJSON(value):
			metadata[key.name] = value
		}
	}
	if len(bindings) > 0 {
		metadata["bindings"] = rawJSON(bindings)
	}
	parts := []part{{name: "metadata", data: rawJSON(metadata)}}
	for _, name := range w.code.modules.names() {
		parts = append(parts, part{name, w.code.types[name], w.code.modules[name]})
	}
	return formPayload(parts), nil
}

func (w *worker) uploadedBinding(name string, s setting, kept bool) release.APIFields {
	fields := fieldsOf(withoutNulls(s.value))
	switch {
	case s.secret() && kept:
		fields = release.APIFields{"type": rawJSON("inherit")}
	case s.secret():
		fields["text"] = rawJSON(w.secrets.values[name])
	}
	fields["name"] = rawJSON(name)
	return fields
}

func (w *worker) origin() string { return fmt.Sprintf("%s at %.12s", w.site.ID, w.site.Revision) }
