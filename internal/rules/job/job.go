// Package job holds the messages between workflows and activities. They are stored in workflow histories, so
// they hold references and short summaries: never a secret, a plan or a log.
package job

import (
	"slices"
	"time"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Queue is a Temporal task queue.
type Queue string

// The shared task queues.
const (
	MainQueue Queue = "pinion"
	// ControlQueue takes the short calls to Git and to the webhook, which must not wait for a worker's capacity.
	ControlQueue Queue = "pinion-control"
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
	// To is the last environment of a promotion; by default, it covers all.
	To target.Environment `json:"to,omitempty"`
	// Promoted marks a promotion's Apply. It permits nothing: such a run only leaves waiting and handing over to its parent.
	Promoted bool `json:"promoted,omitempty"`
}

// Work is equal for requests that ask for the same thing at the same commit.
func (r Request) Work(op result.Operation, rev tree.Revision) digest.Digest {
	if op == result.Promote {
		return digest.Of([]digest.Digest{digest.Of(op), digest.Of(rev), digest.Of(r.To)})
	}
	targets := slices.Compact(slices.Sorted(slices.Values(r.Targets)))
	return digest.Of([]digest.Digest{digest.Of(op), digest.Of(rev), digest.Of(targets), digest.Of(r.All)})
}

// Start is a request as one workflow received it.
type Start struct {
	Request
	Operation result.Operation `json:"operation"`
	result.RunKey
	// Retried means that Temporal has started it again by a retry policy, which is nobody's new decision.
	Retried bool `json:"retried,omitempty"`
}

// Run is a request with its commit pinned.
type Run struct {
	Operation result.Operation `json:"operation"`
	target.Scope
	ID        result.RunID     `json:"run"`
	Execution result.Execution `json:"execution"`
	Revision  tree.Revision    `json:"revision"`
	// Main is main's head as the run began. Branch marks a Plan of a commit that is not on it.
	Main   tree.Revision `json:"main,omitempty"`
	Branch bool          `json:"branch,omitempty"`
	// Queued marks a Plan of a merge queue's commit. No history has it: workers read it from the run's Origin.
	Queued bool `json:"-"`
	// Started is by the ledger's clock, as leases are.
	Started time.Time `json:"started"`
	// Asked is when a promotion began, or the first of those that it replaces. Its Applies have it too.
	Asked time.Time `json:"asked,omitzero"`
	// Departed are the Targets that left the registry while holding objects.
	Departed []target.Name `json:"departed,omitempty"`
	// Promoted is as in Request.
	Promoted bool `json:"promoted,omitempty"`
	// Notifies means that there is a webhook to tell.
	Notifies bool   `json:"notifies,omitempty"`
	Limits   Limits `json:"limits"`
}

// Origin is what the ledger has of a run that a worker has pinned. No other run is worked on.
type Origin struct {
	Operation result.Operation `json:"operation"`
	Main      tree.Revision    `json:"main"`
	Branch    bool             `json:"branch,omitempty"`
	Queued    bool             `json:"queued,omitempty"`
	By        result.Person    `json:"by,omitzero"`
}

// Key is what the ledger keeps the run under.
func (r Run) Key() result.RunKey { return result.RunKey{Run: r.ID, Execution: r.Execution} }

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
	Verdict  result.Verdict `json:"verdict,omitzero"`
	Problems problem.List   `json:"problems,omitempty"`
	Details  string         `json:"details"`

	Items    Packed[Item] `json:"items,omitempty"`
	Parallel int          `json:"parallel,omitempty"`
	// Settled are the Targets whose result is known without starting them.
	Settled  Packed[result.Target]   `json:"settled,omitempty"`
	Excluded Packed[result.Excluded] `json:"excluded,omitempty"`
	// Discovers means that Drift has scopes to list.
	Discovers bool `json:"discovers,omitempty"`
	// Warnings go into the run's result.
	Warnings []string `json:"warnings,omitempty"`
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
	// Replaces is a departed Target that had a guard on the hosts or services which this new one changes.
	Replaces target.Name `json:"replaces,omitempty"`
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

// Terms stand for all in the work that a rule goes by, and that neither the commit nor the ledger says.
func (w Work) Terms() digest.Digest {
	item := Item{Named: w.Item.Named, Forced: w.Item.Forced, Renames: w.Item.Renames, Replaces: w.Item.Replaces, Behind: w.Item.Behind}
	return digest.Of(Work{Run: Run{Departed: w.Run.Departed, Started: w.Run.Started.UTC(), Asked: w.Run.Asked.UTC()}, Item: item})
}

// TearsDown reports whether the work destroys all that the Target manages.
func (w Work) TearsDown() bool { return w.Run.Operation == result.Destroy || w.Declaration.Retire }

// Verifies reports whether there is anything to check after the writes.
func (w Work) Verifies() bool {
	return w.Declaration.Checks+w.Declaration.Services > 0 && !w.TearsDown() && !w.Unlocks()
}

// Unlocks reports whether the work only frees a lock.
func (w Work) Unlocks() bool { return w.Run.Operation == result.Unlock }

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

// Conclusion is a run's result on its way to the ledger.
type Conclusion struct {
	Summary
	Result result.Run `json:"result"`
	// Refused means that it was stopped before it selected anything.
	Refused bool `json:"refused,omitempty"`
}

// Summary refers to a run that has ended.
type Summary struct {
	Run Run `json:"run"`
	// Named are the Targets of a --target run.
	Named []target.Name `json:"named,omitempty"`
}

// Handover asks for the Apply that takes over from a Superseded one.
type Handover struct {
	Run     Run     `json:"run"`
	Request Request `json:"request"`
}

// AskedAt is the last moment at which whoever asked for the run could have looked at the ledger.
func (r Run) AskedAt() time.Time {
	if r.Asked.IsZero() {
		return r.Started
	}
	return r.Asked
}
