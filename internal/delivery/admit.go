package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pinion/internal/gate"
	"pinion/internal/git"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/selection"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// Open opens the Target's next attempt, and closes one whose slot has gone.
func (e *Engine) Open(ctx context.Context, a job.Attempt) (opening job.Opening, err error) {
	c, err := e.caseOf(ctx, a.Work)
	if err != nil {
		return opening, err
	}
	name := c.Item.Name
	err = e.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		records, err := tx.Records(name)
		r := records[name]
		switch {
		case err != nil:
			return err
		case r.Open != nil && r.Open.Holder == a.Holder:
		case r.Open.Running() != nil:
			opening.Wait = gate.Busy(name, r.Open)
			return nil
		default:
			if err := abandon(tx, name, &r); err != nil {
				return err
			}
			r.Attempts++
			r.Open = &record.Attempt{
				Number: r.Attempts, Holder: a.Holder, Operation: c.Run.Operation, Run: c.Run.ID, Revision: c.Run.Revision,
				Print: c.Catalog.Coverage[name].Print, Opened: tx.Now,
			}
		}
		opening = job.Opening{Number: r.Open.Number, Holder: a.Holder}
		return tx.Put(name, r)
	})
	return opening, err
}

func abandon(tx *ledger.Tx, name target.Name, r *record.Record) error {
	if r.Open == nil {
		return nil
	}
	return tx.Archive(name, r.Close(gate.Abandoned(r.Open), nil, tx.Now))
}

// CheckRevision fetches main again, and checks all that can be checked without a plan.
func (e *Engine) CheckRevision(ctx context.Context, a job.Attempt) (admission job.Admission, err error) {
	c, err := e.recalled(ctx, a.Work)
	if err != nil {
		return admission, err
	}
	if r := c.Records[c.Item.Name]; !r.IsOpen(a.Number, a.Holder) {
		return job.Admission{Verdict: gate.Over(a.Number)}, nil
	} else if r.Open.Wrote() {
		return admission, nil // A reset has come back to a write that can only be observed.
	}
	p := e.Projects[c.Run.Project]
	tip, err := p.head(ctx)
	if err != nil {
		return admission, err
	}
	head, err := p.otherCatalog(ctx, tip, c.Run.Environment)
	if err != nil {
		return admission, err
	}
	if v := cmp.Or(c.Revision(head), c.Runnable()); v.Stops() {
		return job.Admission{Verdict: v}, nil
	}
	if v, err := e.takeOver(ctx, &c, head); v.Stops() || err != nil {
		return job.Admission{Verdict: v}, err
	}
	return e.admit(ctx, a, c, tip)
}

func (e *Engine) admit(ctx context.Context, a job.Attempt, c gate.Case, tip tree.Revision) (admission job.Admission, err error) {
	r := c.Records[c.Item.Name]
	admitted, err := e.Projects[c.Run.Project].lineage(ctx, c.Run.Revision, tip, r)
	if errors.Is(err, git.ErrShallow) {
		return job.Admission{Verdict: result.Blocked.Because("Main's history cannot be checked for %s, the last revision applied.", r.Revision.Short()).
			Then("%s", problem.Sentence(err))}, nil
	}
	if err != nil {
		return admission, err
	}
	admitted.Identity, admitted.DependsOn, admitted.Given = c.Declaration.Identity, c.Declaration.DependsOn, c.Records.Gives(c.Declaration)

	going := map[target.Name]bool{}
	for _, name := range c.Follows() {
		if going[name], err = e.busyNow(ctx, c.Run.Scope.ID(name), c.Records[name]); err != nil {
			return admission, err
		}
	}
	neighbours, blockedBy := c.Neighbours(func(name target.Name) bool { return going[name] })
	identity, consents := c.Identity()
	if admitted.Rewritten {
		consents = append(consents, fmt.Sprintf("%s, the last revision that wrote, is no longer in main's history", r.Wrote.Short()))
	}
	if v := cmp.Or(c.Certainty(), identity); v.Stops() {
		return job.Admission{Verdict: v}, nil
	} else if neighbours.Stops() {
		return job.Admission{Verdict: neighbours, BlockedBy: blockedBy}, nil
	}
	admission.Consents = consents
	admission.Verdict, err = e.whileOpen(ctx, a, func(_ *ledger.Tx, r *record.Record) error {
		t, _ := c.Catalog.Target(c.Item.Name)
		r.Open.Admission = &admitted
		r.Declare(t.Resources, c.TearsDown())
		return nil
	})
	return admission, err
}

// lineage places the pinned commit and the recorded ones in main's history.
func (p *Project) lineage(ctx context.Context, pinned, tip tree.Revision, r record.Record) (record.Admission, error) {
	var failures error
	within := func(tip, rev tree.Revision) bool {
		found, err := p.contains(ctx, tip, rev)
		failures = errors.Join(failures, err)
		return found
	}
	a := record.Admission{Revision: pinned, Rewritten: r.Wrote != "" && !within(tip, r.Wrote)}
	switch {
	case !within(tip, pinned):
		// Main was rewritten under this run, and has the same Target at its head.
		a.Revision = tip
	case r.Revision != "" && pinned != tip && within(tip, r.Revision) && !within(pinned, r.Revision):
		a.Revision = r.Revision
	}
	return a, failures
}

// takeOver gives a renamed Target its old record and grants.
func (e *Engine) takeOver(ctx context.Context, c *gate.Case, head *selection.Catalog) (v result.Verdict, err error) {
	old := c.Item.Renames
	if head.Declares(old) || !c.Inherits() {
		return v, nil
	}
	if busy, err := e.busyNow(ctx, c.Run.Scope.ID(old), c.Records[old]); busy || err != nil {
		return gate.Busy(old, c.Records[old].Open), err
	}
	return v, e.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		if err := recall(tx, c); err != nil || !c.Inherits() {
			return err
		}
		heir, departed := c.Records[c.Item.Name], c.Records[old]
		if departed.Open.Running() != nil {
			return fmt.Errorf("%s has begun to write", old)
		}
		book, err := tx.Book(old)
		if err := errors.Join(err, abandon(tx, old, &departed)); err != nil {
			return err
		}
		heir.TakeOver(&departed)
		c.Records[c.Item.Name], c.Records[old] = heir, departed
		return errors.Join(tx.Enter(c.Item.Name, book), tx.Put(c.Item.Name, heir), tx.Put(old, departed))
	})
}

// whileOpen changes the Target's record, unless the attempt is no longer the open one.
func (e *Engine) whileOpen(ctx context.Context, a job.Attempt, change func(*ledger.Tx, *record.Record) error) (v result.Verdict, err error) {
	err = e.Ledger.Update(ctx, a.Run.Scope, func(tx *ledger.Tx) error {
		records, err := tx.Records(a.Item.Name)
		r := records[a.Item.Name]
		if err != nil || !r.IsOpen(a.Number, a.Holder) {
			v = gate.Over(a.Number)
			return err
		}
		if err := change(tx, &r); err != nil {
			return err
		}
		return tx.Put(a.Item.Name, r)
	})
	return v, err
}
