package result

import (
	"encoding/json"
	"slices"

	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
)

// Fit keeps a run's result inside Temporal's limit on a payload. Targets that went well are left out first.
func (r Run) Fit() Run { return r.fit(briefRun) }

func (r Run) fit(room int) Run {
	r.Environments = slices.Clone(r.Environments)
	for i, env := range r.Environments {
		r.Environments[i] = env.fit(room / len(r.Environments))
	}
	keep := make([]bool, len(r.Targets))
	for _, good := range []bool{false, true} {
		for i, t := range r.Targets {
			if t.Outcome.Good() == good && room > 0 {
				encoded, _ := json.Marshal(t)
				room, keep[i] = room-len(encoded), true
			}
		}
	}
	all := r.Targets
	r.Targets = make([]Target, 0, len(all))
	for i, t := range all {
		if keep[i] {
			r.Targets = append(r.Targets, t)
		}
	}
	r.TargetsOmitted = len(all) - len(r.Targets)
	return r
}

// Brief limits, so that a history holds summaries and never a plan or a log.
const (
	briefChanges  = 25
	briefWarnings = 5
	briefText     = 4 << 10
	briefRun      = 1 << 20
)

// Brief is the form of a result that a workflow history holds: no values, and few changes.
func (t Target) Brief() Target {
	kept := change.Foremost(t.Changes, briefChanges)
	for i := range kept {
		kept[i].Attributes, kept[i].InText = nil, false
	}
	t.Changes, t.ChangesOmitted = kept, t.ChangesOmitted+len(t.Changes)-len(kept)
	t.OutputChanges = slices.Clone(t.OutputChanges[:min(len(t.OutputChanges), briefChanges)])
	for i, o := range t.OutputChanges {
		t.OutputChanges[i] = change.Output{Name: o.Name}
	}
	t.Playbooks = slices.Clone(t.Playbooks)
	for i, p := range t.Playbooks {
		t.Playbooks[i].Hosts, t.Playbooks[i].Tasks = p.Hosts[:min(len(p.Hosts), briefChanges)], nil
	}
	t.Resolved, t.Warnings = nil, slices.Clone(t.Warnings[:min(len(t.Warnings), briefWarnings)])
	t.PlanText, t.Policy, t.Differences, t.Unreviewed = "", nil, nil, t.Unreviewed[:min(len(t.Unreviewed), briefChanges)]
	t.InFlight = t.InFlight[:min(len(t.InFlight), briefChanges)]
	t.Reason = problem.Clip(t.Reason, briefText)
	if len(t.Next) > briefText {
		t.Verdict, t.Permission = t.ThenRun(Call{Command: ShowCommand, Target: t.Target}, "The instructions are too long to show here. To print them:"), nil
	}
	return t.Filled()
}
