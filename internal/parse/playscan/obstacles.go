package playscan

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/rules/problem"
)

// KeepSecret is the remedy for a secret that a playbook would make anew in every run.
const KeepSecret = "Put the value that is in use today under the Target's secrets and read it with lookup('env', 'NAME'), or commit it with ansible-vault."

var (
	keyModules = []string{"openssh_keypair", "openssl_privatekey"}
	keyCommand = regexp.MustCompile(`keygen|genkey|genrsa|genpkey|-newkey|openssl rand|pwgen|urandom`)
	seeded     = regexp.MustCompile(`\bseed\s*=`)
)

// Obstacle is something that would make a run differ from its owner's, unless Variable gets another value.
type Obstacle struct {
	problem.Problem
	Variable string
	// prompted means that only the Target's own value counts.
	prompted bool
}

// Refusals are the obstacles that the variables which a Target sets do not remove.
func (r Reads) Refusals(sets func(variable string) bool) (refusals problem.List) {
	for _, o := range r.Obstacles {
		if o.Variable == "" || !sets(o.Variable) {
			refusals = append(refusals, o.Problem)
		}
	}
	return refusals.Sorted()
}

func (at scope) place() problem.Place { return problem.Place{File: at.file, Line: at.line} }

func (s *scanner) obstacle(at scope, cause, remedy string) {
	s.reads.Obstacles = append(s.reads.Obstacles, Obstacle{Problem: problem.Problem{Place: at.place(), Cause: cause, Remedy: remedy}, Variable: at.variable})
}

// dropOverridden keeps only a warning of the obstacles in a variable that the repository also sets elsewhere.
func (s *scanner) dropOverridden() {
	s.reads.Obstacles = slices.DeleteFunc(s.reads.Obstacles, func(o Obstacle) bool {
		overridden := !o.prompted && len(s.reads.defined[o.Variable]) > 1
		if overridden {
			s.reads.Warnings.Add(o.Place, o.Cause+" The run fails if it uses this value of "+o.Variable+".", o.Remedy)
		}
		return overridden
	})
}

// whereabouts is what is known of a file that a task on the worker names.
type whereabouts int

const (
	committed whereabouts = iota
	uncommitted
	outside
	undecided
)

func (s *scanner) whereabouts(at scope, name, dir string) whereabouts {
	pattern := expression.ReplaceAllString(at.anchored(name), "*")
	switch {
	case onWorker(pattern), onWorker(dir):
		return outside
	case pattern == "", pattern[0] == '*', computed(dir):
		return undecided
	case slices.ContainsFunc(s.matches(at, path.Clean(join(dir, pattern))), s.exists):
		return committed
	}
	return uncommitted
}

// passwordLookup makes up a password whenever its file is missing.
func (s *scanner) passwordLookup(at scope, term string, terms []string) {
	if seeded.MatchString(strings.Join(terms, " ")) || namedArgument.MatchString(term) {
		return
	}
	file := word.FindString(term)
	s.follow(at, file, "files", opaque)
	switch where := s.whereabouts(at, file, at.playbookDir); {
	case where == uncommitted:
		s.obstacle(at, fmt.Sprintf("The password lookup keeps its password in %s, which is not committed: every run would make a new one.", file), KeepSecret)
	case where == undecided:
		s.reads.Warnings.Add(at.place(), fmt.Sprintf("The password lookup keeps its password in %s. "+
			"If that is in the checkout and not committed, the run fails there and makes no new one.", file), KeepSecret)
	case where == outside && file != "/dev/null":
		s.reads.Warnings.Add(at.place(), fmt.Sprintf("The password lookup keeps its password in %s, "+
			"so a worker without that file makes a new one.", file), KeepSecret)
	}
}

// doneOnce looks at a task on the worker that counts on finding what an earlier run made.
func (s *scanner) doneOnce(at scope, module string, args mapping) {
	file, makesKey := text(args["creates"]), keyCommand.MatchString(text(args[freeForm])+text(args["cmd"]))
	if slices.Contains(keyModules, module) && text(args["state"]) != "absent" {
		file, makesKey = text(args["path"]), true
	}
	dir := cmp.Or(at.anchored(text(args["chdir"])), ".")
	if !onWorker(dir) {
		dir = join(at.playbookDir, dir)
	}
	switch where := s.whereabouts(at, file, dir); {
	case where == uncommitted && makesKey:
		s.obstacle(at, fmt.Sprintf("The task keeps its key in %s, which is not committed: every run would make a new one.", file), KeepSecret)
	case where == uncommitted, where == undecided && makesKey && file != "":
		s.reads.Warnings.Add(at.place(), fmt.Sprintf("The task runs unless %s exists, and the checkout is deleted after each run: "+
			"it may run every time.", file), "If it must run only once, commit that file or keep it on a host.")
	}
}

// prompts finds the questions that have no default, which Ansible answers with "None" when nobody is there.
func (s *scanner) prompts(at scope, play mapping) {
	for _, prompt := range items(play["vars_prompt"]) {
		if keys := fields(prompt); keys["default"] == nil {
			at.variable = text(keys["name"])
			s.obstacle(at.on(prompt), "The play prompts for "+at.variable+", and nobody is there to answer.",
				"Set it under the Target's variables, or give the prompt a default.")
			s.reads.Obstacles[len(s.reads.Obstacles)-1].prompted = true
		}
	}
}
