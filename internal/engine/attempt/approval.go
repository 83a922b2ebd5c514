package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Ask records that the slot waits for the approval which its preview lacks. Only the time is the slot's to say.
func (a *Attempts) Ask(ctx context.Context, asking job.Asking) (result.Verdict, error) {
	return a.whileOpen(ctx, asking.Attempt, func(_ *ledger.Tx, r *record.Record) error {
		// After a reset, it may have been decided already.
		if needs := r.Open.Needs; needs != nil && r.Open.Decision(needs.Digest) == nil {
			awaited := *needs
			awaited.Until, awaited.ApprovedBy = asking.Awaited.Until, r.Open.Approvers(needs.Digest)
			r.Open.Awaiting = &awaited
		}
		return nil
	})
}

// Decide checks an answer's proof, and records it. A decision that stands is returned again: a reset cannot take one back.
func (a *Attempts) Decide(ctx context.Context, answer job.Answer) (answered job.Answered, err error) {
	_, err = a.whileOpen(ctx, answer.Attempt, func(tx *ledger.Tx, r *record.Record) error {
		open := r.Open
		if answered.Decided = open.Decision(answer.Digest); answered.Decided != nil || open.Awaiting == nil || open.Awaiting.Digest != answer.Digest {
			return nil
		}
		if answered.Awaiting = open.Awaiting; answer.Approved && answer.Signature == "" && slices.Contains(open.Awaiting.ApprovedBy, answer.By) {
			return nil // It tells of an approval that came through the forge.
		}
		d, refused := gate.Decide(open, answer, a.Trust, tx.Now)
		if refused != nil {
			answered.Ignored = problem.Sentence(refused)
			return nil
		} else if !d.Partial {
			answered.Decided, answered.Awaiting = &d, nil
		}
		return enter(tx, answer.Item.Name, open, d)
	})
	if answered.Ignored != "" {
		a.Log.Warn("A decision was ignored", "target", answer.ID().String(), "by", problem.Clip(answer.By, 200), "reason", answered.Ignored)
	}
	return answered, err
}

func enter(tx *ledger.Tx, name target.Name, open *record.Attempt, d result.Approval) error {
	if open.Awaiting.ApprovedBy = append(open.Approvers(d.Digest), d.By); !d.Partial {
		open.Awaiting = nil
	}
	return tx.Decide(name, open, d)
}

// DecideVouched records a decision from the forge, and returns the name that stands on it, or why it does not count.
// Both are "" if the Target has no such plan.
func (a *Attempts) DecideVouched(ctx context.Context, id target.ID, v gate.Vouched) (by, ignored string, err error) {
	err = a.Ledger.Update(ctx, id.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Record(id.Name)
		if r.Open == nil || err != nil {
			return err
		} else if stands := r.Open.Decision(v.Digest); stands != nil {
			// The slot may not have heard of it yet.
			if by = stands.By; stands.Approved != (v.Verb == forge.Approve) {
				by, ignored = "", fmt.Sprintf("%s has decided otherwise already. To interrupt a running attempt, use starter stop.", stands.By)
			}
			return nil
		} else if r.Open.Awaiting == nil || r.Open.Awaiting.Digest != v.Digest {
			return nil
		}
		if v.Merges, err = ledger.Merges(r.Open.Revision).Get(tx.In("")); err != nil {
			return err
		}
		d, refused := gate.DecideVouched(r.Open, v, tx.Now)
		if refused != nil {
			ignored = problem.Sentence(refused)
			return nil
		}
		by = d.By
		return errors.Join(enter(tx, id.Name, r.Open, d), tx.Put(id.Name, r))
	})
	return by, ignored, err
}
