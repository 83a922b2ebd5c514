package markdown

import (
	"fmt"
	"slices"
	"strings"

	"pinion/internal/app/outline"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

// attention writes what stands between the tables and the plans. None of it is folded.
func (c *comment) attention(r forge.Report, parts []part) {
	for _, p := range parts {
		c.problems(p)
		needy := slices.DeleteFunc(slices.Clone(p.Targets), func(t result.Target) bool { return !outline.NeedsPerson(t) })
		for _, t := range needy[:min(len(needy), c.targets)] {
			c.target(p, t)
		}
		if more := len(needy) - c.targets; more > 0 {
			c.Paragraph("**There is no room here for %s needing attention.** %s", problem.Count(more, "more Target"), p.linked())
		}
	}
	for _, p := range parts {
		c.destructions(p)
		c.differences(p)
	}
	c.list("⚠️ Warnings", warnings(parts))
	c.list("Review and approval", reviews(parts))
	c.list("Superseded", superseded(parts))
	var notes []remark
	for _, note := range r.Notes {
		notes = append(notes, remark{text: note})
	}
	c.list("Commands that had no effect", notes)
}

func (c *comment) clip(text string) string {
	if len(text) <= c.text {
		return text
	}
	return problem.Clip(text, c.text) + " (cut short)"
}

// message lets a sentence wrap. What follows it, such as a program's error, keeps its layout.
func (c *comment) message(text string) {
	first, rest, _ := strings.Cut(strings.TrimSpace(c.clip(text)), "\n")
	c.Paragraph("%s", Prose(first))
	c.Block(Text, rest)
}

func (c *comment) moves(v result.Verdict, draft *grant.Draft) {
	for _, move := range outline.Moves(v, draft) {
		c.message(move.Advice)
		c.Block(Text, c.clip(move.Command))
		// Half of a permission file would look like a whole one.
		if len(move.File) > c.file {
			c.Paragraph("The file is too long for this comment. The run's page has it, and `starter show` prints it.")
		} else {
			c.Block(YAML, move.File)
		}
	}
}

func (c *comment) problems(p part) {
	var faults []remark
	for _, fault := range p.Problems {
		faults = append(faults, remark{text: fault.Cause + " " + fault.Remedy})
		if fault.File != "" {
			faults[len(faults)-1].about = []string{fault.Place.String()}
		}
	}
	c.list("❌ "+problem.Count(len(faults), "error")+" in the declarations"+p.of(), faults)
}

// of ends a heading that is about one environment.
func (p part) of() string {
	if p.name == "" {
		return ""
	}
	return " (" + Code(p.name) + ")"
}

func awaits(t result.Target) bool { return t.Awaiting != nil && !t.Outcome.Final() }

func (c *comment) target(p part, t result.Target) {
	if awaits(t) {
		c.approval(p, t)
		return
	}
	c.Paragraph("#### %s %s: %s", icons[t.Outcome], Code(p.title(t.Target)), Prose(t.Outcome))
	if t.Cause != result.PolicyDenied {
		c.message(t.Reason)
	} else {
		for line := range strings.Lines(c.clip(t.Reason)) {
			if strings.HasPrefix(line, "  ") && strings.TrimSpace(line) != "" {
				c.Paragraph("> %s", Prose(line))
			} else {
				c.Paragraph("%s", Prose(line))
			}
		}
	}
	c.moves(t.Verdict, t.Permission)
}

func (c *comment) approval(p part, t result.Target) {
	a := t.Awaiting
	c.Paragraph("#### ✋ %s awaits an approval", Code(p.title(t.Target)))
	c.Paragraph("%s %s", Prose(c.clip(fmt.Sprintf("Its plan (%s) waits because %s.", a.Plan, strings.Join(a.Because, "; ")))), Prose(c.clip(a.Who())))
	if !a.Until.IsZero() {
		c.Paragraph("It is Blocked if nobody decides by %s.", a.Until.UTC().Format("2 January 2006, 15:04 UTC"))
	}
	lead := "Read the plan. To approve it, run:"
	if len(a.Approvers) == 0 || slices.ContainsFunc(a.Approvers, func(person approval.Approver) bool { return person.Login != "" }) {
		c.Paragraph("Read the plan. To approve it, post this as a new comment:")
		c.Block(Text, fmt.Sprintf("/pinion approve %s %s", oneLine(string(t.Target), 200), oneLine(string(a.Digest), 200)))
		lead = "Or run:"
	}
	c.Paragraph("%s", lead)
	c.Block(Text, oneLine(result.Approve(p.ID(t.Target), a.Digest).String(), 1000))
}

// destructions lists them whether or not they are permitted, so that no fold and no cut of a plan hides one.
func (c *comment) destructions(p part) {
	var lines []string
	omitted := 0
	for _, t := range p.Targets {
		omitted += t.ChangesOmitted
		for _, change := range t.Changes {
			if change.Destructive() && len(lines) < c.destructive {
				lines = append(lines, "- "+oneLine(string(t.Target), 200)+": "+ChangeLines(change, 0)[0])
			}
		}
	}
	if len(lines) > 0 {
		c.Paragraph("#### %s%s", problem.Count(p.tally.Destructive, "destructive change"), p.of())
		c.Block(Diff, lines...)
	}
	if more := p.tally.Destructive - len(lines); more > 0 {
		c.Paragraph("**There is no room here for %s.** %s", problem.Count(more, "more destructive change"), p.linked())
	}
	if omitted > 0 {
		c.Paragraph("**Not listed here%s: %s, perhaps destructive.** %s", p.of(), problem.Count(omitted, "more change"), p.linked())
	}
}

func (c *comment) differences(p part) {
	var found []remark
	for _, t := range p.Targets {
		about := []string{string(t.Target)}
		for _, d := range t.Differences {
			if d.Seen == "" {
				found = append(found, remark{about: about, text: d.Now + " was not in the reviewed plan."})
			} else {
				found = append(found, remark{about: about, text: string(d.Address), seen: d.Seen, now: d.Now})
			}
		}
		if t.Review == result.Differs && len(t.Differences) == 0 {
			found = append(found, remark{about: about, text: "It differs in " + problem.Some(t.Unreviewed, 10) + "."})
		} else if t.Review == result.NoReview && len(t.Unreviewed) > 0 {
			found = append(found, remark{about: about, text: "No Plan of this was reviewed: " + problem.Some(t.Unreviewed, 10) + "."})
		}
	}
	c.list("⚠️ Not as reviewed"+p.of(), found)
}
