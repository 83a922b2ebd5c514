package selection

import (
	"fmt"
	"slices"

	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Situation is all that selection looks at.
type Situation struct {
	Operation result.Operation
	Targets   []target.Name
	All       bool
	// Pinned is the run's commit, and Head is main's.
	Pinned, Head *Catalog
	// Branch marks a Plan of a commit that is not on main. Base is then its merge base; otherwise it is Pinned.
	Branch  bool
	Base    *Catalog
	Records record.Records
	Trees   Trees
}

// Select chooses the run's work. It fills in everything but the run's own identity.
func Select(s Situation) job.Selection {
	if s.Operation == result.Unlock && (len(s.Targets) != 1 || s.All) {
		return job.Selection{Verdict: result.Failed.For(result.WrongCall, "Unlock takes just one Target.").Then("Name it under targets.")}
	}
	departed, renames := s.departures()
	for _, name := range s.Targets {
		if !s.Pinned.Declares(name) && !slices.Contains(departed, name) {
			return job.Selection{Verdict: result.Failed.
				For(result.WrongCall, "There is no Target %q at %s.", problem.Clip(string(name), 120), s.Pinned.Revision.Short()).
				Then("%s", problem.Choose(string(name), s.Pinned.Names()))}
		}
	}
	selection := job.Selection{Parallel: s.Pinned.MaxParallel, WhyNone: s.whyNone()}
	guarded := s.leftGuarded()
	var candidates []job.Item
	chosen := map[target.Name]bool{}
	for i := range s.Pinned.Targets {
		t := &s.Pinned.Targets[i]
		item := job.Item{Name: t.Name, Named: slices.Contains(s.Targets, t.Name), Renames: renames[t.Name]}
		item.Forced = item.Named || s.All
		if len(s.Targets) > 0 && !item.Forced {
			continue
		}
		if why := s.exclusion(t, item.Named); why != "" {
			selection.Excluded = append(selection.Excluded, result.Excluded{Target: t.Name, Reason: why})
			if item.Named {
				selection.Settled = append(selection.Settled, s.refusal(t, why))
			}
			continue
		}
		item.Because, item.Replaces = s.because(item), s.replaced(t, guarded)
		item.Behind = s.Operation == result.Plan && !s.Base.Agrees(s.Head, t.Name) && !s.Pinned.Agrees(s.Head, t.Name)
		item.Consumer = item.Because == ""
		candidates = append(candidates, item)
	}
	// A read in a cycle may lead to a Target that is chosen later. Its reader then joins at the end.
	for more := true; more; {
		more = false
		for _, item := range candidates {
			t, _ := s.Pinned.Target(item.Name)
			if !chosen[t.Name] && (!item.Consumer || slices.ContainsFunc(t.Sources(), func(source target.Name) bool { return chosen[source] })) {
				selection.Items, chosen[t.Name], more = append(selection.Items, item), true, true
			}
		}
	}
	selection.Run.Departed = departed
	for _, name := range departed {
		asked := slices.Contains(s.Targets, name) || len(s.Targets) == 0 && (s.Operation.OnlyReads() || s.Operation == result.Apply)
		if asked && !chosen[name] {
			selection.Settled = append(selection.Settled, s.abandonment(name))
		}
	}
	if s.Operation != result.Drift {
		s.order(selection.Items)
	}
	selection.Discovers = s.Operation == result.Drift && len(s.Targets) == 0 && len(s.Pinned.Discovery.Scopes) > 0
	return selection
}

func (s Situation) because(item job.Item) string {
	switch r := s.Records[item.Name]; {
	case item.Named:
		return "it was named with --target"
	case s.All:
		return "--all was given"
	case s.Operation == result.Drift:
		return "Drift looks at every Target"
	case s.Operation == result.Destroy:
		return "it is ephemeral"
	case s.Operation == result.Deploy:
		return "Deploy covers it by default"
	case item.Renames != "":
		return fmt.Sprintf("it takes over the state of %s", item.Renames)
	case s.Branch && s.Pinned.Agrees(s.Base, item.Name):
		return ""
	case s.Branch && !s.Base.Declares(item.Name) && r.Left != "":
		return fmt.Sprintf("the branch moves it here from %s", r.Left)
	case s.Branch && !s.Base.Declares(item.Name):
		return "the branch adds it"
	case s.Branch:
		return s.Pinned.difference(item.Name, s.Base.Coverage[item.Name].Fingerprint, s.Base.Tree)
	case r.Open != nil && r.Uncertain == nil:
		return fmt.Sprintf("attempt %d of %s has not ended", r.Open.Number, r.Open.Run)
	}
	return s.Pinned.Outstanding(item.Name, s.Records, s.Trees)
}

// exclusion says why Deploy, Destroy or Unlock leaves a row alone, or "".
func (s Situation) exclusion(t *registry.Target, named bool) string {
	switch deploy, destroy := s.Operation == result.Deploy, s.Operation == result.Destroy; {
	case s.Operation == result.Unlock && !t.Mode.RunsOpenTofu():
		return "it has no state"
	case deploy && t.Retire:
		return "it is retired"
	case deploy && !named && !t.DeployOnAll:
		return "it has deploy_on_all: false"
	case (destroy || deploy && !named) && t.Shared():
		return "its release_scope is " + target.SharedScope
	case destroy && !t.Mode.RunsOpenTofu() && !t.Mode.RunsServerless():
		return fmt.Sprintf("its mode is %s, and what another system made is never destroyed", t.Mode)
	case destroy && t.Lifecycle != target.Ephemeral:
		return fmt.Sprintf("its lifecycle is %s", t.Lifecycle)
	}
	return ""
}

func (s Situation) refusal(t *registry.Target, why string) result.Target {
	verdict := result.Blocked.For(result.NotCovered, "%s leaves %s out: %s.", s.Operation, t.Name, why).Then("Remove it from --target.")
	if s.Operation == result.Destroy && t.Mode.RunsOpenTofu() {
		verdict = verdict.Then("To take it down, merge retire: true and a permission file, and run Apply.")
	}
	return job.Work{
		Run:  job.Run{Revision: s.Pinned.Revision},
		Item: job.Item{Name: t.Name, Because: "it was named with --target"}, Declaration: t.Declaration,
	}.Result(verdict)
}

func (s Situation) whyNone() string {
	switch {
	case len(s.Pinned.Targets) == 0:
		return "No Target is selected: none is declared."
	case s.Operation == result.Destroy && !s.Pinned.HasMatrix:
		return "No Target is selected: only a matrix row can be ephemeral. To take a Target down, merge retire: true and run Apply."
	case s.Operation == result.Deploy || s.Operation == result.Destroy:
		return "No Target is selected: every row is excluded."
	case s.Branch:
		return "No Target is selected: the branch changes nothing that a Target reads."
	}
	return "No Target is selected: every one is current."
}
