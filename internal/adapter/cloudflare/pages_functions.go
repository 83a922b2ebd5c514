package cloudflare

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strings"

	"pinion/internal/rules/problem"
)

// pagesBundleSize is the most that the API takes as _worker.bundle.
const pagesBundleSize = 25 * mebibyte

// pagesModuleTypes are the files of a _worker.js folder that Wrangler uploads.
var pagesModuleTypes = map[string]string{
	".js": "application/javascript+module", ".mjs": "application/javascript+module", ".wasm": "application/wasm",
	".txt": "text/plain", ".html": "text/plain", ".sql": "text/plain", ".bin": "application/octet-stream",
}

// pagesImport takes one import from the start of a module. Further down, only a parser could tell one from a string.
var pagesImport = regexp.MustCompile(`\A(?:\s|//.*\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/)*import\s*(?:[\w$*{},\s]+from\s*)?["']([^"'\n]+)["'];?`)

func (p *pages) buildRemedy() string {
	dir := problem.ShellWord(cmp.Or(p.spec.Dir, "BUILD"))
	return fmt.Sprintf("Build the Functions into the site, as with `wrangler pages functions build --outdir %s/_worker.js --output-routes-path %[1]s/_routes.json`. "+
		"For a site that is to have none, declare functions: false.", dir)
}

// functionsIn gives the parts of a deployment that carry the build's Functions, or none if it has none.
func (p *pages) functionsIn(files build) ([]part, error) {
	entry, modules := pagesModules(files)
	switch {
	case len(modules) == 0 && p.spec.Functions != nil && *p.spec.Functions:
		return nil, p.refusal("The site is declared with functions: true, and its build has no _worker.js.").then(p.buildRemedy())
	case len(modules) == 0:
		return nil, nil
	case p.spec.Static():
		return nil, p.refusal("The site is declared with functions: false, and its build has _worker.js.").then("Remove one of the two.")
	}
	bundle, err := p.bundle(entry, modules)
	if err != nil || len(files[pagesRoutesName]) == 0 {
		return []part{bundle}, err
	}
	routes, err := p.routes(files[pagesRoutesName])
	return []part{bundle, routes}, err
}

// pagesModules gives the files of _worker.js by their names as modules. As for Wrangler, an empty file is none.
func pagesModules(files build) (entry string, modules build) {
	if data := files[pagesWorkerName]; len(data) > 0 {
		return pagesWorkerName, build{pagesWorkerName: data}
	}
	modules = build{}
	for name, data := range files {
		if inside, ok := strings.CutPrefix(name, pagesWorkerName+"/"); ok {
			modules[inside] = data
		}
	}
	return "index.js", modules
}

// bundle names no binding or setting, so that the deployment gets the project's.
func (p *pages) bundle(entry string, modules build) (part, error) {
	maps.DeleteFunc(modules, func(name string, _ []byte) bool { return pagesModuleTypes[path.Ext(name)] == "" })
	if err := p.checkEntry(entry, modules); err != nil {
		return part{}, err
	}
	parts := []part{{name: "metadata", data: jsonPayload(map[string]string{"main_module": entry}).data}}
	for _, name := range modules.names() {
		parts = append(parts, part{name, pagesModuleTypes[path.Ext(name)], modules[name]})
	}
	data := formPayload(parts).data
	if len(data) > pagesBundleSize {
		return part{}, p.refusal("_worker.js is larger than Cloudflare's limit of %d MiB.", pagesBundleSize/mebibyte).then("Make it smaller.")
	}
	return part{"_worker.bundle", "application/octet-stream", data}, nil
}

func (p *pages) checkEntry(entry string, modules build) error {
	name := entry
	if entry != pagesWorkerName {
		name = path.Join(pagesWorkerName, entry)
	}
	source, err := p.text(name, modules[entry])
	switch {
	case err != nil:
		return err
	case len(source) == 0:
		return p.refusal("The folder _worker.js has no index.js.").then("Give its entry module that name.")
	case bytes.HasPrefix(source, []byte("---")):
		return p.refusal("%s is an upload form, as Wrangler writes with --outfile, and not a module.", name).then(p.buildRemedy())
	}
	for found := pagesImport.FindSubmatch(source); found != nil; found = pagesImport.FindSubmatch(source) {
		imported := string(found[1])
		if _, ok := modules[path.Clean(imported)]; !ok && strings.HasPrefix(imported, ".") {
			return p.refusal("%s imports %s, which is not one of its modules, and Pinion bundles nothing.", name, imported).
				then("Bundle it first, as `wrangler pages functions build --build-output-directory DIR --outdir OUT` does, and put OUT in its place.")
		}
		source = source[len(found[0]):]
	}
	return nil
}

// refuseLoss stops a build with no Functions from replacing a deployment that has some: they cannot be read back, and
// may be all that keeps visitors out.
func (p *pages) refuseLoss(found project) error {
	// The project's own answer may be about another deployment, so it cannot outweigh the tag.
	uses := found.Functions && found.Live.tag() != p.content.tag
	if found.Live.Functions != nil {
		uses = *found.Live.Functions
	}
	if !uses || found.Live.ID == "" || p.content.functions || p.spec.Static() {
		return nil
	}
	return p.refusal("The live deployment %.8s has Functions and the build has no _worker.js, so a release would remove them.", found.Live.ID).then(p.buildRemedy())
}
