package render

import (
	"cmp"
	"fmt"
	"strings"

	"pinion/internal/app/outline"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Run writes a run's summary. What needs attention comes last, where a terminal leaves it in view.
func (p Page) Run(run result.Run, d Depth) {
	for _, env := range run.Environments {
		p.Run(env, d)
		fmt.Fprintln(p)
	}
	for _, good := range []bool{true, false} {
		for _, t := range run.Targets {
			if t.Outcome.Good() == good {
				p.target(string(run.Operation)+" / "+string(t.Target), t, d, result.ShowIn(run.Run, run.ID(t.Target)))
				fmt.Fprintln(p)
			}
		}
	}
	if run.Findings != nil {
		p.findings(*run.Findings, d)
	}
	p.Problems(run.Problems)
	for _, e := range run.Excluded {
		p.line(0, fmt.Sprintf("Left out %s: %s.", e.Target, e.Reason))
	}
	if run.TargetsOmitted > 0 {
		p.line(0, fmt.Sprintf("%s more: starter show --run %s", problem.Count(run.TargetsOmitted, "Target"), run.Run))
	}
	if len(run.Stale) > 0 {
		p.line(0, fmt.Sprintf("Left stale, until the next Apply: %s.", problem.Some(run.Stale, 30)))
	}
	p.Verdict(run)
	if run.Replacement != nil {
		fmt.Fprintln(p)
		p.Run(*run.Replacement, d)
	}
}

// Verdict writes a run's last lines.
func (p Page) Verdict(run result.Run) {
	title := strings.TrimSuffix(fmt.Sprintf("%s %s/%s", run.Operation, run.Project, run.Environment), "/")
	if run.Revision != "" {
		title += " at " + run.Revision.Short()
	}
	fmt.Fprintf(p, "%s: %s\n", inert(title), p.outcome(run.Outcome))
	p.verdict(run.Verdict)
	for _, warning := range run.Warnings {
		p.line(2, "Warning: "+warning)
	}
	if run.Details != "" && len(run.Targets) > 0 {
		p.line(2, "Details: "+run.Details)
	}
}

func (p Page) verdict(v result.Verdict) {
	for _, text := range []string{v.Reason, v.Next} {
		if text != "" {
			p.line(2, text)
		}
	}
}

// Problems lists faults in declarations.
func (p Page) Problems(problems problem.List) {
	for _, fault := range problems {
		p.line(0, fmt.Sprintf("%s: %s", fault.Place, fault.Cause))
		p.line(2, fault.Remedy)
	}
}

func (p Page) target(title string, t result.Target, d Depth, whole result.Call) {
	fmt.Fprintf(p, "%s: %s\n", inert(title), p.outcome(t.Outcome))
	var context []string
	if t.ApplyStatus != "" {
		context = append(context, fmt.Sprintf("Its Apply status is %s.", t.ApplyStatus))
	} else if t.SelectedBecause != "" {
		context = append(context, "Selected because "+t.SelectedBecause+".")
	}
	if len(t.DependsOn) > 0 {
		context = append(context, "Depends on "+problem.Some(t.DependsOn, 10)+".")
	}
	if len(context) > 0 {
		p.line(2, strings.Join(context, " "))
	}
	// Whoever is to permit a plan has to read it.
	if d == Outline && t.Outcome == result.Blocked {
		d = Glance
	}
	p.plan(t, d, whole.Line(p.Flags))
	for _, playbook := range t.Playbooks {
		p.playbook(playbook, d)
	}
	p.review(t.Reviewed, d)
	if a := t.Approval; a != nil && a.Approved {
		names := []string{}
		for _, person := range t.ApprovedBy {
			names = append(names, person.String())
		}
		p.line(2, fmt.Sprintf("Approved by %s, with the digest %s.", cmp.Or(strings.Join(names, " and "), a.By), a.Digest.Short()))
	}
	for _, warning := range t.Warnings {
		p.line(2, "Warning: "+warning)
	}
	p.verdict(t.Verdict)
}

func (p Page) playbook(playbook result.Playbook, d Depth) {
	p.line(4, outline.Playbook(playbook))
	for _, h := range playbook.Hosts {
		p.line(8, outline.Host(h))
	}
	for _, t := range playbook.Tasks {
		if d == Whole {
			p.line(8, strings.TrimSpace(fmt.Sprintf("%s on %s: %s %s", t.Task, t.Host, t.Status, t.Message)))
		}
	}
}

// Detail writes all that is stored of one Target in one run.
func (p Page) Detail(d job.Detail) {
	p.target(fmt.Sprintf("%s in %s at %s", d.Target.Target, d.Run, d.Revision.Short()), d.Target, Whole, result.ShowRun(d.Run))
	steps := outline.Steps(d.Target)
	if len(steps) > 0 {
		p.line(0, "\nSteps")
	}
	for _, step := range steps {
		fmt.Fprintf(p, "  %s: %s\n", inert(string(step.Name)), p.outcome(step.Outcome))
	}
	for _, log := range d.Logs {
		p.line(0, "\nLog of "+string(log.Step))
		p.line(2, log.Text)
	}
}

// Awaited writes what an approver decides on. Without the ledger's copy of the plan, it has only the foremost changes.
func (p Page) Awaited(id target.ID, s job.SlotStatus) {
	p.line(0, fmt.Sprintf("%s / %s at %s needs an approval: %s.", s.Operation, id.Name, s.Revision.Short(), strings.Join(s.Awaiting.Because, "; ")))
	whole := result.ShowIn(s.Run, id).Line(p.Flags)
	p.plan(s.Target, Glance, whole)
	p.review(s.Reviewed, Glance)
	for _, warning := range s.Warnings {
		p.line(2, "Warning: "+warning)
	}
	p.line(2, "In all: "+s.Awaiting.Plan+". "+s.Awaiting.Who()+"\nTo read the plan: "+whole)
}

// LogPiece writes a stretch of a log, under a heading if it begins another step.
func (p Page) LogPiece(piece job.LogPiece, previous result.StepName) {
	if piece.Step != previous {
		p.line(0, "Log of "+string(piece.Step))
	}
	if piece.Skipped > 0 {
		p.line(2, fmt.Sprintf("[%d bytes left out]", piece.Skipped))
	}
	p.line(2, piece.Text)
}
