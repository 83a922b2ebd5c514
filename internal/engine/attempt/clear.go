package attempt

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Clear judges a preview against the ledger, and clears the attempt to write if nothing more is needed. The records in
// c are those from which the inputs were taken.
func (a *Attempts) Clear(ctx context.Context, at job.Attempt, c gate.Case, f gate.Findings, notes record.Notes) (preview job.Preview, err error) {
	if err := a.readAdmitted(ctx, &c); err != nil {
		return preview, err
	}
	over, err := a.whileOpen(ctx, at, func(tx *ledger.Tx, r *record.Record) (err error) {
		if r.Open.Wrote() {
			preview = Begun(r.Open)
			return nil
		}
		now := c
		if err := recall(tx, &now); err != nil {
			return err
		}
		if v := cmp.Or(gate.Open(*r, at), now.SameInputs(c.Records.Inputs(c.Declaration))); v.Stops() {
			return v.Err()
		} else if r.Open.Admission == nil {
			return gate.Over(at.Number).Err()
		}
		if f.Grants, err = tx.Grants(c.Item.Name); err != nil {
			return err
		}
		if f.Review, err = tx.Review(c.Item.Name, r.Open.Fingerprint.Sum()); err != nil {
			return err
		}
		if err := keepTurn(tx, &c.Pipeline, c.Run.Environment); err != nil {
			return err
		}
		f.Today, c.Records[c.Item.Name] = tx.Now, *r
		j := c.Judge(f)
		if preview = decide(c, r.Open, f, j, a.Trust); r.Open.Cleared != nil {
			r.Adopt(f.Gone, f.Existing)
			markNotStarted(f.Requests, f.Services)
		}
		if j.ClosesGrants {
			r.Distrusted, err = f.Stored.Mark, closeGrants(tx, c)
		}
		if c.RecordState(r, f, j); r.Location == f.Location || r.Open.Cleared != nil && r.Open.Cleared.Move != nil {
			r.File = a.fileOf(c, f)
		}
		if f.JSON != nil {
			err = errors.Join(err, ledger.Plans.Put(tx, at.Run.Key(), at.Item.Name, f.JSON))
		}
		return errors.Join(err, keep(tx, at, result.CreatePlan, notes, func(t *result.Target) {
			if preview.Needs != nil && len(r.Open.Decisions) > 0 {
				preview.Changed = f.ChangedSince(*t)
			}
			f.Describe(t, j)
		}))
	})
	if over.Stops() {
		preview = job.Preview{Verdict: over, Step: result.CreatePlan}
	}
	return preview, err
}

// fileOf is zero unless the Target's state is in the data directory.
func (a *Attempts) fileOf(c gate.Case, f gate.Findings) record.Place {
	if f.Location.Backend != target.LocalBackend || f.Location.Container != registry.DataDirectory {
		return record.Place{}
	}
	return record.PlaceOf(target.Location{Backend: target.LocalBackend, Path: c.Declaration.Workspace.File(a.Dir.State(c.Run.Project, f.Key))})
}

// decide sets or withdraws the attempt's clearance, and returns the judged findings as a history may hold them.
func decide(c gate.Case, open *record.Attempt, f gate.Findings, j gate.Judgement, trust approval.Trust) job.Preview {
	p := job.Preview{
		Verdict: j.State, Step: result.CreatePlan, Permission: result.Target{Target: c.Item.Name, Verdict: j.Permission}.Brief().Verdict, Tally: f.Tally(),
		Changes: result.Target{Changes: f.Whole().Changes}.Brief().Changes,
	}
	var needed digest.Digest
	open.Holds, p.Permission = c.Holds(c.Changes(f)), cmp.Or(p.Permission, c.GivesWay(c.Changes(f)))
	if reasons := slices.Concat(open.Admission.ApprovalReasons, j.ApprovalReasons, open.Holds); len(reasons) > 0 {
		if needed = c.Digest(f, reasons); !open.Approved(needed) {
			awaited, nobody := gate.Await(*open.Admission, trust, result.Awaited{Digest: needed, Because: reasons, Plan: p.Tally})
			p.Needs, p.Permission = &awaited, cmp.Or(p.Permission, nobody)
		}
	}
	if open.Needs, open.Awaiting = p.Needs, nil; j.State.Stops() || p.Permission.Stops() {
		open.Needs = nil
	}
	if open.Cleared, open.Checked = nil, false; !j.State.Stops() && !p.Permission.Stops() && p.Needs == nil {
		open.Cleared = c.Clearance(f)
		open.Cleared.Approval, p.Cleared = needed, Begun(open).Cleared
	}
	return p
}

// Begun is the preview of a cleared attempt. A slot that is reset to before a write which it made gets no other.
func Begun(open *record.Attempt) job.Preview {
	return job.Preview{Cleared: job.Cleared{Writes: open.Cleared.Writes, Saved: job.SavedPlan{ID: open.Cleared.Plan}, Delegations: open.Cleared.Delegations}}
}

// markNotStarted leaves out an Import alone, which needs no write.
func markNotStarted(plans ...change.Plan) {
	for _, plan := range plans {
		for i, c := range plan.Changes {
			if plan.Changes[i].Status = change.NotStarted; slices.Equal(c.Verbs, []change.Verb{change.Import}) {
				plan.Changes[i].Status = change.Done
			}
		}
	}
}

// closeGrants ends the Target's grants in the pinned commit, used or not, and keeps their changes from being
// pointed at another Target later.
func closeGrants(tx *ledger.Tx, c gate.Case) error {
	held := c.Catalog.Coverage[c.Item.Name].Grants
	err := tx.Enter(c.Item.Name, grant.Close(held))
	for i, g := range held {
		if i == 0 || held[i-1].Change != g.Change {
			err = errors.Join(err, tx.CloseChange(g.Change, c.Catalog.Sharing(g.Change)))
		}
	}
	return err
}

// Forced lists the objects whose Replace a live grant asks for. Owner is the name under which the ledger has the grants.
func (a *Attempts) Forced(ctx context.Context, c gate.Case, owner target.Name) (forced []change.Address, err error) {
	if len(c.Forced(nil)) == 0 {
		return nil, nil
	}
	err = a.Ledger.View(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		home, err := tx.Home(c.Catalog.Registry, owner)
		grants, unread := home.Grants(owner)
		forced = c.Forced(grants)
		return errors.Join(err, unread)
	})
	return forced, err
}

// ClaimLocation compares a location that only a checkout showed with those that the ledger knows: of every Target
// that holds objects, and of the others in this run.
func (a *Attempts) ClaimLocation(ctx context.Context, c gate.Case, location target.Location) error {
	w := c.Work
	taken := func(id target.ID) error {
		return result.Blocked.For(result.StateKeyTaken, "Its checkout names the state at %s, which is that of %s in %s.", location, id.Name, id.Environment).
			Then("Give each Target a key or a workspace of its own. If this one was renamed, declare the other's state_key.").Err()
	}
	err := a.Ledger.View(ctx, w.Run.Scope, func(tx *ledger.Tx) error {
		other, err := tx.Located(location, func(r ledger.Other) bool {
			own := r.Environment == w.Run.Environment && (r.Name == w.Item.Name || r.Name == w.Item.Renames) || r.Name == w.Item.Name && !c.Catalog.HasMatrix && c.Record().Left != ""
			return r.Holds() && !r.OnlySeen() && !own
		})
		if other != nil {
			return taken(target.Scope{Project: w.Run.Project, Environment: other.Environment}.ID(other.Name))
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.Ledger.Update(ctx, w.Run.Scope, func(tx *ledger.Tx) error {
		key := target.Name(digest.Of(location))
		switch name, claimed, err := ledger.Claims.Get(tx, w.Run.Key(), key); {
		case err != nil:
			return err
		case claimed && name != w.Item.Name:
			return taken(w.Run.Scope.ID(name))
		}
		return ledger.Claims.Put(tx, w.Run.Key(), key, w.Item.Name)
	})
}
