package render

import (
	"fmt"

	"pinion/internal/parse/plantext"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

// Depth says how much of a plan is shown.
type Depth struct{ changes, attributes, width, text int }

// The depths. Whatever the depth, no Destroy or Replace is left out of the list.
var (
	// Outline names the changes.
	Outline = Depth{changes: 30}
	// Glance adds some screens of the tool's text, and the first values of each service.
	Glance = Depth{changes: 30, attributes: 12, width: 80, text: 24 << 10}
	// Whole is everything that is stored.
	Whole = Depth{changes: 1 << 30, attributes: 1 << 30, width: 1 << 30, text: 1 << 30}
)

// Changes lists a plan's changes, with the values that the tool's text does not show.
func (p Page) Changes(indent int, plan change.Plan, d Depth) { p.changes(indent, plan, d, true) }

func (p Page) changes(indent int, plan change.Plan, d Depth, outputValues bool) {
	destructive := len(plan.Addresses(change.Change.Destructive))
	shown := change.Foremost(plan.Changes, max(d.changes, destructive))
	for _, c := range shown {
		p.line(indent, c.Headline())
		// What an object holds is of little interest when all of it comes or goes.
		if d == Whole || d != Outline && (c.Has(change.Update) || c.Has(change.Replace)) {
			for _, line := range c.Lines(d.attributes, d.width) {
				p.line(indent+4, line)
			}
		}
	}
	if more := len(plan.Changes) - len(shown); more > 0 {
		p.line(indent, fmt.Sprintf("and %s, none of them destructive", problem.Count(more, "more change")))
	}
	for _, o := range plan.Outputs[:min(len(plan.Outputs), d.changes)] {
		if d == Outline || !outputValues {
			o.Before, o.After = "", ""
		}
		p.line(indent, change.Attribute{Path: "Output " + o.Name, Before: o.Before, After: o.After}.Line(d.width))
	}
}

// plan writes the six verbs, and under them the tool's own text. Whole is the command that prints all of that.
func (p Page) plan(t result.Target, d Depth, whole string) {
	p.changes(4, t.Plan(), d, t.PlanText == "")
	if t.ChangesOmitted > 0 {
		p.line(4, fmt.Sprintf("and %s: %s", problem.Count(t.ChangesOmitted, "more change"), whole))
	}
	if t.PlanText != "" && d != Outline {
		text := plantext.Cut(t.PlanText, d.text)
		if text != t.PlanText {
			text += "\nFor all of it: " + whole
		}
		p.line(4, "\n"+text)
		fmt.Fprintln(p)
	}
}

// review writes how an Apply's plan compares with the reviewed one.
func (p Page) review(r result.Reviewed, d Depth) {
	switch r.Review {
	case result.Matches:
		p.line(2, fmt.Sprintf("The plan matches the one that was reviewed in %s.", r.ReviewedIn))
	case result.Differs:
		p.line(2, "Not as reviewed:")
	}
	for _, difference := range r.Differences[:min(len(r.Differences), d.changes)] {
		p.line(4, difference.String())
	}
	if more := len(r.Differences) - d.changes; more > 0 {
		p.line(4, "and "+problem.Count(more, "more difference"))
	}
}
