package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Status says how an environment stands against the view's commit, given the promotions of that commit that are going on.
func (v View) Status(env target.Environment, open []job.Promotion) job.EnvironmentStatus {
	s := job.EnvironmentStatus{Environment: env, After: v.Rules[env].After, Revision: v.Kept[env].Revision}
	outstanding := v.Lacks(env)
	if outstanding == "" {
		s.Revision, s.Verdict = v.Revision, result.Succeeded.Because("It is up to date with main.")
		for _, name := range slices.Sorted(maps.Keys(v.Records[env])) {
			if failure := v.Records[env][name].Soak.Failure; failure != "" && v.Catalogs[env].Declares(name) {
				s.Verdict = result.Failed.For(result.CheckFailed, "It is up to date with main, but has failed its soak. %s: %s", name, failure).
					Then("Fix what makes that check fail, or revert the commit. Then promote again.")
			}
		}
		if frozen, _ := v.Frozen(env); frozen != "" {
			s.Reason, s.Cause = s.Reason+" "+frozen+".", cmp.Or(s.Cause, result.Frozen)
		}
		return s
	}
	if s.Verdict, s.Until = v.Wait(env); !s.Stops() {
		s.Verdict = result.Pending.For(result.NotCurrent, "It is behind main (%s).", outstanding)
	}
	for _, p := range open {
		if stage := p.Stage(env); stage != nil && !stage.Outcome.Final() {
			if s.Promotion = p.Run.ID; stage.Outcome == result.Running {
				s.Verdict = result.Running.Because("It is being applied by %s.", stage.Apply)
			}
		}
	}
	return s
}
