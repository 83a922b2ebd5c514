package scaffold

import (
	"cmp"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"pinion/internal/parse/rootscan"
	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// atlantis is a repository's atlantis.yaml. With any problem, what its roots need is not known.
type atlantis struct {
	file        string
	projects    []*project
	ignorePaths []string
	problems    problem.List
}

// project is one root in one workspace.
type project struct {
	at                 problem.Place
	name, dir          string
	workspace          target.Workspace
	engine             target.Engine
	version            string
	branch             *regexp.Regexp
	manual             bool
	group              int
	whenModified       []string
	dependsOn, demands []string
	// workflow is nil if the project names none, or one that only the server knows.
	workflow     *workflow
	workflowName string
}

var (
	atlantisKeys = strings.Fields(`version projects workflows policies autodiscover automerge parallel_apply parallel_plan
		delete_source_branch_on_merge emoji_reaction allowed_regexp_prefixes abort_on_execution_order_fail repo_locks silence_pr_comments`)
	projectKeys = strings.Fields(`name branch dir workspace workflow terraform_distribution terraform_version autoplan
		plan_requirements apply_requirements import_requirements depends_on delete_source_branch_on_merge repo_locking repo_locks
		execution_order_group policy_check custom_policy_check silence_pr_comments`)
)

func (s *survey) readAtlantis() (a atlantis) {
	if a.file = firstOf(s.tree, "atlantis.yaml", "atlantis.yml"); a.file == "" {
		return a
	}
	source, err := tree.ReadFile(s.tree, a.file)
	if err != nil {
		a.problems.Add(problem.Place{File: a.file}, problem.Sentence(err), "Commit it as an ordinary file.")
		return a
	}
	problems := new(problem.List)
	doc := yamlfile.Parse(a.file, source, problems)
	// Other keys at the top hold anchors.
	for _, f := range doc.Fields() {
		if _, near := problem.NearMiss(f.Key, atlantisKeys); near && !slices.Contains(atlantisKeys, f.Key) && !strings.HasPrefix(f.Key, ".") && !strings.HasPrefix(f.Key, "_") {
			problems.Add(f.At, "Atlantis has no key "+f.Key+".", problem.Choose(f.Key, atlantisKeys))
		}
	}
	a.ignorePaths = texts(doc.Get("autodiscover").Get("ignore_paths"))
	for _, n := range doc.Get("projects").Items() {
		p := readProject(n.Only(projectKeys...), doc.Get("workflows"))
		if !strings.ContainsAny(p.dir, "*?[") {
			a.projects = append(a.projects, &p)
			continue
		}
		for _, dir := range slices.Sorted(maps.Keys(s.scans)) {
			if each := p; doublestar.MatchUnvalidated(p.dir, dir) {
				each.dir = dir
				a.projects = append(a.projects, &each)
			}
		}
	}
	// The root that a mistyped dir means would be adopted without its project's workspace and values.
	unlisted := slices.DeleteFunc(slices.Sorted(maps.Keys(s.scans)), func(dir string) bool { return len(a.projectsOf(dir)) > 0 })
	for _, p := range a.projects {
		if _, near := problem.NearMiss(p.dir, unlisted); near && !has(s.tree, p.dir) {
			problems.Add(p.at, "There is no folder "+p.dir+".", problem.Choose(p.dir, unlisted))
		}
	}
	a.problems = problems.Sorted()
	return a
}

func readProject(n, workflows *yamlfile.Node) project {
	p := project{
		at: n.Place, name: n.Get("name").Text(), dir: path.Clean("./" + n.Need("dir", "network").Text()),
		workspace: target.Workspace(n.Get("workspace").Text()), version: strings.TrimPrefix(n.Get("terraform_version").Text(), "v"),
		manual: !n.Get("autoplan").Only("enabled", "when_modified").Get("enabled").Bool(true), whenModified: texts(n.Get("autoplan").Get("when_modified")),
		group: n.Get("execution_order_group").Int(math.MinInt32, math.MaxInt32, 0), dependsOn: texts(n.Get("depends_on")),
		demands: texts(n.Get("apply_requirements")), workflowName: n.Get("workflow").Text(),
	}
	engines := map[string]target.Engine{"terraform": target.TerraformEngine, "opentofu": target.TofuEngine}
	p.engine = engines[yamlfile.Word(n.Get("terraform_distribution"), "terraform", "opentofu")]
	if branch := n.Get("branch"); branch.Given() {
		var err error
		if p.branch, err = regexp.Compile(strings.TrimSuffix(strings.TrimPrefix(branch.Text(), "/"), "/")); err != nil {
			branch.Fault("This is not a regular expression.", "Write it as /main/.")
		}
	}
	if w := workflows.Get(cmp.Or(p.workflowName, "default")); w != nil {
		p.workflow = readWorkflow(w)
	}
	return p
}

func texts(n *yamlfile.Node) (all []string) {
	for _, item := range n.OneOrMany() {
		all = append(all, strings.TrimSpace(item.Text()))
	}
	return all
}

func (a atlantis) projectsOf(dir string) []*project {
	return slices.DeleteFunc(slices.Clone(a.projects), func(p *project) bool { return p.dir != dir })
}

func (a atlantis) ignores(dir string) bool {
	return slices.ContainsFunc(a.ignorePaths, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, dir) })
}

// fromProject drafts the Target that does what Atlantis does for a project.
func (a *adoption) fromProject(r *root, p *project) *draft {
	d := &draft{root: r, project: p, engine: p.engine, keys: keys{Root: r.dir, RequiredVersion: p.version}}
	if !p.workspace.IsDefault() {
		d.Workspace, d.environment = p.workspace, string(p.workspace)
	} else if r.scan.UsesWorkspace.File != "" {
		d.Workspace = target.DefaultWorkspace
	}
	if p.branch != nil && !p.branch.MatchString(a.settings.MainBranch) {
		d.note(otherBranch, "branch: /%s/", p.branch)
	}
	a.followWorkflow(d)
	if p.workflow == nil && (p.workflowName != "" && p.workflowName != "default" || len(r.missing(r.scan.Backend.Settings)) > 0) {
		a.guessWorkflow(d)
	}
	if slices.Contains(p.demands, "approved") {
		d.note(atlantisGuard, "apply_requirements: approved")
	}
	if p.manual {
		d.note(atlantisGuard, "autoplan is off")
	}
	if others := slices.DeleteFunc(slices.Clone(p.demands), func(demand string) bool { return demand == "approved" }); len(others) > 0 {
		d.note(uncarriedKeys, "apply_requirements: %s", strings.Join(others, ", "))
	}
	// A watch would narrow what a before command is taken to read.
	if len(d.Before) == 0 {
		d.Watch = p.watch(a.atlantis.file)
	}
	return d
}

// guessWorkflow stands in for one in the server's own configuration, with the files that have the project's name.
func (a *adoption) guessWorkflow(d *draft) {
	p := d.project
	d.note(uncarriedSteps, "the workflow %s is on the Atlantis server", cmp.Or(p.workflowName, "default"))
	found := slices.DeleteFunc(a.discover(d.root), func(other *draft) bool {
		return !extends(p.name+" "+p.workspace.Name()+" "+p.workflowName, other.environment)
	})
	if len(found) == 1 {
		d.BackendConfig = found[0].BackendConfig
		d.VarFiles = slices.Concat(slices.DeleteFunc(found[0].VarFiles, func(file string) bool { return slices.Contains(d.VarFiles, file) }), d.VarFiles)
	}
}

// watch keeps the patterns that reach outside the root, all of which counts anyway. Without the exclusions it selects more.
func (p *project) watch(atlantisFile string) (patterns []string) {
	for _, pattern := range p.whenModified {
		full := path.Join(p.dir, pattern)
		if !strings.HasPrefix(pattern, "!") && !strings.HasPrefix(full, "..") && !tree.Within(p.dir, full) && full != atlantisFile && !slices.Contains(patterns, full) {
			patterns = append(patterns, full)
		}
	}
	return patterns
}

// checkVersion names a version file that Atlantis overrules, since a run obeys both.
func (a *adoption) checkVersion(d *draft) {
	if file, _ := rootscan.VersionFile(a.tree, d.Root, d.engine); d.RequiredVersion != "" && number.FindString(file.Text) == file.Text && file.Text != "" && file.Text != d.RequiredVersion {
		d.note(versionConflict, "%s has %s, and %s has %s", a.atlantis.file, d.RequiredVersion, file.At, file.Text)
	}
}

// order turns depends_on and execution_order_group into dependencies. Names has the Target of each project that has one.
func order(drafts []*draft, names map[*project]string) {
	projects := slices.SortedFunc(maps.Keys(names), func(a, b *project) int { return strings.Compare(names[a], names[b]) })
	byName := map[string]*draft{}
	for _, d := range drafts {
		byName[d.name] = d
		for _, upstream := range d.project.dependsOn {
			if i := slices.IndexFunc(projects, func(p *project) bool { return p.name == upstream }); i >= 0 {
				d.dependOn(names[projects[i]], byName)
			} else {
				d.note(lostDependency, "%s", upstream)
			}
		}
	}
	for _, d := range drafts {
		previous := math.MinInt
		for _, p := range projects {
			if p.group < d.project.group {
				previous = max(previous, p.group)
			}
		}
		for _, p := range projects {
			if p.group == previous {
				d.dependOn(names[p], byName)
			}
		}
	}
}

// dependOn adds no dependency that would close a cycle, which Atlantis does not refuse and the registry does.
func (d *draft) dependOn(upstream string, byName map[string]*draft) {
	seen := map[string]bool{}
	for queue := []string{upstream}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == d.name {
			d.note(lostDependency, "%s, which depends on it", upstream)
			return
		}
		if next := byName[queue[0]]; next != nil && !seen[next.name] {
			seen[next.name], queue = true, append(queue, next.DependsOn...)
		}
	}
	if !slices.Contains(d.DependsOn, upstream) {
		d.DependsOn = append(d.DependsOn, upstream)
	}
}
