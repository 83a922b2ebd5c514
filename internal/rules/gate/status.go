package gate

import (
	"strings"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// Head is main's head, as far as it could be read.
type Head struct {
	// Catalog is nil if the head does not declare the environment.
	Catalog   *selection.Catalog
	Placement registry.Placement
	// Unread says why nothing is known of it, or is "".
	Unread string
}

// Status says how a Target stands. It is green only if its last attempt was, and main's head has nothing new for it.
// Going means that its open attempt still has a slot or a lease.
func Status(id target.ID, records record.Records, head Head, going bool) job.TargetStatus {
	r := records[id.Name]
	s := lastWord(id, r)
	if going && r.Open.Awaiting != nil {
		s.Verdict, s.Awaiting = AwaitingApproval(id, r.Open.Run, *r.Open.Awaiting), r.Open.Awaiting
	} else if going {
		s.Verdict = result.Running.Because("Attempt %d is running.", s.Attempt)
	}
	for _, res := range r.Resources {
		switch v := Awaiting(id, res.Resource); {
		case res.Request == nil || res.ExternalState == inventory.Healthy:
		case s.Outcome == result.Running:
			s.Verdict = v.As(result.Running)
		case s.Outcome.Good() && v.Outcome == result.Running:
			s.Verdict = v.As(result.Pending)
		case s.Outcome.Good():
			s.Verdict = v
		}
	}
	against := head.objection(id, records)
	if s.Behind = against.Stops() && head.Unread == ""; against.Stops() && !s.Stops() {
		s.Verdict = against
	}
	return s
}

// lastWord is what the newest attempt said or, failing a later one, an Apply that opened none.
func lastWord(id target.ID, r record.Record) job.TargetStatus {
	s := job.TargetStatus{
		Target: id.Name, Environment: id.Environment, Operation: result.Apply,
		StateKey: r.Identity.StateKey, Objects: len(r.Objects), Facts: r.Facts, Hosts: r.Hosts,
	}
	if a := r.Open; a != nil {
		s.Operation, s.Run, s.Attempt, s.At, s.Revision, s.Verdict = a.Operation, a.Run, a.Number, a.Opened, a.Revision, Abandoned(a)
	} else if a := r.Latest; a != nil {
		s.Operation, s.Run, s.Attempt, s.At, s.Revision, s.Verdict = a.Operation, a.Run, a.Number, a.At, a.Revision, a.Verdict
	}
	if u := r.Uncertain; u != nil {
		if s.Uncertain, s.InFlight = true, u.InFlight; u.Attempt == s.Attempt && s.Cause != result.StateUnsaved {
			s.Verdict = Doubt(s.Operation, id, *u)
		}
	}
	if r.Rescued != nil && s.Cause != result.StateUnsaved {
		s.Reason += " " + Kept(*r.Rescued)
	}
	if u := r.Unattempted; u != nil && !s.Stops() {
		s.Operation, s.Run, s.At, s.Revision, s.Verdict = result.Apply, u.Run, u.At, u.Revision, u.Verdict
	}
	return s
}

// AwaitingApproval is the verdict on a Target whose slot waits for an approval.
func AwaitingApproval(id target.ID, run result.RunID, awaited result.Awaited) result.Verdict {
	return result.Pending.For(result.NotApproved, "It is waiting for an approval of %s: %s. %s", awaited.Plan, strings.Join(awaited.Because, "; "), awaited.Who()).
		ThenRun(result.Approve(id, awaited.Digest), "To read the plan: %s\nTo approve it:", result.ShowIn(run, id))
}

func (h Head) objection(id target.ID, records record.Records) result.Verdict {
	switch r := records[id.Name]; {
	case h.Unread != "":
		return result.Pending.For(result.MainNotKnown, "It cannot be compared with main's head. %s", h.Unread).Then("Check that the worker can fetch main, and that starter validate passes on main. Then run starter status again.")
	case h.Catalog.Declares(id.Name):
		if why := h.Catalog.Outstanding(id.Name, records, nil); why != "" {
			call := result.Call{Command: "apply", Environment: result.Show(id).Environment}
			if h.Catalog.Promotion[id.Environment].After != "" {
				call = result.Call{Command: "promote"}
			}
			return result.Pending.For(result.NotCurrent, "It is behind main at %s: %s.", h.Catalog.Revision.Short(), why).ThenRun(call, "To bring it up to date:")
		}
	case r.Holds() && !r.OnlySeen():
		return selection.Departed(id.Name, r)
	}
	return result.Verdict{}
}
