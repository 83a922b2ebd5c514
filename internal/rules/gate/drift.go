package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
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
	r, plan, judged := look.Record, t.Plan(), PolicyVerdict(*cmp.Or(t.Policy, &policy.Answer{}))
	var found []string
	different := result.Verdict{Outcome: result.Different}.ThenRun(result.Apply.Named(c.ID()), "To keep a difference, change the configuration to match it and merge that. To undo the rest:")
	for _, v := range look.Waiting {
		found, different.Next, different.Remedy = append(found, v.Reason), v.Next, v.Remedy
	}
	if !plan.Empty() {
		found = append(found, "Apply would make: "+plan.Tally()+".")
	}
	for _, p := range t.Playbooks {
		if p.Changes() {
			found = append(found, "The playbook "+p.Path+" would change a host.")
		}
	}
	if judged.Cause == result.PolicyDenied {
		if len(found) == 0 {
			different = different.Then("%s", judged.Next)
		}
		found, different.Cause = append(found, judged.Reason), judged.Cause
	}
	if unchecked := slices.DeleteFunc(slices.Clone(t.Playbooks), func(p result.Playbook) bool { return p.CheckMode }); len(unchecked) > 0 {
		t.Warnings = append(t.Warnings, "Not compared: "+problem.Count(len(unchecked), "playbook")+", not run in check mode.")
	}
	switch {
	case look.Overlapped:
		t.Verdict = result.Incomplete.Because("An attempt was running while Drift compared this Target.").Then("Run Drift again once it has ended.")
	case look.Failure.Stops():
		t.Verdict = look.Failure.As(result.Incomplete)
	case judged.Cause == result.PolicyBroken:
		t.Verdict = judged.As(result.Incomplete)
	case r.Uncertain != nil:
		t.Verdict, t.Uncertain = Doubt(result.Apply, c.ID(), *r.Uncertain).As(result.Incomplete), true
	case len(found) > 0:
		t.Verdict = different
	default:
		t.Verdict = result.Clean.Because("It matches main.")
	}
	t.Reason = strings.TrimSpace(t.Reason + " " + strings.Join(found, " "))
	t.ObservedAt, t.Steps = look.At, []result.Step{{Name: result.Compare, Outcome: t.Outcome}}
	t.ApplyStatus = c.applyStatus(r, look.Overlapped)
	return t.Filled()
}

func (c Case) applyStatus(r record.Record, overlapped bool) result.Outcome {
	records := record.Records{}
	maps.Copy(records, c.Records)
	records[c.Item.Name] = r
	return Status(c.ID(), records, Head{Catalog: c.Catalog}, overlapped && r.Open != nil).Outcome
}
