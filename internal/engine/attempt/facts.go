package attempt

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/delegation"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// RecordHosts stores the Target's hosts as its inventory.
func (a *Attempts) RecordHosts(ctx context.Context, at job.Attempt) (result.Verdict, error) {
	c, err := a.Recall(ctx, at.Work)
	if err != nil {
		return result.Verdict{}, err
	}
	t, known := c.Target(), c.Record()
	hosts, err := known.Inventory(t.Declaration, t.Hosts)
	switch {
	case c.TearsDown():
		hosts = nil
	case err != nil && len(t.Playbooks) > 0:
		return result.Failed.Because("%s", problem.Sentence(err)).Then("Change that output in the Target's root, merge the change, and run again."), nil
	}
	if reflect.DeepEqual(hosts, known.Hosts) {
		return result.Verdict{}, nil
	}
	return a.whileOpen(ctx, at, func(_ *ledger.Tx, r *record.Record) error {
		r.Hosts = hosts
		return nil
	})
}

// RecordChecks stores how the attempt's checks went. They count only after the last of its writes.
func (a *Attempts) RecordChecks(ctx context.Context, at job.Attempt, v result.Verdict, notes record.Notes) (result.Verdict, error) {
	over, err := a.whileOpen(ctx, at, func(tx *ledger.Tx, r *record.Record) error {
		r.Open.Checked = !v.Stops() && r.Open.Written()
		return tx.KeepLog(at.Run.Key(), at.Item.Name, result.Verify, notes.Log)
	})
	return cmp.Or(v, over), err
}

// RecordDelivery stores the facts of a delegated resource that has become Healthy, and what its outputs then were.
func (a *Attempts) RecordDelivery(ctx context.Context, at job.Attempt, res *record.Resource, facts target.Values) (result.Verdict, error) {
	return a.whileOpen(ctx, at, func(_ *ledger.Tx, r *record.Record) error {
		cleared := r.Open.Cleared
		if cleared == nil {
			return gate.Over(at.Number).Err()
		}
		cleared.Facts = target.Merged(cleared.Facts, facts)
		for i, wait := range cleared.Delegations {
			if wait.Name == res.Name {
				cleared.Delegations[i].Outputs = digest.Of(res.Outputs)
			}
		}
		return nil
	})
}

// Poll is a provider's word on a request. It has no state if there is no provider to ask.
type Poll struct {
	Resource string
	Key      digest.Digest
	Status   delegation.Status
	// Waiter is the workflow that a callback should wake, or "".
	Waiter string
}

// RecordPoll returns the resource as it then stands and, the first time that it has ended, how long that took.
func (a *Attempts) RecordPoll(ctx context.Context, id target.ID, p Poll) (res *record.Resource, took time.Duration, err error) {
	err = a.Ledger.Update(ctx, id.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Unsettled(id.Name)
		if res = r.Resource(p.Resource); err != nil || res == nil || res.Request == nil {
			return cmp.Or(err, fmt.Errorf("%s has left the inventory", p.Resource))
		}
		if p.Status.State != "" {
			r.Poll(p.Resource, p.Key, p.Status, tx.Now)
		}
		res.Request.Waiter = cmp.Or(p.Waiter, res.Request.Waiter)
		if ended := res.ExternalState == inventory.Healthy || res.ExternalState == inventory.Error; ended && !res.Request.Measured {
			res.Request.Measured, took = true, tx.Now.Sub(res.Request.Made)
		}
		return tx.Put(id.Name, r)
	})
	return res, took, err
}

// RecordCallback stores another system's word on a delegated resource, and returns the resource as it then stands.
func (a *Attempts) RecordCallback(ctx context.Context, about inventory.Resource, c inventory.Callback) (res *record.Resource, err error) {
	err = a.Ledger.Update(ctx, about.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Unsettled(about.Target)
		switch res = r.Resource(about.Name); {
		case err != nil || res == nil:
			return cmp.Or(err, inventory.ErrNoSuchResource)
		case res.Type != inventory.Delegated:
			return fmt.Errorf("%w: %s is %s", inventory.ErrNotDelegated, res.Name, res.Type)
		}
		r.Call(res, c, tx.Now)
		return tx.Put(about.Target, r)
	})
	return res, err
}

// RecordDrift stores what Drift found of a Target's resources. It does nothing if an attempt has opened since the
// look began, or if main has changes that were never applied: a difference then says nothing of their health.
func (a *Attempts) RecordDrift(ctx context.Context, c gate.Case, differing []string, whole bool) error {
	return a.Ledger.Update(ctx, c.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Record(c.Item.Name)
		if err != nil || r.Attempts != c.Record().Attempts || r.Applied == nil || !r.Applied.Fingerprint.Equal(c.Catalog.Coverage[c.Item.Name].Fingerprint) {
			return err
		}
		r.NoteDrift(differing, whole, tx.Now)
		return tx.Put(c.Item.Name, r)
	})
}
