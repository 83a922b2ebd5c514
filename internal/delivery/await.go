package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"pinion/internal/delegation"
	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/inventory"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/target"
)

// poll asks a resource's provider, records the answer, and returns the resource as it then stands, beside that answer.
func (b *bench) poll(ctx context.Context, d registry.Delegation, waiter string) (res *record.Resource, status delegation.Status, err error) {
	r := b.Records[b.Item.Name]
	if res = r.Resource(d.Name); res == nil || res.Request == nil {
		return nil, status, fmt.Errorf("%s has not been requested", d.Name)
	}
	request := *res.Request
	if err := b.withProvider(d, request.Key, func(p delegation.Provider) error { status = p.Look(ctx, request.Link); return nil }); err != nil {
		status = delegation.Status{State: inventory.Unknown, Detail: problem.Sentence(err)}
	}
	status.Detail = problem.Clip(b.secrets.String(status.Detail), maxReason)
	maps.DeleteFunc(status.Outputs, func(_ string, value json.RawMessage) bool { return b.secrets.Holds(string(value)) })
	err = b.Ledger.Update(ctx, b.Run.Scope, func(tx *ledger.Tx) error {
		r, err := tx.Unsettled(b.Item.Name)
		if res = r.Resource(d.Name); err != nil || res == nil || res.Request == nil {
			return cmp.Or(err, fmt.Errorf("%s has left the inventory", d.Name))
		}
		if status.State != "" {
			r.Poll(d.Name, request.Key, status, tx.Now)
		}
		if waiter != "" {
			res.Request.Waiter = waiter
		}
		if ended := res.ExternalState == inventory.Healthy || res.ExternalState == inventory.Error; ended && !res.Request.Measured {
			res.Request.Measured = true
			b.Meter.Wait(string(d.Provider), res.ExternalState, tx.Now.Sub(res.Request.Made))
		}
		return tx.Put(b.Item.Name, r)
	})
	return res, status, err
}

// Await says how a delegated resource stands, by its provider or a callback. It is Running until the resource is
// Healthy or in Error.
func (e *Engine) Await(ctx context.Context, w job.Write) (result.Verdict, error) {
	return e.whileCleared(ctx, w.Attempt, func(ctx context.Context, b *bench) (result.Verdict, error) { return b.await(ctx, w) })
}

func (b *bench) await(ctx context.Context, w job.Write) (result.Verdict, error) {
	d, _, err := b.clearedRequest(w.Resource)
	if err == nil && polled(d.Provider) {
		var known target.Known
		if known, err = b.preparePoll(ctx); err == nil {
			d, _, err = b.filled(d, known)
		}
	}
	if err != nil {
		return b.verdict(ctx, err)
	}
	res, _, err := b.poll(ctx, d, w.Waiter)
	if err != nil {
		return result.Verdict{}, err
	}
	if res.ExternalState != inventory.Healthy {
		return gate.Awaiting(b.ID(), res.Resource), nil
	}
	over, err := b.whileOpen(ctx, w.Attempt, func(_ *ledger.Tx, r *record.Record) error {
		r.Open.Cleared.Facts = merged(r.Open.Cleared.Facts, factsOfRequest(d, res))
		for i, wait := range r.Open.Cleared.Delegations {
			if wait.Name == d.Name {
				r.Open.Cleared.Delegations[i].Outputs = digest.Of(res.Outputs)
			}
		}
		return nil
	})
	if over.Stops() {
		return over, err
	}
	return record.Done(""), err
}

// preparePoll leaves the checkout empty, since a provider's Look reads no file. It fetches every secret and input,
// and not just the token: an output that repeats one of them must not be recorded.
func (b *bench) preparePoll(ctx context.Context) (known target.Known, err error) {
	if b.dir, err = b.Desk.Scratch(); err != nil {
		return known, err
	}
	if err := os.Mkdir(b.checkout(), 0o700); err != nil {
		return known, err
	}
	if err := b.fetchSecrets(ctx); err != nil {
		return known, err
	}
	if _, err := b.resolveInputs(ctx, nil); err != nil {
		return known, err
	}
	return b.known(ctx)
}

// Follow looks at a Target's delegated resources between its Applies. It reports whether any is left to follow.
func (e *Engine) Follow(ctx context.Context, w job.Work) (more bool, err error) {
	ctx, done, err := e.turn(ctx)
	if err != nil {
		return true, err
	}
	defer done()
	var r record.Record
	if err := e.Ledger.View(ctx, w.Run.Scope, func(tx *ledger.Tx) (err error) { r, err = tx.Unsettled(w.Item.Name); return err }); err != nil {
		return true, err
	}
	asked := func(res record.Resource) bool {
		return res.Request != nil && polled(delegation.ProviderName(res.Provider))
	}
	if more = slices.ContainsFunc(r.Resources, asked); !more || r.Open != nil {
		return more, nil
	}
	// As Drift does, it uses only the credentials for reading.
	w.Run.Operation, w.Run.Revision = result.Drift, r.Revision
	c, err := e.recalled(ctx, w)
	if err != nil {
		return true, err
	}
	b := e.newBench(c)
	defer b.close()
	return true, b.follow(ctx)
}

func (b *bench) follow(ctx context.Context) error {
	known, err := b.preparePoll(ctx)
	for _, d := range b.target.Delegations {
		if err == nil {
			d, _, err = b.filled(d, known)
		}
		if err == nil {
			_, _, err = b.poll(ctx, d, "")
		}
	}
	v, err := b.verdict(ctx, err)
	if err != nil {
		return err
	}
	return refuse(v)
}
