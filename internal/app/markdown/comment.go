package markdown

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"pinion/internal/app/outline"
	"pinion/internal/rules/change"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// depth bounds what comes before the plans, for each environment: the table's rows, the Targets that need a person, the
// items of any other list, the destructive changes, and the bytes of a message and of a permission file.
type depth struct{ rows, targets, items, destructive, text, file int }

const (
	all = math.MaxInt32
	// shortestLine is fewer bytes than any change takes, and so bounds how many are worth wording.
	shortestLine = 16
)

// depths are tried in turn. The list of destructive changes is the last to shrink, and always counts what it leaves out.
var depths = []depth{
	{200, 100, 30, all, 4 << 10, all},
	{100, 30, 10, all, 2 << 10, all},
	{30, 10, 5, all, 1 << 10, 8 << 10},
	{30, 10, 5, 500, 1 << 10, 8 << 10},
	{30, 10, 5, 100, 1 << 10, 8 << 10},
	{10, 3, 3, 20, 500, 2 << 10},
	{0, 1, 1, 3, 200, 500},
}

// part is one run of the report.
type part struct {
	// Run has its Targets by urgency.
	result.Run
	// name is "" where nothing need tell it from another.
	name, link string
	tally      outline.Tally
	// counts means that its reason only counts the Targets, as the table does.
	counts bool
}

func partsOf(r forge.Report) (parts []part) {
	for _, s := range r.Sections {
		link := cmp.Or(s.Page, s.Details)
		for run := &s.Run; run != nil; run = run.Replacement {
			counted := result.Run{Operation: run.Operation, Targets: run.Targets}
			counted.Conclude()
			p := part{Run: *run, link: link, tally: outline.TallyOf(run.Targets...), counts: run.Reason == counted.Reason}
			if p.Targets = outline.ByUrgency(run.Targets); len(r.Sections) > 1 || run.Environment != target.DefaultEnvironment {
				p.name = string(run.Environment)
			}
			if run != &s.Run {
				p.name, p.link = strings.TrimSpace(p.name+" at "+run.Revision.Short()), run.Details
			}
			parts = append(parts, p)
		}
	}
	return parts
}

// title names one of its Targets among those of every environment.
func (p part) title(name target.Name) string {
	if p.name == "" {
		return string(name)
	}
	return p.name + " / " + string(name)
}

// Comment is the pull request's comment, in at most limit bytes.
func Comment(r forge.Report, limit int) string {
	parts := partsOf(r)
	for _, d := range depths {
		d.destructive = min(d.destructive, max(limit/shortestLine, 1))
		c := comment{depth: d}
		c.verdict(r, parts)
		for _, p := range parts {
			c.table(r, p)
		}
		c.attention(r, parts)
		if c.Len()+noRoomSize <= limit {
			c.plans(parts, limit)
			return c.String()
		}
	}
	return least(r, parts, limit)
}

// least is for a limit that leaves room for nothing else.
func least(r forge.Report, parts []part, limit int) string {
	destructive := 0
	for _, p := range parts {
		destructive += p.tally.Destructive
	}
	text := fmt.Sprintf("%s\n\n%s: %s, with %s known. There is no room for more.\n", forge.Marker, Prose(r.Operation), Prose(r.Outcome),
		problem.Count(destructive, "destructive change"))
	if len(text) > limit {
		return forge.Marker[:min(len(forge.Marker), max(limit, 0))]
	}
	return text
}

type comment struct {
	Document
	depth
}

var icons = map[result.Outcome]string{
	result.Ready: "✅", result.Succeeded: "✅", result.Clean: "✅", result.Pending: "⏳", result.Running: "🔄", result.Superseded: "⏩",
	result.Blocked: "⛔", result.Different: "⛔", result.Failed: "❌", result.Incomplete: "❌",
}

func (c *comment) verdict(r forge.Report, parts []part) {
	c.Paragraph("%s", forge.Marker)
	c.Paragraph("## %s %s: %s", icons[r.Outcome], Prose(r.Operation), Prose(r.Outcome))
	c.message(r.Reason)
	c.moves(r.Verdict, nil)
	var facts []string
	if r.Revision != "" {
		facts = append(facts, "Commit "+Code(r.Revision.Short()))
	}
	if len(parts) > 0 && parts[0].name == "" && parts[0].link != "" {
		facts = append(facts, parts[0].linked())
	}
	c.Paragraph("%s", strings.Join(facts, " · "))
}

func (p part) linked() string {
	if p.After != "" && p.Run.Run == "" {
		return Link("The promotion", p.link)
	}
	return Link("Whole plans and logs", p.link)
}

func (c *comment) table(r forge.Report, p part) {
	if p.name != "" {
		c.Paragraph("### %s %s: %s", icons[p.Outcome], Code(p.name), Prose(p.Outcome))
	}
	if !p.counts && (p.Reason != r.Reason || len(r.Sections) > 1) {
		c.message(p.Reason)
	}
	if p.Next != r.Next {
		c.moves(p.Verdict, nil)
	}
	if len(p.Targets) > 0 {
		c.targetRows(p)
	}
	if p.TargetsOmitted > 0 {
		c.Paragraph("**Not listed here: %s, perhaps with destructive changes.**", problem.Count(p.TargetsOmitted, "more Target"))
	}
	if p.name != "" {
		c.Paragraph("%s", p.linked())
	}
}

func (c *comment) targetRows(p part) {
	c.Header("Target", "Outcome")
	shown := min(c.rows, len(p.Targets))
	for _, t := range p.Targets[:shown] {
		outcome := outline.Outcome(t)
		if awaits(t) {
			outcome = "Awaits approval"
		}
		c.Row(outline.TallyOf(t), cell, Code(t.Target), icons[t.Outcome]+" "+Prose(outcome))
	}
	if rest := p.Targets[shown:]; len(rest) > 0 && shown > 0 {
		c.Row(outline.TallyOf(rest...), cell, fmt.Sprintf("%d more", len(rest)), "")
	}
	if len(p.Targets) > 1 || shown == 0 {
		c.Row(p.tally, cell, fmt.Sprintf("**All %d**", len(p.Targets)), "")
	}
	c.WriteString("\n")
	if p.tally.Counts[0].Partial {
		c.Paragraph("A question mark means that something has not been planned.")
	}
}

// cell leaves a zero out, so that the eye finds what changes.
func cell(n outline.Count) string {
	switch {
	case n.N == 0 && !n.Partial:
		return ""
	case n.N > 0 && (n.Verb == change.Replace || n.Verb == change.Destroy):
		return "**" + n.String() + "**"
	}
	return n.String()
}
