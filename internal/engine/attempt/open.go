package attempt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"pinion/internal/adapter/git"
	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// Open opens the Target's next attempt, and closes one whose slot has gone.
func (a *Attempts) Open(ctx context.Context, at job.Attempt) (opening job.Opening, err error) {
	var origin job.Origin
	err = a.Ledger.View(ctx, at.Run.Scope, func(tx *ledger.Tx) (err error) {
		if origin, err = originOf(tx, at.Run); err != nil {
			return err
		}
		return selected(tx, at.Work)
	})
	if opening.Wait, err = result.Refused(err); opening.Wait.Stops() || err != nil {
		return opening, err
	}
	c, err := a.Projects.Case(ctx, at.Work)
	if err == nil {
		err = a.Sweep(ctx)
	}
	if err != nil {
		return opening, err
	}
	name := c.Item.Name
	err = a.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Record(name)
		switch {
		case err != nil:
			return err
		case r.Open != nil && r.Open.Holder == at.Holder:
		case r.Open.Running() != nil:
			opening.Wait = gate.Busy(name, r.Open)
			return nil
		default:
			if err := errors.Join(abandon(tx, name, &r), tx.DropLiveLogs(name)); err != nil {
				return err
			}
			// Its numbers go on from those of a record that it is about to bring from another environment.
			if former, err := tx.Former(c.Catalog.Registry, name, r); err != nil {
				return err
			} else if former != nil {
				r.Attempts = max(r.Attempts, former.Attempts)
			}
			r.Attempts++
			r.Open = &record.Attempt{
				Number: r.Attempts, Holder: at.Holder, Operation: c.Run.Operation, RunKey: c.Run.Key(), Revision: c.Run.Revision,
				Fingerprint: c.Catalog.Coverage[name].Fingerprint, Opened: tx.Now, StartedBy: origin.By, Salt: rand.Text(), Terms: at.Terms(),
			}
		}
		opening = job.Opening{Number: r.Open.Number, Holder: at.Holder}
		return tx.Put(name, r)
	})
	return opening, err
}

func abandon(tx *ledger.Tx, name target.Name, r *record.Record) error {
	if r.Open == nil {
		return nil
	}
	draft, _, err := ledger.Results.Get(tx, r.Open.RunKey, name)
	if draft.Attempt != r.Open.Number {
		draft = result.Target{}
	}
	account := record.NewAccount(r.Open, draft)
	closed := r.Close(gate.Abandoned(r.Open), nil, tx.Now)
	closed.Account = account
	return errors.Join(err, tx.Archive(name, closed))
}

// Admit fetches main again, and checks all that can be checked without a plan.
func (a *Attempts) Admit(ctx context.Context, at job.Attempt) (admission job.Admission, err error) {
	c, err := a.Recall(ctx, at.Work)
	if err != nil {
		return admission, err
	}
	// A reset may have come back to a write that can only be observed.
	if v := gate.Open(c.Record(), at); v.Stops() || c.Record().Open.Wrote() {
		return job.Admission{Verdict: v}, nil
	}
	p := a.Projects[c.Run.Project]
	tip, err := p.Head(ctx)
	if err != nil {
		return admission, err
	}
	head, err := p.OtherCatalog(ctx, tip, c.Run.Environment)
	if err != nil {
		return admission, err
	}
	if v := cmp.Or(c.Revision(head), c.Runnable()); v.Stops() {
		return job.Admission{Verdict: v}, nil
	}
	if v, err := a.takeOver(ctx, &c, head); v.Stops() || err != nil {
		return job.Admission{Verdict: v}, err
	}
	if v, err := a.arrive(ctx, at, &c); v.Stops() || err != nil {
		return job.Admission{Verdict: v}, err
	}
	if v, err := a.stillHeld(ctx, c, head); v.Stops() || err != nil {
		return job.Admission{Verdict: v}, err
	}
	return a.admit(ctx, at, c, head)
}

func (a *Attempts) admit(ctx context.Context, at job.Attempt, c gate.Case, head *selection.Catalog) (admission job.Admission, err error) {
	r, p := c.Record(), a.Projects[c.Run.Project]
	admitted, err := p.Lineage(ctx, c.Run.Revision, head.Revision, r)
	if errors.Is(err, git.ErrShallow) {
		return job.Admission{Verdict: result.Blocked.Because("Main's history cannot be checked for %s, the last revision applied.", r.Revision.Short()).
			Then("%s", problem.Sentence(err))}, nil
	} else if err != nil {
		return admission, err
	}
	if admitted.Authors, err = p.Authors(ctx, c); err != nil {
		admitted.AuthorsUnknown = problem.Sentence(err)
	}
	former, err := p.FormerGuard(ctx, c)
	if err != nil {
		return admission, err
	}
	// An approver who has been removed on main cannot be brought back by naming an older commit.
	admitted.Guard = c.Target().Guard.Among(head.Approvers)
	admitted.InForce = admitted.Guard.InForce(former, admitted.Authors)
	admitted.Reaches = c.Target().Reaches()
	going := map[target.Name]bool{}
	for _, name := range c.Follows() {
		if going[name], err = a.Going(ctx, c.Run.Scope.ID(name), c.Records[name]); err != nil {
			return admission, err
		}
	}
	if admission, admitted.ApprovalReasons = c.Prerequisites(func(name target.Name) bool { return going[name] }); admission.Verdict.Stops() {
		return admission, nil
	}
	admitted.ApprovalReasons = append(admitted.ApprovalReasons, c.Loosening(admitted.Guard, former)...)
	if admitted.Rewritten && !c.Unlocks() {
		admitted.ApprovalReasons = append(admitted.ApprovalReasons, fmt.Sprintf("%s, the last commit that changed this Target, is no longer in main's history", r.Wrote.Short()))
	}
	admitted.Identity, admitted.DependsOn, admitted.Given = c.Declaration.Identity, c.Declaration.DependsOn, c.Records.Gives(c.Declaration)
	admission.Verdict, err = a.whileOpen(ctx, at, func(_ *ledger.Tx, r *record.Record) error {
		if r.Open.Wrote() {
			return nil
		} else if r.Open.Admission = &admitted; !c.Unlocks() {
			r.Declare(c.Target().Resources, c.TearsDown())
		}
		return nil
	})
	return admission, err
}

// takeOver gives a renamed Target its old record and grants.
func (a *Attempts) takeOver(ctx context.Context, c *gate.Case, head *selection.Catalog) (v result.Verdict, err error) {
	old := c.Item.Renames
	if head.Places(old) || !c.Inherits() || c.Unlocks() {
		return v, nil
	}
	if busy, err := a.Going(ctx, c.Run.Scope.ID(old), c.Records[old]); busy || err != nil {
		return gate.Busy(old, c.Records[old].Open), err
	}
	return v, a.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		if err := recall(tx, c); err != nil || !c.Inherits() {
			return err
		}
		heir, departed := c.Records[c.Item.Name], c.Records[old]
		if departed.Open.Running() != nil {
			return fmt.Errorf("%s has begun to write", old)
		}
		grants, err := tx.Grants(old)
		if err := errors.Join(err, abandon(tx, old, &departed)); err != nil {
			return err
		}
		heir.TakeOver(&departed)
		c.Records[c.Item.Name], c.Records[old] = heir, departed
		return errors.Join(tx.Enter(c.Item.Name, grants), tx.Put(c.Item.Name, heir), tx.Put(old, departed))
	})
}
