package result

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/change"
	"pinion/internal/rules/discovery"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// RunID is a run's workflow ID.
type RunID string

// Execution tells one workflow from others that have had the same ID. A reset keeps it.
type Execution string

// RunKey is what the ledger keeps a run under.
type RunKey struct {
	Run       RunID     `json:"run"`
	Execution Execution `json:"execution,omitempty"`
}

// NewRunID names a run. The suffix tells it from others of its kind.
func NewRunID(op Operation, scope target.Scope, suffix string) RunID {
	if op == Promote {
		return RunID(fmt.Sprintf("promote/%s/%s", scope.Project, suffix))
	}
	return RunID(fmt.Sprintf("%s/%s/%s/%s", strings.ToLower(string(op)), scope.Project, scope.Environment, suffix))
}

// Names reports whether NewRunID has made an ID for this operation.
func (o Operation) Names(id RunID) bool {
	return strings.HasPrefix(string(id), strings.ToLower(string(o))+"/")
}

// Run is the result of one operation.
type Run struct {
	Operation Operation `json:"operation"`
	target.Scope
	RunKey
	Revision tree.Revision `json:"revision"`
	Verdict
	Details string   `json:"details"`
	Targets []Target `json:"targets"`
	// TargetsOmitted counts the Targets that only the ledger's copy of this result lists.
	TargetsOmitted int `json:"targets_omitted,omitempty"`

	Problems problem.List `json:"errors,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// WrongCall means that the request was at fault, and not the repository.
	WrongCall bool       `json:"wrong_call,omitempty"`
	Excluded  []Excluded `json:"excluded,omitempty"`
	// Stale names the consumers that a --target run left behind.
	Stale []target.Name `json:"stale,omitempty"`
	// Findings are Drift's.
	*discovery.Findings
	ObservedAt   time.Time `json:"observed_at,omitzero"`
	SupersededBy RunID     `json:"superseded_by,omitempty"`
	Replacement  *Run      `json:"replacement,omitempty"`

	// Environments are a promotion's, each behind the one that it follows. One whose Apply has not begun has no run.
	Environments []Run `json:"environments,omitempty"`
	// After is the environment that one of those follows, and Until is when its wait ends, if that is known.
	After target.Environment `json:"after,omitempty"`
	Until time.Time          `json:"until,omitzero"`
}

// Excluded is a row that Deploy or Destroy leaves alone.
type Excluded struct {
	Target target.Name `json:"target"`
	Reason string      `json:"reason"`
}

// Target is the result for one selected Target.
type Target struct {
	Target target.Name `json:"target"`
	Verdict
	Details         string          `json:"details"`
	Revision        tree.Revision   `json:"revision"`
	SelectedBecause string          `json:"selected_because"`
	DependsOn       []target.Name   `json:"depends_on"`
	StateKey        target.StateKey `json:"state_key"`
	Attempt         int             `json:"attempt,omitempty"`

	// ApplyStatus and ObservedAt are Drift's.
	ApplyStatus Outcome   `json:"apply_status,omitempty"`
	ObservedAt  time.Time `json:"observed_at,omitzero"`

	Uncertain    bool             `json:"uncertain"`
	InFlight     []change.Address `json:"in_flight,omitempty"`
	Deferred     bool             `json:"deferred"`
	SupersededBy RunID            `json:"superseded_by"`
	BlockedBy    target.Name      `json:"blocked_by,omitempty"`
	Warnings     []string         `json:"warnings,omitempty"`

	Changes []change.Change `json:"changes"`
	// ChangesOmitted counts the changes that only the ledger's copy of this result lists.
	ChangesOmitted int             `json:"changes_omitted,omitempty"`
	OutputChanges  []change.Output `json:"output_changes,omitempty"`
	// PlanText is the tool's own, masked.
	PlanText  string     `json:"plan_text,omitempty"`
	Playbooks []Playbook `json:"playbooks,omitempty"`
	Steps     []Step     `json:"steps"`
	Resolved  *Resolved  `json:"resolved,omitempty"`

	Reviewed
	Policy     *policy.Answer `json:"policy,omitempty"`
	Permission *grant.Draft   `json:"permission_file,omitempty"`
	Awaiting   *Awaited       `json:"awaiting,omitempty"`
	// Approval is the last decision, and ApprovedBy are all who have approved.
	Approval   *Approval `json:"approval,omitempty"`
	ApprovedBy []Person  `json:"approved_by,omitempty"`
}

// Plan is its changes to objects and outputs.
func (t Target) Plan() change.Plan { return change.Plan{Changes: t.Changes, Outputs: t.OutputChanges} }

// Playbook is what one playbook did or, in a preview, that it would run.
type Playbook struct {
	Path      string  `json:"path"`
	CheckMode bool    `json:"check_mode,omitempty"`
	Outcome   Outcome `json:"outcome,omitempty"`
	Hosts     []Host  `json:"hosts,omitempty"`
	Tasks     []Task  `json:"tasks,omitempty"`
}

// Changes reports whether it changed a host or, in check mode, would.
func (p Playbook) Changes() bool {
	return slices.ContainsFunc(p.Hosts, func(h Host) bool { return h.Changed > 0 })
}

// Host counts a playbook's tasks on one host.
type Host struct {
	Host        string `json:"host"`
	OK          int    `json:"ok"`
	Changed     int    `json:"changed"`
	Failed      int    `json:"failed"`
	Skipped     int    `json:"skipped"`
	Unreachable int    `json:"unreachable"`
}

// Task is one task on one host.
type Task struct {
	Task    string `json:"task"`
	Host    string `json:"host"`
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

// Conclude gives the run the worst of its Targets' outcomes, and a reason that names them.
func (r *Run) Conclude() {
	r.Outcome = worst(r.Operation, r.Targets)
	var parts []string
	for _, outcome := range slices.Backward(r.Operation.Outcomes()) {
		var names []target.Name
		for _, t := range r.Targets {
			if t.Outcome == outcome || outcome == r.Outcome && !t.Outcome.Final() {
				names = append(names, t.Target)
			}
		}
		if part := fmt.Sprintf("%d %s", len(names), outcome); len(names) > 0 && outcome.Good() {
			parts = append(parts, part)
		} else if len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", part, problem.Some(names, 5)))
		}
	}
	if len(parts) > 0 {
		r.Reason = strings.Join(parts, ", ") + "."
	}
	if r.Findings != nil {
		r.concludeDiscovery()
	}
}

func (r *Run) concludeDiscovery() {
	unmanaged := 0
	var partial []string
	for _, scope := range r.Coverage.Scopes {
		if unmanaged += scope.Unmanaged; !scope.Complete {
			partial = append(partial, scope.Name)
		}
	}
	if unmanaged > 0 {
		r.Reason += " " + problem.Count(unmanaged, "unmanaged object") + "."
		if r.Next = "Import each unmanaged object into a Target, delete it, or exclude it in pinion.yaml with a reason."; r.Outcome == Clean {
			r.Outcome = Different
		}
	}
	if len(partial) > 0 {
		r.Outcome, r.Reason = Incomplete, fmt.Sprintf("%s Discovery is incomplete: %s.", r.Reason, problem.Some(partial, 5))
		r.Next = strings.TrimSpace("The result shows the error of each incomplete scope. Fix that scope's command or credentials under discovery in pinion.yaml, and run Drift again. " + r.Next)
	}
}

// Filled has empty lists where the JSON promises lists.
func (t Target) Filled() Target {
	t.DependsOn = append([]target.Name{}, t.DependsOn...)
	t.Changes = append([]change.Change{}, t.Changes...)
	t.Steps = append([]Step{}, t.Steps...)
	return t
}

// Warn adds the warnings that the result does not have yet.
func (t *Target) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(t.Warnings, warning) {
			t.Warnings = append(t.Warnings, warning)
		}
	}
}
