package gate

import (
	"cmp"
	"slices"
	"time"

	"pinion/internal/parse/events"
	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/job"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Findings are what a preview brought to light.
type Findings struct {
	// Plan is OpenTofu's, Requests are those to other systems, and Services is the preview of the serverless block.
	Plan, Requests, Services change.Plan
	// Saved names the saved plan, or is "" if none was made.
	Saved    record.PlanID
	Resolved *result.Resolved
	// Text and JSON are the tool's own forms of a plan that is not empty, masked.
	Text string
	JSON job.PlanJSON
	// Policy is what main's policies say of it all.
	Policy policy.Answer
	// Lock is the one that an Unlock has found.
	Lock *events.Lock

	// Stored is the state before any refresh. Key and Location are where the commit puts it.
	Stored   state.State
	Key      target.StateKey
	Location target.Location
	// MovesFrom is the key under which it still lies, if that is another.
	MovesFrom target.StateKey
	// RescueLost means that this worker cannot read the state that the backend refused.
	RescueLost bool

	Playbooks   []result.Playbook
	Delegations []record.Delegation
	Releases    []record.Release
	// Gone are owned objects that their service no longer has, and Existing are declared ones that it has already.
	Gone, Existing []release.Unit
	// Facts are what services and other systems have said so far.
	Facts target.Values
	// Unhealthy has a verdict on each resource that was asked for before, and is not as the Target needs it.
	Unhealthy []result.Verdict

	// Grants, Review and Today come from the ledger, in the transaction that judges. Review is nil if no branch's Plan
	// has had this fingerprint.
	Grants grant.Entries
	Review *Review
	Today  time.Time
}

// Whole is every change that was previewed.
func (f Findings) Whole() change.Plan { return f.Plan.And(f.Requests).And(f.Services) }

// Describe gives a result the findings, and the gate's answer to them.
func (f Findings) Describe(t *result.Target, j Judgement) {
	t.Changes, t.OutputChanges, t.Playbooks, t.Permission = f.Whole().Changes, f.Plan.Outputs, f.Playbooks, j.Draft
	t.StateKey, t.Resolved = cmp.Or(f.Key, t.StateKey), f.Resolved
	if t.PlanText, t.Reviewed, t.Policy = f.Text, j.Reviewed, nil; !f.Policy.Silent() {
		t.Policy = &f.Policy
	}
	t.Warn(j.Warnings...)
}

// Digest is what an approval of the findings must name.
func (c Case) Digest(f Findings, reasons []string) digest.Digest {
	open := c.Record().Open
	return digest.Of([]digest.Digest{
		digest.Of(c.Run.Operation), digest.Of(c.ID()), open.Fingerprint.Sum(), digest.Of(open.Number), digest.Of(open.Holder), digest.Of(open.Salt),
		digest.Of(open.Admission.InForce),
		f.Whole().Sum(), installed(f.Resolved), digest.Of(f.Playbooks), digest.Of(reasons), c.Records.Inputs(c.Declaration),
	})
}

// installed leaves out the engine, whose patch release may differ from one worker to the next.
func installed(r *result.Resolved) digest.Digest {
	r = cmp.Or(r, &result.Resolved{})
	return digest.Of(result.Resolved{Providers: r.Providers, Modules: r.Modules})
}

// ChangedSince names what differs from an earlier preview, or is "".
func (f Findings) ChangedSince(earlier result.Target) string {
	var names []string
	now, then := f.Whole().Seen(), earlier.Plan().Seen()
	for _, d := range slices.Concat(now.Unseen(then), then.Unseen(now)) {
		names = append(names, string(d.Address))
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); installed(f.Resolved) != installed(earlier.Resolved) {
		names = slices.Insert(names, 0, "the version of a module or a provider")
	}
	return problem.Some(names, 10)
}

// Tally is the plan in a few words.
func (f Findings) Tally() string {
	if f.Lock != nil {
		return "freeing " + describe(*f.Lock, f.Today)
	}
	return f.Whole().Tally()
}

// Clearance lists the writes in their order. Services are released after what they stand on, and removed before it.
func (c Case) Clearance(f Findings) *record.Clearance {
	cleared := &record.Clearance{
		Inputs: c.Records.Inputs(c.Declaration), Cycle: c.Records.Cycle(c.Declaration), Reading: c.reading(), Verifies: c.Verifies(),
		Releases: f.Releases, Delegations: f.Delegations, Facts: f.Facts, Changes: c.Changes(f),
	}
	if env := c.Run.Environment; c.loosens(cleared.Changes) != "" {
		cleared.Loosens = &record.Loosening{From: c.Pipeline.Kept[env].Chain, To: c.Pipeline.Rules.Chain(env)}
	}
	var base, services []record.Write
	if f.Lock != nil {
		cleared.Lock, base = f.Lock.ID, []record.Write{{Name: result.FreeLock, Kind: record.UnlockKind}}
	}
	if f.MovesFrom != "" {
		cleared.Move = &record.Move{From: f.MovesFrom, State: f.Stored.Mark, To: f.Location, ShownKey: c.ShownKey(f)}
		base = append(base, record.Write{Name: result.MoveState, Kind: record.MoveKind})
	}
	if f.Saved != "" && c.MustApply(f.Plan) {
		base = append(base, record.Write{Name: result.ApplyPlan, Kind: record.InfrastructureKind})
		if cleared.Move != nil || c.TearsDown() && len(f.Releases) > 0 {
			cleared.Replan = f.Plan.Sum()
		} else {
			cleared.Plan = f.Saved
		}
	}
	for _, p := range f.Playbooks {
		base = append(base, record.Write{Name: result.RunPlaybook(p.Path), Kind: record.PlaybookKind, Subject: p.Path})
	}
	for _, d := range f.Delegations {
		if d.Step != "" {
			base = append(base, record.Write{Name: d.Step, Kind: record.RequestKind, Subject: d.Name})
		}
	}
	for _, r := range f.Releases {
		services = append(services, record.Write{Name: r.Step, Kind: record.ServiceKind})
	}
	if cleared.Writes = slices.Concat(base, services); c.TearsDown() {
		cleared.Writes = slices.Concat(services, base)
	}
	return cleared
}

// reading is nil for a root that can have no read. Whatever its state shows has been removed since.
func (c Case) reading() *record.Reading {
	scanned := c.Target().ReadLocations()
	if len(scanned) == 0 && !c.Target().MayHideReads() {
		return nil
	}
	reading := &record.Reading{Scanned: record.PlacesOf(scanned)}
	for _, read := range c.Declaration.Reads {
		upstream, _ := c.Catalog.Target(read.Target)
		if place := cmp.Or(c.Records[read.Target].Place(), record.PlaceOf(upstream.KnownLocation())); len(read.Outputs) == 0 {
			reading.Whole = append(reading.Whole, place)
		} else {
			reading.Partly = append(reading.Partly, place)
		}
	}
	return reading
}

// ShownKey is the key that the checkout showed, or "" if that is the declared one.
func (c Case) ShownKey(f Findings) target.StateKey {
	if f.Key == c.Declaration.StateKey {
		return ""
	}
	return f.Key
}

// RecordState enters the judged state in the record. One that means a loss is entered only once that has been
// accepted, and then by the write if there is one. A state that has yet to move keeps its recorded place.
func (c Case) RecordState(r *record.Record, f Findings, j Judgement) {
	if c.Unlocks() {
		return
	}
	cleared := r.Open.Cleared
	settled := cleared != nil && cleared.Plan == ""
	seen := c.Declaration.Mode.RunsOpenTofu() && !j.State.Stops() && (settled || !j.Unaccepted && (len(f.Stored.Objects) > 0 || r.Rescued != nil))
	if seen {
		r.Take(record.NewSnapshot(f.Stored, f.Stored), f.Today)
		r.Unadopted = j.Unadopted
	}
	if (seen || cleared != nil) && f.MovesFrom == "" {
		r.Location, r.ShownKey = f.Location, cmp.Or(c.ShownKey(f), r.ShownKey)
	}
}
