package page

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/app/outline"
	"pinion/internal/engine/query"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

const (
	// cardsShown is how many Targets have their whole verdict on the run's page. Every Target has a row there.
	cardsShown = 20
	// cardText is the most of a reason or a permission file that such a card shows.
	cardText = 4 << 10
	rowText  = 160

	timeLayout = "2 January 2006, 15:04 UTC"
)

// frame is what the pages of a run have in common.
type frame struct {
	Title string
	// Live means that the page may still change.
	Live    bool
	Run     result.Run
	Expires string
}

func newFrame(s query.Standing, c claim, title string) frame {
	return frame{Title: strings.TrimSuffix(fmt.Sprintf("%s · %s/%s", title, s.Project, s.Environment), "/"), Run: s.Run, Expires: c.until().Format(timeLayout)}
}

type runView struct {
	frame
	Verdict verdictView
	Tally   outline.Tally
	Cards   []card
	// MoreCards counts the other Targets that need a person.
	MoreCards int
	Rows      []row
	// Stages are a promotion's environments, and Successor leads to the run that has taken over.
	Stages    []stage
	Successor string
}

type stage struct {
	result.Run
	Verdict verdictView
	// Link is "" until its Apply has begun.
	Link string
}

// verdictView is a reason and the next moves.
type verdictView struct {
	// Reason is its first line, and Detail the rest, which keeps its layout.
	Reason, Detail string
	Moves          []outline.Move
}

func newVerdict(t result.Target) verdictView {
	first, rest, _ := strings.Cut(strings.TrimSpace(t.Reason), "\n")
	return verdictView{Reason: first, Detail: strings.Trim(rest, "\n"), Moves: outline.Moves(t.Verdict, t.Permission)}
}

// targetVerdict leaves out, where an approval is awaited, the command that prints the plan: the page has that.
func targetVerdict(t result.Target) verdictView {
	v := newVerdict(t)
	if t.Awaiting != nil && t.Remedy.Call.Command == result.ApproveCommand {
		v.Moves[0].Advice = "Read the plan. To approve it:"
	}
	return v
}

type card struct {
	result.Target
	Verdict verdictView
}

type row struct {
	result.Target
	Note  string
	Tally outline.Tally
}

func newRunView(s query.Standing, c claim, links Links) runView {
	v := runView{
		frame: newFrame(s, c, fmt.Sprintf("%s: %s", s.Operation, s.Outcome)), Verdict: newVerdict(result.Target{Verdict: s.Verdict}), Tally: outline.TallyOf(s.Targets...),
	}
	v.Live = !s.Outcome.Final() || slices.ContainsFunc(s.Targets, func(t result.Target) bool { return goesOn(s, t) })
	// A promotion's link also opens what it leads to, and for no longer.
	for _, run := range s.Environments {
		shown := stage{Run: run, Verdict: newVerdict(result.Target{Verdict: run.Verdict})}
		if run.Run != "" {
			shown.Link = links.To(run.Scope, run.Run, c.until())
		}
		v.Stages = append(v.Stages, shown)
	}
	if s.Operation == result.Promote && s.SupersededBy != "" {
		v.Successor = links.To(s.Scope, s.SupersededBy, c.until())
	}
	for _, t := range outline.ByUrgency(s.Targets) {
		note, _, _ := strings.Cut(t.Reason, "\n")
		if w, writes := s.Writings[t.Target]; writes {
			note = progress(w)
		} else if t.Outcome.Good() {
			note = ""
		}
		if outline.NeedsPerson(t) && len(v.Cards) < cardsShown {
			v.Cards, note = append(v.Cards, newCard(t)), ""
		} else if outline.NeedsPerson(t) {
			v.MoreCards++
		}
		v.Rows = append(v.Rows, row{Target: t, Note: problem.Clip(note, rowText), Tally: outline.TallyOf(t)})
	}
	return v
}

// goesOn allows for a slot that has outlived its lost run.
func goesOn(s query.Standing, t result.Target) bool {
	return !t.Outcome.Final() && (!s.Outcome.Final() || s.Cause == result.Unfinished)
}

func newCard(t result.Target) card {
	v := targetVerdict(t)
	v.Reason, v.Detail = problem.Clip(v.Reason, cardText), problem.Clip(v.Detail, cardText)
	if slices.ContainsFunc(v.Moves, func(m outline.Move) bool { return len(m.Advice)+len(m.File) > cardText }) {
		v.Moves = []outline.Move{{Advice: "The instructions are too long to show here. They are on the Target's page."}}
	}
	return card{t, v}
}

func progress(w job.Writing) string {
	text := string(w.Step)
	if !w.Began.IsZero() {
		text += ", " + w.Elapsed.Round(time.Second).String()
	}
	if w.Total > 0 {
		text += fmt.Sprintf(": %d of %s done", w.Done, problem.Count(w.Total, "object"))
	}
	return text
}
