// Package job holds the messages between workflows and activities. They are stored in workflow histories, so
// they hold references and short summaries: never a secret, a plan or a log.
package job

import (
	"time"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// Queue is a Temporal task queue.
type Queue string

// The shared task queues.
const (
	MainQueue Queue = "pinion"
	// PlanQueue takes the work that needs only read-only credentials.
	PlanQueue Queue = "pinion-plan"
)

// Request is the input of every operation.
type Request struct {
	Project     target.Project     `json:"project"`
	Environment target.Environment `json:"environment"`
	// Ref is a branch, tag or commit; by default, main.
	Ref     string        `json:"ref"`
	Targets []target.Name `json:"targets"`
	All     bool          `json:"all"`
}

// Start is a request as one workflow received it.
type Start struct {
	Request
	Operation result.Operation `json:"operation"`
	Run       result.RunID     `json:"run"`
	// Execution tells this workflow from an earlier one with the same ID. A reset keeps it.
	Execution string `json:"execution"`
}

// Run is a request with its commit pinned.
type Run struct {
	Operation result.Operation `json:"operation"`
	target.Scope
	ID       result.RunID  `json:"run"`
	Revision tree.Revision `json:"revision"`
	// Started is by the ledger's clock, as leases are.
	Started time.Time `json:"started"`
	// Departed are the Targets that left the registry while holding objects.
	Departed []target.Name `json:"departed,omitempty"`
	Limits   Limits        `json:"limits"`
}

const (
	// MaxParallel bounds the Targets that one run has going, well under Temporal's 2,000 pending children.
	MaxParallel = 500
	// MaxSelection bounds a Selection's JSON, under Temporal's 2 MiB for a payload.
	MaxSelection = 3 << 19
)

// Selection is a run's work.
type Selection struct {
	Run Run `json:"run"`
	// Verdict stops the run before any Target starts.
	Verdict   result.Verdict `json:"verdict,omitzero"`
	Problems  problem.List   `json:"problems,omitempty"`
	WrongCall bool           `json:"wrong_call,omitempty"`
	Details   string         `json:"details"`

	Items    Packed[Item] `json:"items,omitempty"`
	Parallel int          `json:"parallel,omitempty"`
	// Settled are the Targets whose result is known without starting them.
	Settled  Packed[result.Target]   `json:"settled,omitempty"`
	Excluded Packed[result.Excluded] `json:"excluded,omitempty"`
	// Discovers means that Drift has scopes to list.
	Discovers bool `json:"discovers,omitempty"`
	// WhyNone explains a run that ends with no Target selected.
	WhyNone string `json:"why_none,omitempty"`
}

// Item is a Target that the run may have to work on.
type Item struct {
	Name target.Name `json:"target"`
	// Because is "" for a consumer, which is looked at again once its upstreams have finished.
	Because string `json:"because,omitempty"`
	// Consumer stays set when the look has given such an item its reason.
	Consumer bool `json:"consumer,omitempty"`
	// After are the items that must finish first.
	After []target.Name `json:"after,omitempty"`
	// Named is set by --target, and Forced by that or --all.
	Named  bool `json:"named,omitempty"`
	Forced bool `json:"forced,omitempty"`
	// Renames is the departed Target whose state key this one declares.
	Renames target.Name `json:"renames,omitempty"`
	// Behind means that main has changed this Target since the planned commit left it.
	Behind bool `json:"behind,omitempty"`
}

// Work is one Target of one run.
type Work struct {
	Run  Run  `json:"run"`
	Item Item `json:"item"`
	// Declaration is resolved by the look that precedes the work.
	Declaration target.Declaration `json:"declaration,omitzero"`
}

// ID names the Target.
func (w Work) ID() target.ID { return w.Run.Scope.ID(w.Item.Name) }

// TearsDown reports whether the work destroys all that the Target manages.
func (w Work) TearsDown() bool { return w.Run.Operation == result.Destroy || w.Declaration.Retire }

// Verifies reports whether there is anything to check after the writes.
func (w Work) Verifies() bool {
	return w.Declaration.Checks+w.Declaration.Services > 0 && !w.TearsDown()
}

// Result begins the Target's result.
func (w Work) Result(v result.Verdict) result.Target {
	return result.Target{
		Target: w.Item.Name, Verdict: v, Revision: w.Run.Revision, SelectedBecause: w.Item.Because,
		DependsOn: w.Declaration.DependsOn, StateKey: w.Declaration.StateKey,
	}.Filled()
}

// Look is how a Target stands when its turn comes.
type Look struct {
	// Because is "" if there is nothing to do after all.
	Because     string             `json:"because,omitempty"`
	Declaration target.Declaration `json:"declaration,omitzero"`
	// Current means that another run has done the work since this one selected it.
	Current bool `json:"current,omitempty"`
	// Wait is Pending while another run holds this Target's slot, or that of one which it must follow.
	Wait result.Verdict `json:"wait,omitzero"`
}

// Attempt is work under an open attempt.
type Attempt struct {
	Work
	Number int           `json:"attempt"`
	Holder record.Holder `json:"holder"`
	// Consents are the reasons for an approval that were found before planning.
	Consents []string `json:"consents,omitempty"`
	// Approved is the digest that has been approved, if any.
	Approved digest.Digest `json:"approved,omitempty"`
}

// Opening is the answer to opening an attempt.
type Opening struct {
	Number int `json:"attempt,omitempty"`
	// Holder comes back through the history, so that a reset to a later point goes on with the same attempt.
	Holder record.Holder `json:"holder,omitempty"`
	// Wait is Pending while an earlier attempt's step holds a live lease.
	Wait result.Verdict `json:"wait,omitzero"`
}

// Admission is the answer to checking the revision and the prerequisites.
type Admission struct {
	Verdict   result.Verdict `json:"verdict,omitzero"`
	BlockedBy target.Name    `json:"blocked_by,omitempty"`
	Consents  []string       `json:"consents,omitempty"`
}

// Preview is what planning found.
type Preview struct {
	// Verdict is a failure to prepare or to plan, and Step the step that it belongs to.
	Verdict result.Verdict  `json:"verdict,omitzero"`
	Step    result.StepName `json:"step,omitempty"`

	Permission result.Verdict  `json:"permission,omitzero"`
	Consents   []string        `json:"consents,omitempty"`
	Digest     digest.Digest   `json:"digest,omitempty"`
	Tally      string          `json:"tally,omitempty"`
	Changes    []change.Change `json:"changes,omitempty"`
	// Saved is absent when there is nothing to apply, or when the plan may not be applied yet.
	Saved       *SavedPlan          `json:"saved,omitempty"`
	Delegations []record.Delegation `json:"delegations,omitempty"`
	// Releases are the Serverless child's steps.
	Releases []result.StepName `json:"releases,omitempty"`
}

// Awaits reports whether the preview cannot be carried out without an approval.
func (p Preview) Awaits() bool { return len(p.Consents) > 0 }

// SavedPlan lies on one worker, which alone listens on Queue.
type SavedPlan struct {
	// Queue is "" if the write has already begun, and can only be observed.
	Queue Queue         `json:"queue"`
	ID    record.PlanID `json:"id"`
}

// Write is one step of an attempt.
type Write struct {
	Attempt
	Step     result.StepName   `json:"step"`
	Saved    *SavedPlan        `json:"saved,omitempty"`
	Playbook string            `json:"playbook,omitempty"`
	Releases []result.StepName `json:"releases,omitempty"`

	Delegations []record.Delegation `json:"delegations,omitempty"`
	// Resource is the delegated one in question, and Waiter the workflow that a callback on it should wake.
	Resource string `json:"resource,omitempty"`
	Waiter   string `json:"waiter,omitempty"`
}

// Announcement is an approval that a slot has begun to wait for.
type Announcement struct {
	Work
	Awaited result.Awaited `json:"awaited"`
}

// Delivered is a child workflow's result.
type Delivered struct {
	Verdict result.Verdict `json:"verdict,omitzero"`
	Steps   []result.Step  `json:"steps,omitempty"`
	// PlanLost means that the saved plan went with its worker, before any write.
	PlanLost bool `json:"plan_lost,omitempty"`
}

// Ending is an attempt's result as its slot saw it.
type Ending struct {
	Attempt
	Result result.Target `json:"result"`
}

// Loss is a Target whose workflow ended without a result.
type Loss struct {
	Work
	Cause string `json:"cause"`
}

// Conclusion is a run's result on its way to the ledger.
type Conclusion struct {
	Run    Run        `json:"run"`
	Result result.Run `json:"result"`
	// Named are the Targets of a --target run.
	Named []target.Name `json:"named,omitempty"`
}

// Concluded is what the ledger adds to a run's result.
type Concluded struct {
	Stale []target.Name `json:"stale,omitempty"`
	// Unsent says why a notice could not be sent.
	Unsent string `json:"unsent,omitempty"`
}

// Handover asks for the Apply that takes over from a Superseded one.
type Handover struct {
	Run     Run     `json:"run"`
	Request Request `json:"request"`
}
