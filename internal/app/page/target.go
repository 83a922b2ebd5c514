package page

import (
	"fmt"
	"strings"

	"pinion/internal/app/outline"
	"pinion/internal/engine/query"
	"pinion/internal/parse/plantext"
	"pinion/internal/rules/change"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

// What a browser can show and stay quick. The page says what it leaves out, and the plain form has that.
const (
	planBytes    = 2 << 20
	logBytes     = 128 << 10
	changesShown = 1000
	valuesShown  = 200
	valueWidth   = 2000
	// wholeLog is more than the ledger keeps of a live log.
	wholeLog = 1 << 30
)

type targetView struct {
	frame
	Back      string
	Target    result.Target
	Verdict   verdictView
	Tally     outline.Tally
	Approvers string
	// Writing is nil unless a write goes on.
	Writing *writingView
	Changes []changeView
	// Unlisted words the changes that are not among them.
	Unlisted    string
	Differences []change.Difference
	Outputs     []string
	Plan        []stretch
	PlanCut     bool
	Logs        []logView
	// Withheld is nil unless the logs are left out.
	Withheld *outline.Move
	Steps    []result.Step
}

type writingView struct {
	job.Writing
	Progress string
	Log      logView
}

type changeView struct {
	change.Change
	// Notes are what its headline says after the address.
	Notes  string
	Values []string
}

// stretch is some lines of a plan that have one colour.
type stretch struct{ Class, Text string }

type logView struct {
	job.Log
	// Cut means that its start is left out.
	Cut bool
}

func newTargetView(s query.Standing, c claim, token string) targetView {
	t := s.Targets[0]
	v := targetView{
		frame: newFrame(s, c, fmt.Sprintf("%s: %s · %s", t.Target, t.Outcome, s.Operation)), Back: token, Target: t, Verdict: targetVerdict(t),
		Tally: outline.TallyOf(t), Approvers: outline.Approvers(t), Differences: t.Differences[:min(len(t.Differences), changesShown)],
		Plan: coloured(plantext.Cut(t.PlanText, planBytes)), PlanCut: len(t.PlanText) > planBytes,
	}
	v.Live, v.Steps = goesOn(s, t), outline.Steps(t)
	v.listChanges(t)
	if w, writes := s.Writings[t.Target]; writes {
		v.Writing = &writingView{w, progress(w), tail(job.Log{Step: w.Step, Text: s.Live.Text}, s.Live.From > 0)}
	}
	for _, log := range s.Logs {
		v.Logs = append(v.Logs, tail(log, false))
	}
	return v
}

func (v *targetView) listChanges(t result.Target) {
	shown, destructive := change.Foremost(t.Changes, changesShown), 0
	for _, c := range shown {
		_, notes, _ := strings.Cut(c.Headline(), " "+string(c.Address))
		v.Changes = append(v.Changes, changeView{c, strings.TrimLeft(notes, ": "), c.Lines(valuesShown, valueWidth)})
		if c.Destructive() {
			destructive++
		}
	}
	if more := len(t.Changes) - len(shown); t.ChangesOmitted > 0 {
		v.Unlisted = problem.Count(more+t.ChangesOmitted, "more change") + ", perhaps destructive"
	} else if more > 0 {
		v.Unlisted = fmt.Sprintf("%s, %d of them destructive", problem.Count(more, "more change"), v.Tally.Destructive-destructive)
	}
	if t.PlanText == "" {
		for _, o := range t.OutputChanges {
			v.Outputs = append(v.Outputs, change.Attribute{Path: o.Name, Before: o.Before, After: o.After}.Line(valueWidth))
		}
	}
}

var signClasses = map[plantext.Sign]string{
	plantext.Added: "add", plantext.Removed: "remove", plantext.Changed: "change", plantext.DestroyFirst: "force", plantext.CreateFirst: "force",
}

func coloured(text string) (stretches []stretch) {
	if text == "" {
		return nil
	}
	text = strings.Trim(text, "\n") + "\n"
	from, to := 0, 0
	for line := range plantext.Lines(text[:len(text)-1]) {
		class := signClasses[line.Sign]
		if line.Forces {
			class = "force"
		} else if line.Heading {
			class = "heading"
		}
		if len(stretches) == 0 || stretches[len(stretches)-1].Class != class {
			stretches, from = append(stretches, stretch{Class: class}), to
		}
		to += len(line.Text) + 1
		stretches[len(stretches)-1].Text = text[from:to]
	}
	return stretches
}

// tail keeps the end of a log, from the start of a line if there is one near.
func tail(log job.Log, cut bool) logView {
	if over := len(log.Text) - logBytes; over > 0 {
		log.Text, cut = log.Text[over:], true
		if i := strings.IndexByte(log.Text[:logBytes/2], '\n'); i >= 0 {
			log.Text = log.Text[i+1:]
		}
	}
	return logView{log, cut}
}
