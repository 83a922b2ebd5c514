package gate

import (
	"slices"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Subject is what the policies are told beside the tool's plan.
func (c Case) Subject(f Findings) policy.Subject {
	t := c.Target()
	s := policy.Subject{
		Operation: string(c.Run.Operation), Project: c.Run.Project, Environment: c.Run.Environment, Target: c.Item.Name, Revision: c.Run.Revision,
		Attributes: target.Merged(t.Implicit, t.Attributes), Steps: []policy.Step{},
	}
	among := func(plan change.Plan, is func(change.Change) bool) []change.Change {
		return slices.DeleteFunc(append([]change.Change{}, plan.Changes...), func(ch change.Change) bool { return !is(ch) })
	}
	for _, p := range f.Playbooks {
		s.Steps = append(s.Steps, policy.Step{Kind: "playbook", Name: p.Path, Changes: []change.Change{}})
	}
	for _, d := range f.Delegations {
		if d.Step != "" {
			changes := among(f.Requests, func(ch change.Change) bool { return string(ch.Address) == "delegated."+d.Name })
			s.Steps = append(s.Steps, policy.Step{Kind: "delegated", Name: d.Name, Changes: changes})
		}
	}
	for _, r := range f.Releases {
		changes := among(f.Services, func(ch change.Change) bool { return slices.Contains(r.Addresses, ch.Address) })
		s.Steps = append(s.Steps, policy.Step{Kind: string(r.Unit.Kind), Name: r.Unit.Name, Spec: r.Unit.Spec, Changes: changes})
	}
	return s
}

// PolicyVerdict stops a plan that the policies deny, or could not judge.
func PolicyVerdict(a policy.Answer) result.Verdict {
	switch {
	case len(a.Faults) > 0:
		return result.Blocked.For(result.PolicyBroken, "A policy on main could not judge the plan. %s: %s", a.Faults[0].Place, a.Faults[0].Cause).
			Then("%s Then merge that, and run again.", a.Faults[0].Remedy)
	case len(a.Deny) > 0:
		return result.Blocked.For(result.PolicyDenied, "A policy denies the plan:\n  %s", strings.Join(a.Deny, "\n  ")).
			Then("Change the configuration as the policy's message asks. If the policy is wrong, first merge a change to it, under %s/ on main.", policy.Dir)
	}
	return result.Verdict{}
}

// PolicyWarnings words the messages of warn.
func PolicyWarnings(a policy.Answer) (warnings []string) {
	for _, message := range a.Warn {
		warnings = append(warnings, "A policy warns: "+message)
	}
	return warnings
}

// judgePolicy puts a policy before a missing grant, since no permission file would help.
func (c Case) judgePolicy(f Findings, j *Judgement) {
	if v := PolicyVerdict(f.Policy); v.Stops() {
		if j.Permission.Stops() {
			v.Reason += "\n" + j.Permission.Reason
		}
		j.Permission = v
	}
	j.Warnings = append(j.Warnings, PolicyWarnings(f.Policy)...)
	if c.changes(f) {
		for _, message := range f.Policy.NeedsApproval {
			j.ApprovalReasons = append(j.ApprovalReasons, "a policy asks for one: "+strings.TrimSuffix(message, "."))
		}
	}
}
