package scaffold

import (
	"slices"
	"strings"

	"pinion/internal/rules/problem"
)

// discover drafts a Target for each environment that a root's files show, pairing them by name.
func (a *adoption) discover(r *root) (drafts []*draft) {
	backends, vars := a.choices(r, a.isBackendFile), a.choices(r, a.isVarFile)
	if len(r.missing(r.scan.Backend.Settings)) == 0 && r.commitsKey() {
		backends = slices.DeleteFunc(backends, func(c choice) bool { return !c.owned && !c.addressed })
	}
	w := a.workspacesOf(r)
	vars = a.withoutStrangers(r, a.joinLayers(vars, backends, w), backends, w)
	names := environmentsOf(backends, vars, w.names)
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		d := &draft{root: r, environment: name, keys: keys{Root: r.dir}}
		for _, c := range filesOf(backends, name, names) {
			a.useBackendFile(d, c.path)
			d.noteGuess(c, len(r.scan.Backend.Settings) > 0 && len(r.missing(r.scan.Backend.Settings)) == 0)
		}
		own := filesOf(vars, name, names)
		for _, c := range own {
			a.useVarFile(d, c.path)
			d.noteGuess(c, true)
		}
		if others := environmentsOf(nil, vars, nil); len(others) > 0 && !slices.ContainsFunc(own, func(c choice) bool { return c.environment != "" }) {
			d.note(guessedFiles, "no var file is named for %s, only for %s", name, problem.Some(others, 5))
		}
		a.shareBackendValues(d)
		drafts = append(drafts, d)
	}
	a.assignWorkspaces(drafts, w)
	// A var file that no workspace or backend file is named for may be a spare one.
	if d := drafts[0]; len(drafts) == 1 && !pairs(vars, backends, w) {
		for _, file := range a.overrides(d) {
			d.note(guessedFiles, "%s overrides values that the engine loads by itself", file)
		}
	}
	return drafts
}

// noteGuess doubts a file that lies outside the root and does not name it, unless the root cannot do without one.
func (d *draft) noteGuess(c choice, optional bool) {
	if optional && !c.owned && !c.addressed {
		d.note(guessedFiles, "%s is outside the root", c.path)
	}
}

// joinLayers shares var files that set different variables, and that nothing else names: they are parts of one whole.
func (a *adoption) joinLayers(vars, backends []choice, w workspaces) []choice {
	named := slices.DeleteFunc(slices.Clone(vars), func(c choice) bool { return c.environment == "" })
	var paths []string
	for _, c := range named {
		paths = append(paths, c.path)
	}
	if len(environmentsOf(nil, named, nil)) < 2 || w.sign != "" || pairs(named, backends, w) || a.overlap(paths) ||
		slices.ContainsFunc(named, func(c choice) bool { return slices.Contains(usualEnvironments, words(c.environment)[0]) }) {
		return vars
	}
	for i := range vars {
		vars[i].environment = ""
	}
	return vars
}

var usualEnvironments = strings.Fields("dev development test qa uat stage staging stg preprod prod production prd live sandbox")

// pairs reports whether a backend file or a workspace has the name of one of the var files.
func pairs(vars, backends []choice, w workspaces) bool {
	others := environmentsOf(backends, nil, w.names)
	return slices.ContainsFunc(vars, func(c choice) bool { return indexOfName(others, c.environment) >= 0 })
}

// withoutStrangers drops the var files of other environments from a root that has one state, where its folder says
// which environment it is, or where its own files make those outside it needless.
func (a *adoption) withoutStrangers(r *root, vars, backends []choice, w workspaces) []choice {
	if w.sign != "" || len(environmentsOf(backends, nil, nil)) > 0 {
		return vars
	}
	folders := strings.Split(r.dir, "/")
	isOwn := func(c choice) bool { return c.environment != "" && indexOfName(folders, c.environment) >= 0 }
	if slices.ContainsFunc(vars, isOwn) {
		return slices.DeleteFunc(vars, func(c choice) bool { return c.environment != "" && !isOwn(c) })
	}
	if slices.ContainsFunc(vars, func(c choice) bool { return c.owned && c.environment != "" }) {
		return slices.DeleteFunc(vars, func(c choice) bool { return c.environment != "" && !c.owned })
	}
	return vars
}

// environmentsOf lists each name once. A name that a longer one extends, as prod-eu does prod, is only a part of that.
func environmentsOf(backends, vars []choice, workspaces []string) (names []string) {
	add := func(name string) {
		if name != "" && indexOfName(names, name) < 0 {
			names = append(names, name)
		}
	}
	for _, name := range workspaces {
		add(name)
	}
	for _, c := range backends {
		add(c.environment)
	}
	located := slices.Clone(names)
	for _, c := range vars {
		if !slices.ContainsFunc(located, func(name string) bool { return extends(name, c.environment) }) {
			add(c.environment)
		}
	}
	slices.Sort(names)
	return names
}

func indexOfName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return sameName(other, name) })
}

// extends reports whether name has all the words of part.
func extends(name, part string) bool {
	whole := words(name)
	return !slices.ContainsFunc(words(part), func(w string) bool { return !slices.Contains(whole, w) })
}

// filesOf picks an environment's files, in rising precedence: those for all, those for a part of its name that is no
// environment itself, and its own.
func filesOf(choices []choice, name string, names []string) []choice {
	picked := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool {
		return !sameName(c.environment, name) && (!extends(name, c.environment) || indexOfName(names, c.environment) >= 0)
	})
	slices.SortStableFunc(picked, func(a, b choice) int { return len(words(a.environment)) - len(words(b.environment)) })
	return picked
}

func (a *adoption) useBackendFile(d *draft, name string) {
	if a.isIgnored(name) {
		d.note(unknownState, "Git ignores %s, so runs will not have it", name)
	} else if !slices.ContainsFunc(d.BackendConfig, func(b backendConfig) bool { return b.file == name }) {
		d.BackendConfig = append(d.BackendConfig, backendConfig{file: name})
	}
}
