package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/change"
	"pinion/internal/delegation"
	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/gitops"
	"pinion/internal/inventory"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/record"
	"pinion/internal/registry"
	"pinion/internal/release"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/tfe"
	"pinion/internal/tree"
)

var providers = map[delegation.ProviderName]delegation.Opener{delegation.GitOps: gitops.Open, delegation.TerraformEnterprise: tfe.Open}

// polled reports whether a request has a provider to ask. Only a callback moves any other.
func polled(provider delegation.ProviderName) bool { return providers[provider] != nil }

// withProvider opens a request's adapter for one use. A manual request has none, and use is not called.
func (b *bench) withProvider(d registry.Delegation, key digest.Digest, use func(delegation.Provider) error) error {
	open := providers[d.Provider]
	if open == nil {
		return nil
	}
	return b.withSite(func(site release.Site) error {
		provider, err := open(site, d.Request, key)
		if err == nil {
			err = use(provider)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", d.Name, err)
		}
		return nil
	})
}

// filled gives a request the values of its holes, unless that would pass on a secret.
func (b *bench) filled(d registry.Delegation, known target.Known) (_ registry.Delegation, waits bool, _ error) {
	spec, waits, err := fillSpec(d.Name, d.Spec, known, true)
	if err != nil {
		return d, false, err
	}
	if b.secrets.Holds(string(spec)) && !b.secrets.Holds(string(d.Spec)) {
		return d, false, refuse(result.Blocked.Because("The request for %s would give a sensitive value to another system, in clear.", d.Name).
			Then("Pass a reference to the secret instead."))
	}
	d.Spec = spec
	return d, waits, nil
}

// requestFor is the recorded request if the other system has been told just this, and otherwise the next one.
// The round is in its key, so that going back to an earlier declaration is a new request too.
func (b *bench) requestFor(d registry.Delegation, again bool) (_ record.Request, isNew bool) {
	told := []string{b.ID().String(), d.Name, string(d.Provider), d.Reference, string(d.Spec)}
	for _, path := range d.Reads {
		resolved, _ := tree.Resolve(b.Catalog.Tree, path) // The fingerprint has read it already.
		told = append(told, string(resolved.Hash))
	}
	key := func(round int) digest.Digest { return digest.Of(append(told, fmt.Sprint(round))) }
	r, round := b.Records[b.Item.Name], 0
	if res := r.Resource(d.Name); res != nil && res.Request != nil {
		if res.Request.Key == key(res.Request.Round) && !again {
			return *res.Request, false
		}
		round = res.Request.Round + 1
	}
	return record.Request{Key: key(round), Round: round, Link: d.Reference}, true
}

// delegated is the preview of a Target's requests to other systems.
type delegated struct {
	plan  change.Plan
	waits []record.Delegation
	facts target.Values
	// unwell has a verdict on each resource that was asked for before, and is not as the Target needs it.
	unwell []result.Verdict
}

// previewDelegations adds to outputs what each resource has, and nil for what a new request has yet to give.
func (b *bench) previewDelegations(ctx context.Context, outputs target.Values) (s delegated, err error) {
	s.facts = target.Values{}
	r := b.Records[b.Item.Name]
	for _, d := range b.target.Delegations {
		wait := record.Delegation{Name: d.Name, Timeout: d.Timeout, Polled: polled(d.Provider)}
		res, verb := r.Resource(d.Name), change.Create
		if res != nil && res.Request != nil {
			// Only naming the Target asks again for what has ended in an Error.
			verb, wait.Again = change.Update, res.ExternalState == inventory.Error && b.Item.Named && b.Run.Operation != result.Drift
		}
		d, waits, err := b.filled(d, target.Known{Outputs: outputs, Inputs: b.inputs})
		if err != nil {
			return s, err
		}
		if request, isNew := b.requestFor(d, wait.Again); isNew || waits {
			wait.Step, res = result.Request(d.Name), nil
			s.plan.Changes = append(s.plan.Changes, change.Change{Address: requestAddress(d.Name), Verbs: []change.Verb{verb}})
			err = b.withProvider(d, request.Key, func(p delegation.Provider) error { return p.Check(ctx) })
		} else if b.Run.Operation == result.Drift {
			res, err = b.compareRequest(ctx, d, &s)
		}
		if err != nil {
			return s, err
		}
		for _, name := range d.Wants {
			outputs[d.Prefix+name] = nil
		}
		if res != nil && res.ExternalState == inventory.Healthy {
			maps.Copy(s.facts, factsOfRequest(d, res))
		} else if res != nil {
			s.unwell = append(s.unwell, gate.Awaiting(b.ID(), res.Resource))
		}
		maps.Copy(outputs, s.facts)
		s.waits = append(s.waits, wait)
	}
	return s, nil
}

// compareRequest is Drift's look at a resource. A provider that cannot be read leaves it Incomplete, whatever a
// callback has said.
func (b *bench) compareRequest(ctx context.Context, d registry.Delegation, s *delegated) (*record.Resource, error) {
	res, status, err := b.poll(ctx, d, "")
	if err != nil {
		return nil, err
	}
	if seen := res.Resource; status.State == inventory.Unknown || seen.ExternalState == inventory.Unknown {
		seen.Hear(inventory.Unknown, cmp.Or(status.Detail, seen.Detail))
		v := gate.Awaiting(b.ID(), seen)
		v.Outcome = result.Incomplete
		return nil, refuse(v)
	}
	applied := b.Records[b.Item.Name].Facts
	for name, value := range factsOfRequest(d, res) {
		if res.ExternalState == inventory.Healthy && string(applied[name]) != string(value) {
			s.unwell = append(s.unwell, result.Different.Because("The outputs of %s are not those last applied.", d.Name).Then("Run Apply, to pass them on."))
			break
		}
	}
	return res, nil
}

func requestAddress(name string) change.Address { return change.Address("delegated." + name) }

func factsOfRequest(d registry.Delegation, res *record.Resource) target.Values {
	facts := target.Values{}
	for name, value := range merged(d.Outputs, res.Outputs) {
		facts[d.Prefix+name] = value
	}
	return facts
}

// clearedRequest finds a request of the open attempt, as it is declared.
func (b *bench) clearedRequest(name string) (_ registry.Delegation, again bool, _ error) {
	cleared := b.Records[b.Item.Name].Open.Cleared.Delegations
	i := slices.IndexFunc(cleared, func(d record.Delegation) bool { return d.Name == name })
	if i < 0 {
		return registry.Delegation{}, false, fmt.Errorf("the preview has no resource %s", name)
	}
	return b.target.Delegations[i], cleared[i].Again, nil
}

// atRequest finds a cleared request, with its holes filled.
func (e *Engine) atRequest(ctx context.Context, w job.Write,
	do func(context.Context, *bench, registry.Delegation, record.Request) (result.Verdict, error),
) (result.Verdict, error) {
	return e.afterPreview(ctx, w.Attempt, func(ctx context.Context, b *bench) (result.Verdict, error) {
		d, again, err := b.clearedRequest(w.Resource)
		var known target.Known
		if err == nil {
			known, err = b.known(ctx)
		}
		if err == nil {
			d, _, err = b.filled(d, known)
		}
		if err != nil {
			return b.verdict(ctx, err)
		}
		request, _ := b.requestFor(d, again)
		return do(ctx, b, d, request)
	})
}

// Request asks another system for a resource, as a step of the attempt.
func (e *Engine) Request(ctx context.Context, w job.Write) (result.Verdict, error) {
	if v, err := e.Observe(ctx, w); v.Stops() || err != nil {
		return v, err
	}
	return e.atRequest(ctx, w, func(ctx context.Context, b *bench, d registry.Delegation, request record.Request) (result.Verdict, error) {
		plan := change.Plan{Changes: []change.Change{{Address: requestAddress(d.Name)}}}
		return e.startOrObserve(ctx, w, b.Case, plan, func(ctx context.Context, _ func([]change.Address)) (end ending) {
			err := b.withProvider(d, request.Key, func(p delegation.Provider) (err error) { request.Link, err = p.Start(ctx); return err })
			end = b.endingOf(ctx, err, d.Name+" is requested")
			log := b.keepLog(w.Step)
			end.store = func(tx *ledger.Tx, r *record.Record) error {
				if err != nil {
					return log(tx)
				}
				return errors.Join(log(tx), storeRequest(tx, w, r, request))
			}
			return end
		})
	})
}

func storeRequest(tx *ledger.Tx, w job.Write, r *record.Record, request record.Request) error {
	// A value that the preview had to wait for may turn out to be the one that was asked with before.
	if res := r.Resource(w.Resource); res != nil && (res.Request == nil || res.Request.Key != request.Key) {
		request.Made = tx.Now
		res.Requested(request)
	}
	return amend(tx, w.Attempt, func(t *result.Target) {
		if i := slices.IndexFunc(t.Changes, func(c change.Change) bool { return c.Address == requestAddress(w.Resource) }); i >= 0 {
			t.Changes[i].Status = change.Done
		}
	})
}

// findRequest ends the doubt about a request that the other system turns out to have.
func (e *Engine) findRequest(ctx context.Context, w job.Write) (result.Verdict, error) {
	return e.atRequest(ctx, w, func(ctx context.Context, b *bench, d registry.Delegation, request record.Request) (result.Verdict, error) {
		err := b.withProvider(d, request.Key, func(p delegation.Provider) (err error) {
			if request.Link, err = p.Find(ctx); request.Link == "" {
				return errors.Join(err, release.ErrUnknown)
			}
			return err
		})
		if err != nil {
			return result.Verdict{}, nil // The step stays uncertain.
		}
		return e.resolve(ctx, w, d.Name+" is requested", func(tx *ledger.Tx, r *record.Record) error { return storeRequest(tx, w, r, request) })
	})
}
