package actions

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"pinion/internal/app/markdown"
	"pinion/internal/app/outline"
	"pinion/internal/parse/plantext"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

// SummaryLimit is the size above which GitHub drops a step's whole summary.
const SummaryLimit = 1 << 20

// depth bounds a summary: its rows and sections, and in each section the changes, a service's values, and the bytes of a
// message and of the tool's text.
type depth struct{ rows, sections, destructive, others, values, text, plan int }

const all = math.MaxInt32

// depths are tried in turn. A Destroy or Replace is the last change to go, and is always counted.
var depths = []depth{
	{all, all, all, 30, 12, 64 << 10, all},
	{all, all, all, 30, 12, 64 << 10, 64 << 10},
	{all, all, all, 30, 6, 4 << 10, 4 << 10},
	{all, all, all, 0, 0, 4 << 10, 0},
	{all, 200, all, 0, 0, 1 << 10, 0},
	{200, 200, 200, 0, 0, 1 << 10, 0},
	{200, 50, 10, 0, 0, 1 << 10, 0},
	{text: 1 << 10},
}

// Summary is a run as Markdown.
type Summary struct {
	Run result.Run
	// Overview words what a run says of itself, apart from its Targets.
	Overview func(result.Run) string
}

// Write writes the deepest form that fits in room bytes.
func (s Summary) Write(w io.Writer, room int) error {
	for _, d := range depths {
		m := summary{depth: d}
		for run := &s.Run; run != nil; run = run.Replacement {
			m.run(*run, s.Overview(*run))
		}
		if m.Len() <= room {
			_, err := io.WriteString(w, m.String())
			return err
		}
	}
	return fmt.Errorf("only %d bytes of it are left: give this command a step of its own", max(room, 0))
}

type summary struct {
	markdown.Document
	depth
}

// block is indented, since a fence could be closed from within.
func (m *summary) block(lines ...string) {
	if text := strings.Trim(visible(strings.Join(lines, "\n")), "\n"); text != "" {
		m.WriteString("    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n\n")
	}
}

func (m *summary) clip(text string) string {
	if len(text) <= m.text {
		return text
	}
	return problem.Clip(text, m.text) + "\nThis is cut short. The log has the rest."
}

func (m *summary) run(run result.Run, overview string) {
	m.Paragraph("## %s: %s", run.Operation, run.Outcome)
	m.block(m.clip(overview))
	if run.Revision != "" {
		m.Paragraph("Revision %s. %s", markdown.Code(run.Revision), markdown.Link("Details", run.Details))
	}
	targets := outline.ByUrgency(run.Targets)
	m.selection(targets)
	shown := min(m.sections, len(targets))
	for _, t := range targets[:shown] {
		m.target(run.Operation, t)
	}
	if rest := targets[shown:]; len(rest) > 0 {
		m.Paragraph("**No room for %s, with %s. The log has each.**", problem.Count(len(rest), "more Target"),
			problem.Count(outline.TallyOf(rest...).Destructive, "destructive change"))
	}
}

func (m *summary) selection(targets []result.Target) {
	if len(targets) == 0 {
		return
	}
	m.Header("Target", "Outcome", "Selected because")
	for _, t := range targets[:min(m.rows, len(targets))] {
		m.Row(outline.TallyOf(t), outline.Count.String, markdown.Code(t.Target), outline.Outcome(t), markdown.Code(t.SelectedBecause))
	}
	if len(targets) > 1 || m.rows == 0 {
		m.Row(outline.TallyOf(targets...), outline.Count.String, fmt.Sprintf("**All %d**", len(targets)), "", "")
	}
	fmt.Fprintln(m)
}

func (m *summary) target(op result.Operation, t result.Target) {
	m.Paragraph("### %s / %s: %s", op, markdown.Code(t.Target), outline.Outcome(t))
	var facts []string
	for _, step := range outline.Steps(t) {
		facts = append(facts, fmt.Sprintf("%s %s", markdown.Code(step.Name), step.Outcome))
	}
	if len(facts) > 0 {
		m.Paragraph("Stages: %s.", strings.Join(facts, " → "))
	}
	if t.ApplyStatus != "" {
		m.Paragraph("Its Apply status is %s.", t.ApplyStatus)
	}
	lines := m.changes(t)
	for _, d := range t.Differences[:min(len(t.Differences), m.others)] {
		lines = append(lines, m.clip("Not as reviewed: "+d.String()))
	}
	for _, warning := range t.Warnings {
		lines = append(lines, m.clip("Warning: "+warning))
	}
	m.block(append(lines, m.clip(t.Reason), m.clip(t.Next))...)
	if t.PlanText != "" && m.plan > 0 {
		m.Paragraph("The plan:")
		m.block(plantext.Cut(t.PlanText, m.plan))
	} else if t.PlanText != "" {
		m.Paragraph("There is no room for the plan's text, which the log has.")
	}
	if t.Details != "" {
		m.Paragraph("%s", markdown.Link("Details", t.Details))
	}
}

func (m *summary) changes(t result.Target) (lines []string) {
	list := func(destructive bool, most int, noun string) {
		changes := slices.DeleteFunc(slices.Clone(t.Changes), func(c change.Change) bool { return c.Destructive() != destructive })
		for _, c := range changes[:min(most, len(changes))] {
			lines = append(lines, markdown.ChangeLines(c, m.values)...)
		}
		if more := len(changes) - most; more > 0 {
			lines = append(lines, fmt.Sprintf("and %s, which the log lists", problem.Count(more, noun)))
		}
	}
	list(true, m.destructive, "more destructive change")
	list(false, m.others, "other change")
	if t.ChangesOmitted > 0 {
		lines = append(lines, fmt.Sprintf("and %s, perhaps destructive: starter show %s", problem.Count(t.ChangesOmitted, "more change"), t.Target))
	}
	return lines
}
