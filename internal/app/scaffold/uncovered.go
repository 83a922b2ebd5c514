package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/tree"
)

// Uncovered finds the roots and environments that the workflows leave out, where their results would be a false green.
func Uncovered(t tree.Tree) (problems problem.List) {
	// Reading the registry reports whatever keeps these two from being known.
	roots, _ := strays(t)
	settings, _ := registry.ReadSettings(t)
	for _, dir := range roots {
		problems.Add(problem.Place{File: dir}, "No Target names this root, so nothing plans it.",
			fmt.Sprintf("Declare it (without a matrix, starter init does, or says why not), or commit an empty %s there if Pinion should not manage it.", ignoreFile))
	}
	if !settings.NamesEnvironments() {
		return problems
	}
	for _, op := range []string{"plan", "apply", "drift"} {
		at := problem.Place{File: workflowsDir + op + ".yml"}
		source, _ := tree.ReadFile(t, at.File) // Without it, no job runs anything.
		jobs := yamlfile.Parse(at.File, source, new(problem.List)).Get("jobs")
		const remedy = "Move the three workflows away, and run starter init --github again."
		if op == "apply" && jobThatRuns(jobs, "starter promote") != "" {
			continue
		} else if op == "apply" && len(settings.Order()) > 0 {
			problems.Add(at, "The environments have an order, and no job runs starter promote.", remedy)
			continue
		}
		for _, env := range settings.Environments(t) {
			call := fmt.Sprintf("starter %s --env %s", op, env)
			switch job := jobThatRuns(jobs, call); {
			case job == "":
				problems.Add(at, fmt.Sprintf("No job runs %s.", call), remedy)
			case op == "plan" && !slices.ContainsFunc(jobs.Get("result").Get("needs").OneOrMany(), func(n *yamlfile.Node) bool { return n.Text() == job }):
				problems.Add(at, fmt.Sprintf("The job Plan result does not list the job %s under needs.", job), remedy)
			}
		}
	}
	return problems
}

// strays lists the roots that no Target names. It leaves out those that use workspaces, whose names only their owner knows.
func strays(t tree.Tree) (dirs []string, err error) {
	declared, err := declaredTargets(t)
	if err != nil {
		return nil, err
	}
	s, err := newSurvey(t, Options{})
	if err != nil {
		return nil, err
	}
	for _, r := range s.roots(new(notebook)) {
		if len(targetsOf(declared, r.dir)) == 0 && r.scan.UsesWorkspace.File == "" && !r.placesWorkspaces() {
			dirs = append(dirs, r.dir)
		}
	}
	return dirs, nil
}

func jobThatRuns(jobs *yamlfile.Node, call string) string {
	calls := regexp.MustCompile(`(?m)^[^#\n]*` + regexp.QuoteMeta(call) + `( .*)?$`)
	for _, job := range jobs.Fields() {
		for _, step := range job.Value.Get("steps").Items() {
			if line := calls.FindString(step.Get("run").Text()); line != "" && !strings.Contains(line, "--untrusted") {
				return job.Key
			}
		}
	}
	return ""
}
