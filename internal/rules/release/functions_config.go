package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pinion/internal/parse/supaconfig"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// readConfiguredFunctions reads what `supabase functions deploy` would deploy, or the one function that is named.
func readConfiguredFunctions(item *yamlfile.Node, row Row) []Unit {
	for _, key := range functionFolderKeys {
		if n := item.Get(key); n.Given() {
			n.Fault(fmt.Sprintf("%s cannot be used together with config.", key), "Describe the function in config.toml, or leave out config and give name and dir.")
		}
	}
	at, project, files := item.Get("config"), readFunctionProject(item, row), functionFiles{row}
	file := row.Path(at, false)
	if file == "" {
		return nil
	}
	if path.Ext(file) != ".toml" {
		at.Fault(file+" is not a TOML file.", "Name Supabase's config.toml.")
		return nil
	}
	config, ok := files.config(file, project)
	if files.refuse(config.Problems); !ok {
		return nil
	}
	dir := path.Join(path.Dir(file), "functions")
	names := files.functionNames(config, dir)
	if n := item.Get("name"); n.Given() {
		if !slices.Contains(names, n.Text()) {
			n.Fault(fmt.Sprintf("Neither %s nor %s has a function %q.", file, dir, n.Text()), problem.Choose(n.Text(), names))
			return nil
		}
		names = []string{n.Text()}
		files.needEnabled(n.Text(), config.Functions[n.Text()])
	}
	if len(names) == 0 {
		at.Fault(fmt.Sprintf("Neither %s nor %s has a function.", file, dir), "Commit one, or remove this entry.")
	}
	var units []Unit
	for _, name := range names {
		declared := config.Functions[name]
		if declared.Disabled != nil {
			continue
		}
		declared.At = cmp.Or(declared.At, problem.Place{File: path.Join(dir, name, "index.ts")})
		if files.refuse(declared.Problems); !functionName.MatchString(name) {
			row.Refuse(declared.At, fmt.Sprintf("%q cannot name a function.", name), functionNameRule)
			continue
		}
		units = append(units, files.specOf(FunctionSpec{Name: name, Project: project}, declared, dir).unit(file))
	}
	return units
}

// functionNames lists the folders that have an index.ts, and the tables of the configuration.
func (f functionFiles) functionNames(config supaconfig.Config, dir string) []string {
	names := slices.Collect(maps.Keys(config.Functions))
	entries, err := tree.ReadDir(f.row.Files, dir)
	f.row.Fail(err)
	for _, e := range entries {
		if functionName.MatchString(e.Name) && f.first(path.Join(dir, e.Name, "index.ts")) != "" {
			names = append(names, e.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// specOf fills in the CLI's defaults, and finds the files that it would upload.
func (f functionFiles) specOf(spec FunctionSpec, declared supaconfig.Function, dir string) FunctionSpec {
	spec.Entrypoint = f.need(cmp.Or(declared.Entrypoint, supaconfig.Path{Name: path.Join(dir, spec.Name, "index.ts"), At: declared.At}))
	beside := func(name string) string { return path.Join(path.Dir(spec.Entrypoint), name) }
	spec.ImportMap = cmp.Or(f.need(declared.ImportMap), f.first(beside("deno.json"), beside("deno.jsonc"), beside("import_map.json"), path.Join(dir, "import_map.json")))
	spec.Static, spec.VerifyJWT = f.static(declared.StaticFiles), declared.VerifyJWT
	if spec.Entrypoint != "" {
		spec.Shared = f.imports(spec.Entrypoint, spec.ImportMap)
	}
	return spec
}

// configuredAbove gives what the CLI would read for a function in its usual place, and the file that says it.
func (f functionFiles) configuredAbove(spec FunctionSpec) (declared supaconfig.Function, reads []string) {
	file := path.Join(spec.Dir, "../../config.toml")
	if !strings.HasSuffix("/"+path.Dir(spec.Dir), "/supabase/functions") || f.first(file) == "" {
		return declared, nil
	}
	config, _ := f.config(file, spec.Project)
	declared = config.Functions[spec.Name]
	f.refuse(declared.Problems)
	f.needEnabled(spec.Name, declared)
	return declared, []string{file}
}

func (f functionFiles) needEnabled(name string, declared supaconfig.Function) {
	if declared.Disabled != nil {
		f.row.Refuse(*declared.Disabled, fmt.Sprintf("The function %s is not enabled, and a Target names it.", name), "Enable it, or remove it from the Target.")
	}
}

func (f functionFiles) config(file, project string) (_ supaconfig.Config, ok bool) {
	stem := strings.TrimSuffix(file, ".toml")
	if other := f.first(stem+".json", stem+".jsonc"); other != "" {
		f.row.Refuse(problem.Place{File: other}, fmt.Sprintf("Supabase's CLI reads this file in place of %s, and Pinion does not.", file), "Keep only the TOML file.")
	}
	data, err := tree.ReadFile(f.row.Files, file)
	if err != nil {
		if !errors.Is(err, tree.ErrTooLarge) {
			f.row.Fail(err)
		}
		f.row.Refuse(problem.Place{File: file}, "The file cannot be read: "+err.Error()+".", "Commit it as a plain file, outside any submodule.")
		return supaconfig.Config{}, false
	}
	config, problems := supaconfig.Read(file, data, project)
	f.refuse(problems)
	return config, len(problems) == 0
}

func (f functionFiles) refuse(problems problem.List) {
	for _, p := range problems {
		f.row.Refuse(p.Place, p.Cause, p.Remedy)
	}
}
