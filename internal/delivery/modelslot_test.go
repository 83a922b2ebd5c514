package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"pinion/internal/change"
	"pinion/internal/gate"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/tofu"
)

type point int

const (
	looking point = iota
	opening
	checking
	previewing
	beginning
	writing
	observing
	reporting
	over
)

// modelSlot makes the engine's calls in the order of the workflows, one call a step.
type modelSlot struct {
	*model
	commit  int
	attempt job.Attempt
	at      point
	verdict result.Verdict
	earlier []modelSlot

	gate.Case
	survey
	saved           *job.SavedPlan
	input, approved string
}

var background = context.Background()

func noLog(*ledger.Tx) error { return nil }

func (s *modelSlot) cloud() *modelCloud { return s.model.cloud[s.attempt.Item.Name] }

func (s *modelSlot) config() modelConfig {
	return s.repo.commits[s.commit].configs[s.attempt.Item.Name]
}

func (s *modelSlot) asWrite() job.Write {
	return job.Write{Attempt: s.attempt, Step: result.ApplyPlan, Saved: s.saved}
}

// step makes the next call. With no t, nothing goes wrong.
func (s *modelSlot) step(t *rapid.T) {
	if s.at > looking && s.at <= beginning {
		s.earlier = append(slices.Clip(s.earlier), *s)
	}
	e, name := s.engine, s.attempt.ID().Slot()
	switch s.at {
	case looking:
		switch look := must(e.Look(background, s.attempt.Work)); {
		case look.Wait.Stops() || s.slots[name] != nil:
		case look.Because == "" || look.Current:
			s.wantGreen(s.attempt.Item.Name, s.commit, s.now)
			s.end()
		default:
			s.slots[name], s.at = s, opening
		}
	case opening:
		s.attempt.Holder = record.Holder(fmt.Sprint(s.next()))
		opened := must(e.Open(background, s.attempt))
		if s.attempt.Number, s.at = opened.Number, checking; opened.Wait.Stops() {
			s.end()
		}
	case checking:
		admission := must(e.CheckRevision(background, s.attempt))
		s.attempt.Consents = admission.Consents
		s.goOn(admission.Verdict, previewing)
	case previewing:
		s.preview(t)
	case beginning:
		s.begin()
	case writing:
		s.finish(t)
	case observing:
		if v := must(e.Observe(background, s.asWrite())); v.Outcome != result.Running {
			s.verdict, s.at = v, reporting
		}
	case reporting:
		s.report()
	}
}

func (s *modelSlot) goOn(v result.Verdict, to point) {
	if s.verdict, s.at = v, to; v.Stops() {
		s.at = reporting
	}
}

func (s *modelSlot) end() {
	if name := s.attempt.ID().Slot(); s.slots[name] == s {
		delete(s.slots, name)
	}
	s.at, s.running = over, slices.DeleteFunc(s.running, func(other *modelSlot) bool { return other == s })
}

func (s *modelSlot) preview(t *rapid.T) {
	s.Case = must(s.engine.recalled(background, s.attempt.Work))
	if s.attempt.Item.Name == "app" {
		s.input = string(s.Records["net"].Offer("id").Value)
	}
	stored := s.cloud().state
	s.survey = survey{root: &tofu.Root{}, stored: stored.parsed(), plan: stored.plan(s.config(), s.input)}
	p := must(s.engine.propose(background, s.attempt, s.Case, s.survey, noLog))
	switch s.saved = p.Saved; {
	case p.Verdict.Stops() || p.Permission.Stops():
		s.goOn(result.Verdict{Outcome: result.Blocked}, reporting)
	case p.Awaits() && p.Digest != s.attempt.Approved:
		// A slot that goes on unapproved stands for a forged or replayed signal.
		if s.attempt.Approved, s.at = "forged", checking; t == nil || rapid.IntRange(0, 3).Draw(t, "approved") > 0 {
			s.seen["approval"]++
			s.attempt.Approved, s.approved = p.Digest, fmt.Sprint(s.attempt.Holder, s.plan)
		} else if rapid.Bool().Draw(t, "writes at once") {
			s.saved, s.at = cmp.Or(p.Saved, &job.SavedPlan{ID: "forged"}), beginning
		}
	case p.Saved == nil:
		s.at = reporting
	default:
		s.at = beginning
	}
}

func (s *modelSlot) begin() {
	won, v, err := s.engine.begin(background, s.asWrite(), s.Case, s.plan)
	switch must(0, err); {
	case !won && v.Outcome == result.Running:
		s.seen["observed"]++
		s.at = observing
	case !won:
		s.verdict, s.at = v, reporting
	case s.cloud().writer != nil:
		s.t.Fatalf("two writes at once on %s", s.attempt.Item.Name)
	case s.config().approval && !s.plan.Empty() && s.approved != fmt.Sprint(s.attempt.Holder, s.plan):
		s.t.Fatalf("%s writes a plan that nobody approved", s.attempt.Item.Name)
	default:
		s.neverBackwards(s.attempt.Item.Name, s.commit)
		s.cloud().writer, s.at = s, writing
	}
}

// write makes the plan's first n changes.
func (s *modelSlot) write(n int, saveState bool) {
	after := s.cloud().state
	for _, c := range s.plan.Changes[:n] {
		if c.Destructive() {
			s.neverTwice(s.attempt.Item.Name, s.commit, c.Address)
		}
		switch after.serial++; {
		case c.Has(change.Destroy):
			after.extra = 0
		case c.Address == "x.extra":
			after.extra = s.next()
		case c.Has(change.Update):
			after.input = s.input
		default:
			after.main, after.generation, after.input = s.next(), s.config().generation, s.input
		}
	}
	if s.cloud().writer = nil; saveState {
		s.cloud().state = after
	}
}

// finish lets OpenTofu end by itself: well, or failing before one of its changes, or just after making it.
func (s *modelSlot) finish(t *rapid.T) {
	made, a := len(s.plan.Changes), applied{verdict: result.Verdict{Outcome: result.Succeeded}, log: noLog}
	started := made
	if t != nil && made > 0 && rapid.IntRange(0, 3).Draw(t, "fails") == 0 {
		made = rapid.IntRange(0, made-1).Draw(t, "changes made")
		started, a.verdict.Outcome = made+rapid.IntRange(0, 1).Draw(t, "one more started"), result.Failed
	}
	s.write(made, true)
	for _, c := range s.plan.Changes[made:started] {
		if c.Destructive() {
			s.neverTwice(s.attempt.Item.Name, s.commit, c.Address)
		}
	}
	after := s.cloud().state.parsed()
	a.after, a.untouched = &after, func(address change.Address) bool {
		return !slices.ContainsFunc(s.plan.Changes[:started], func(c change.Change) bool { return c.Address == address })
	}
	must(0, s.engine.finish(background, s.asWrite(), a.ending(s.asWrite(), s.survey)))
	s.at = observing
}

func (s *modelSlot) report() {
	name := s.attempt.Item.Name
	open := must(s.engine.recalled(background, s.attempt.Work)).Records[name].IsOpen(s.attempt.Number, s.attempt.Holder)
	reported := must(s.engine.Report(background, job.Ending{Attempt: s.attempt, Result: s.attempt.Result(s.verdict)}))
	if s.seen[string(reported.Outcome)]++; reported.Outcome == result.Running {
		return
	}
	// An attempt that had ended before reports what was true then.
	if open && reported.Outcome.Good() {
		s.wantGreen(name, s.commit, s.attempt.Run.Started)
	}
	s.end()
}
