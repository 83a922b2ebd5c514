package gate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pinion/internal/change"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
)

// Comparison is how a look at one Target went.
type Comparison struct {
	// Record is as it stood after the look.
	Record     record.Record
	Overlapped bool
	// Failure is whatever cut the look short.
	Failure result.Verdict
	// Waiting has a verdict on each delegated resource that is not as the Target needs it.
	Waiting []result.Verdict
	At      time.Time
}

// Compared gives a Target's differences their verdict. Only a whole, undisturbed look can be Clean or Different.
func (c Case) Compared(t result.Target, look Comparison) result.Target {
	r, plan := look.Record, change.Plan{Changes: t.Changes, Outputs: t.OutputChanges}
	var found []string
	next := "Merge what should stay. To put the rest back: " + Command(result.Apply, c.ID())
	for _, v := range look.Waiting {
		found, next = append(found, v.Reason), v.Next
	}
	if !plan.Empty() {
		found = append(found, "Apply would make: "+plan.Tally()+".")
	}
	for _, p := range t.Playbooks {
		if p.Changes() {
			found = append(found, "The playbook "+p.Path+" would change a host.")
		}
	}
	if unchecked := slices.DeleteFunc(slices.Clone(t.Playbooks), func(p result.Playbook) bool { return p.CheckMode }); len(unchecked) > 0 {
		t.Warnings = append(t.Warnings, "Not compared: "+problem.Count(len(unchecked), "playbook")+", not run in check mode.")
	}
	switch {
	case look.Overlapped:
		t.Verdict = result.Incomplete.Because("An attempt overlapped the look.").Then("Run Drift again once it has ended.")
	case look.Failure.Stops():
		t.Verdict = result.Verdict{Outcome: result.Incomplete, Reason: look.Failure.Reason, Next: look.Failure.Next}
	case r.Uncertain != nil:
		t.Verdict, t.Uncertain = Doubt(result.Apply, c.ID(), *r.Uncertain), true
		t.Outcome = result.Incomplete
	case len(found) > 0:
		t.Verdict = result.Verdict{Outcome: result.Different, Next: next}
	default:
		t.Verdict = result.Clean.Because("It matches main.")
	}
	t.Reason = strings.TrimSpace(t.Reason + " " + strings.Join(found, " "))
	t.ObservedAt, t.Steps = look.At, []result.Step{{Name: result.Compare, Outcome: t.Outcome}}
	t.ApplyStatus = c.applyStatus(r, look.Overlapped)
	return t.Filled()
}

// applyStatus is Pending for a Target that has not failed, and is not current either.
func (c Case) applyStatus(r record.Record, overlapped bool) result.Outcome {
	if r.Open == nil && r.Latest == nil {
		return result.Pending
	}
	records := record.Records{c.Item.Name: r}
	for name, other := range c.Records {
		if name != c.Item.Name {
			records[name] = other
		}
	}
	status := Standing(c.ID(), r, overlapped && r.Open != nil).Outcome
	if status.Good() && c.Catalog.Outstanding(c.Item.Name, records, nil) != "" {
		return result.Pending
	}
	return cmp.Or(status, result.Pending)
}
