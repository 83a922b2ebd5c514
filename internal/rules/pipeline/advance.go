package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

const (
	// A soak repeats its checks ten times, and at intervals between these two.
	quickestRepeat = time.Second
	slowestRepeat  = 10 * time.Minute
	// maxApplies bounds how often an environment's Apply may give way to a freeze or a soak.
	maxApplies = 20
)

// Situation is all that a promotion's next move depends on.
type Situation struct {
	View
	Head tree.Revision
	// Applies are the results of those that have ended.
	Applies map[result.RunID]result.Run
	// Busy are the environments in which an attempt is going on.
	Busy map[target.Environment]bool
	// Cancelled ends the stages that have not begun. Head and Git's part of the View are then not needed.
	Cancelled bool
	// Follow is the longest time between two looks at main.
	Follow time.Duration
}

// Advance brings a promotion's stages up to date, and says what is to be done now.
func (s Situation) Advance(p *job.Promotion) job.Move {
	move := job.Move{Sleep: min(max(s.Now.Sub(p.Run.Started)/8, 2*time.Second), s.Follow)}
	for i := range p.Stages {
		stage := &p.Stages[i]
		if ended, found := s.Applies[stage.Apply]; found && stage.Outcome == result.Running {
			if stage.Verdict = ended.Verdict; gaveWay(ended) && stage.Applies < maxApplies {
				stage.Verdict, stage.Apply = result.Pending.Because("Its Apply is postponed by a freeze or a soak."), ""
			}
		}
		// Without a Head, a stage that has only now given way waits for the next look.
		if stage.Outcome == result.Pending && s.Head == "" && !s.Cancelled {
			move.Sleep = 0
		} else if stage.Outcome == result.Pending {
			stage.Verdict, stage.Until = s.wait(p, *stage, &move)
			if !stage.Stops() {
				stage.Applies++
				stage.Apply = result.NewRunID(result.Apply, target.Scope{Project: p.Run.Project, Environment: stage.Environment},
					fmt.Sprintf("%s-%s-%d", p.Run.Revision.Short(), digest.Of(p.Run.Key()).Short(), stage.Applies))
				stage.Verdict = result.Running.Because("It is being applied.")
			}
		}
		if stage.Outcome == result.Running {
			move.Apply = append(move.Apply, job.StageApply{Environment: stage.Environment, Run: stage.Apply})
		}
		if left := stage.Until.Sub(s.Now); left > 0 {
			move.Sleep = min(move.Sleep, left)
		}
	}
	move.Check = slices.Compact(slices.Sorted(slices.Values(move.Check)))
	return move
}

// gaveWay reports whether an Apply stopped only for a freeze or a soak that began after it had.
func gaveWay(apply result.Run) (held bool) {
	for _, t := range apply.Targets {
		switch {
		case t.Cause == result.Frozen || t.Cause == result.NotItsTurn:
			held = true
		case !t.Outcome.Good() && t.Cause != result.HeldUp:
			return false
		}
	}
	return held
}

// wait is the zero verdict once a stage's turn has come.
func (s Situation) wait(p *job.Promotion, stage job.PromotionStage, move *job.Move) (_ result.Verdict, until time.Time) {
	earlier := p.Stage(stage.After)
	switch {
	case earlier != nil && (earlier.Outcome == result.Failed || earlier.Outcome == result.Blocked):
		return result.Blocked.For(result.HeldUp, "It follows %s, which is %s.", stage.After, earlier.Outcome).Then("The result of %s says why, and what to do. Resolve that first, and promote again.", stage.After), until
	case s.Cancelled:
		return result.Failed.For(result.Stopped, "The promotion was cancelled before it reached this environment.").Then("Promote again."), until
	case s.Head != p.Run.Revision:
		return result.Superseded.For(result.MainMoved, "Main has moved on to %s.", s.Head.Short()), until
	case earlier != nil && earlier.Outcome == result.Superseded:
		return result.Superseded.For(result.MainMoved, "It follows %s, which is Superseded.", stage.After), until
	case earlier != nil && earlier.Outcome != result.Succeeded:
		return awaits(stage.After), until
	case s.Lacks(stage.Environment) == "" || s.Catalogs[stage.Environment] == nil:
		return result.Verdict{}, until // Its Apply has nothing to change, and only says so.
	}
	unchecked := false
	for _, o := range s.Rules.Chain(stage.Environment) {
		switch soak := s.Soak(o); {
		case soak.Outstanding != "" && (s.Busy[o.After] || p.Applying()):
			return awaits(o.After), until
		case soak.Outstanding != "":
			next := "Promote again."
			if name, to := s.leaving(o.After); to != "" {
				next = fmt.Sprintf("Run starter apply --env %s --target %s, and promote again.", to, name)
			}
			return result.Blocked.For(result.NotCurrent, "%s is not as this commit declares it (%s).", o.After, soak.Outstanding).Then("%s", next), until
		case soak.Failure != "" && soak.Failed.After(p.Run.Started):
			return result.Failed.For(result.CheckFailed, "The soak in %s has failed. %s", o.After, soak.Failure).
				Then("Fix what makes the check fail in %s, or revert the commit. Then promote again, which starts a new soak.", o.After), until
		case soak.Checks && (o.Soak > 0 || soak.Failure != ""):
			// Checks that passed before this promotion began say nothing of today.
			stale, every := !soak.Oldest.After(p.Run.Started), min(max(o.Soak/10, quickestRepeat), slowestRepeat)
			if left := soak.Newest.Add(every).Sub(s.Now); stale || left <= 0 || !s.Now.Before(soak.Until) && soak.Oldest.Before(soak.Until) {
				move.Check = append(move.Check, o.After)
			} else {
				move.Sleep = min(move.Sleep, left)
			}
			unchecked = unchecked || stale
		}
	}
	wait, until := s.Wait(stage.Environment)
	if !wait.Stops() && unchecked {
		wait = result.Pending.For(result.Soaking, "It waits for the checks of %s to pass once more.", stage.After)
	}
	return wait, until
}

// Result is a promotion's, so far or final. Applies has the results of those that have ended.
func Result(p job.Promotion, applies map[result.RunID]result.Run) result.Run {
	run := result.Run{
		Operation: result.Promote, Scope: p.Run.Scope, RunKey: p.Run.Key(), Revision: p.Run.Revision, Verdict: p.Refusal, Details: p.Details,
		Targets: []result.Target{}, Problems: p.Problems, WrongCall: p.Refusal.Cause == result.WrongCall, Warnings: p.Warnings, SupersededBy: p.SupersededBy,
	}
	var parts []string
	for _, stage := range p.Stages {
		env, found := applies[stage.Apply]
		if !found || !stage.Outcome.Final() {
			env = result.Run{
				Operation: result.Apply, Scope: target.Scope{Project: p.Run.Project, Environment: stage.Environment},
				RunKey: result.RunKey{Run: stage.Apply}, Revision: p.Run.Revision, Targets: []result.Target{},
			}
		}
		env.Verdict, env.After, env.Until = stage.Verdict, stage.After, stage.Until
		run.Environments, parts = append(run.Environments, env), append(parts, fmt.Sprintf("%s %s", stage.Environment, stage.Outcome))
	}
	// While any stage has not ended, nor has the promotion.
	for _, outcome := range []result.Outcome{result.Running, result.Pending, result.Failed, result.Blocked, result.Superseded, result.Succeeded} {
		if i := slices.IndexFunc(p.Stages, func(s job.PromotionStage) bool { return s.Outcome == outcome }); i >= 0 {
			stage := p.Stages[i]
			run.Verdict, run.Until = outcome.For(stage.Cause, "%s.", strings.Join(parts, ", ")), stage.Until
			if outcome != result.Succeeded && outcome != result.Running {
				run.Reason, run.Next = fmt.Sprintf("%s %s: %s", run.Reason, stage.Environment, stage.Reason), stage.Next
			}
			break
		}
	}
	if run.Outcome == result.Superseded {
		run.Next = fmt.Sprintf("%s takes over.", cmp.Or(p.SupersededBy, "The next promotion"))
	}
	return run
}
