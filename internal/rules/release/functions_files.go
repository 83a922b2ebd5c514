package release

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"pinion/internal/parse/denoscan"
	"pinion/internal/parse/supaconfig"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// functionFiles finds an Edge Function's files in the commit. They are listed in its spec, so a file that begins to
// match a glob or an import changes the Target.
type functionFiles struct{ row Row }

// kind is "" for a path that leads nowhere, and never a link.
func (f functionFiles) kind(name string) tree.Kind {
	r, err := tree.Resolve(f.row.Files, name)
	if f.row.Fail(err); err != nil {
		return ""
	}
	if r.Kind == tree.Executable {
		return tree.File
	}
	return r.Kind
}

// first gives the first of the names that is a file, or "".
func (f functionFiles) first(names ...string) string {
	for _, name := range names {
		if f.kind(name) == tree.File {
			return name
		}
	}
	return ""
}

// need refuses a path that is given and is no file.
func (f functionFiles) need(p supaconfig.Path) string {
	if p.Name != "" && f.first(p.Name) == "" {
		f.row.Refuse(p.At, p.Name+" is not a file of the repository.", "Commit it, or correct the path.")
		return ""
	}
	return p.Name
}

// imports lists the entrypoint and what it leads to. A submodule cannot be looked into, and stands for all its files.
func (f functionFiles) imports(entrypoint, importMap string) []string {
	var opaque []string
	read := func(name string) ([]byte, bool) {
		r, err := tree.Resolve(f.row.Files, name)
		if err == nil && r.Kind == tree.Submodule {
			opaque = append(opaque, r.Path)
		}
		data, err := tree.ReadFile(f.row.Files, name)
		if errors.Is(err, tree.ErrTooLarge) {
			return nil, true // The adapter names the limit.
		}
		f.row.Fail(err)
		return data, err == nil
	}
	aliases, err := denoscan.ReadImportMap(read, importMap)
	if err != nil {
		f.row.Refuse(problem.Place{File: aliases.Files[len(aliases.Files)-1]}, problem.Sentence(err), `Commit the import map as a JSON object such as {"imports": {"name": "./path.ts"}}.`)
	}
	// A folder that the map names is uploaded whole, since a computed import may lead into it.
	targets := slices.DeleteFunc(aliases.Targets(), func(name string) bool { return f.kind(name) == "" })
	found := aliases.Follow(read, append([]string{entrypoint}, targets...)...)
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(found, targets, aliases.Files, opaque))))
}

// literalInGlobs are the signs that Supabase takes as they are.
var literalInGlobs = strings.NewReplacer(`\`, `\\`, `{`, `\{`, `}`, `\}`)

// static lists the files that globs match. Where the CLI warns of a glob without any, this refuses: that is most often a
// build which was never committed.
func (f functionFiles) static(globs []supaconfig.Path) (files []string) {
	for _, glob := range globs {
		before, start := len(files), glob.Name
		if wild := strings.IndexAny(start, "*?["); wild >= 0 {
			start = path.Dir(start[:wild+1])
		}
		pattern := literalInGlobs.Replace(glob.Name)
		f.walk(start, func(name string) {
			if doublestar.MatchUnvalidated(pattern, name) {
				files = append(files, name)
			}
		})
		if len(files) == before {
			f.row.Refuse(glob.At, fmt.Sprintf("static_files has %s, which matches no file of the repository.", glob.Name),
				"Commit the files outside any submodule, or correct the glob. For a folder's files, end it with /**.")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(files)))
}

// walk visits a file, or every file below a folder. Like the CLI, it enters no link to a folder that it meets there.
func (f functionFiles) walk(name string, visit func(file string)) {
	if f.kind(name) == tree.File {
		visit(name)
		return
	}
	entries, err := tree.ReadDir(f.row.Files, name)
	f.row.Fail(err)
	for _, e := range entries {
		if inner := path.Join(name, e.Name); e.Kind != tree.Symlink || f.kind(inner) == tree.File {
			f.walk(inner, visit)
		}
	}
}
