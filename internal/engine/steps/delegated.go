package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/adapter/gitops"
	"pinion/internal/adapter/tfe"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/workdir"
	"pinion/internal/rules/change"
	"pinion/internal/rules/delegation"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

var providers = map[delegation.ProviderName]delegation.Opener{delegation.GitOps: gitops.Open, delegation.TerraformEnterprise: tfe.Open}

// polled reports whether a request has a provider to ask. Only a callback moves any other.
func polled(provider delegation.ProviderName) bool { return providers[provider] != nil }

// withProvider opens a request's adapter for one use. A manual request has none, and use is not called.
func withProvider(w *workdir.Workdir, d registry.Delegation, key digest.Digest, use func(delegation.Provider) error) error {
	open := providers[d.Provider]
	if open == nil {
		return nil
	}
	return w.WithSite(func(site release.Site) error {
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
func filled(w *workdir.Workdir, d registry.Delegation, known target.Known) (_ registry.Delegation, waits bool, _ error) {
	spec, waits, err := fillSpec(d.Name, d.Spec, known, true)
	if err != nil {
		return d, false, err
	}
	if w.Secrets.Holds(string(spec)) && !w.Secrets.Holds(string(d.Spec)) {
		return d, false, result.Blocked.Because("The request for %s would give a sensitive value to another system, in plain text.", d.Name).
			Then("Pass a reference to the secret instead.").Err()
	}
	d.Spec = spec
	return d, waits, nil
}

// requestFor is the recorded request if the other system has been told just this, and otherwise the next one.
// The round is in its key, so that going back to an earlier declaration is a new request too.
func requestFor(w *workdir.Workdir, d registry.Delegation, again bool) (_ record.Request, isNew bool) {
	id := w.ID()
	id.Environment = w.Catalog.KeyEnvironment()
	told := []string{id.String(), d.Name, string(d.Provider), d.Reference, string(d.Spec)}
	for _, path := range d.Reads {
		resolved, _ := tree.Resolve(w.Catalog.Tree, path) // The fingerprint has read it already.
		told = append(told, string(resolved.Hash))
	}
	key := func(round int) digest.Digest { return digest.Of(append(told, fmt.Sprint(round))) }
	r, round := w.Record(), 0
	if res := r.Resource(d.Name); res != nil && res.Request != nil {
		if res.Request.Key == key(res.Request.Round) && !again {
			return *res.Request, false
		}
		round = res.Request.Round + 1
	}
	return record.Request{Key: key(round), Round: round, Link: d.Reference}, true
}

// requests ask other systems for resources.
type requests struct{ runner *Runner }

// preview adds to the outputs what each resource has, and nil for what a new request has yet to give.
func (k requests) preview(ctx context.Context, w *workdir.Workdir, s *Preview) error {
	if w.TearsDown() {
		return nil
	}
	r, outputs := w.Record(), s.outputs
	for _, d := range w.Target.Delegations {
		wait := record.Delegation{Name: d.Name, Timeout: d.Timeout, Polled: polled(d.Provider)}
		res, verb := r.Resource(d.Name), change.Create
		if res != nil && res.Request != nil {
			// Only naming the Target asks again for what has ended in an Error.
			verb, wait.Again = change.Update, res.ExternalState == inventory.Error && w.Item.Named && w.Run.Operation != result.Drift
		}
		d, waits, err := filled(w, d, target.Known{Outputs: outputs, Inputs: w.Inputs})
		if err != nil {
			return err
		}
		if request, isNew := requestFor(w, d, wait.Again); isNew || waits {
			wait.Step, res = result.Request(d.Name), nil
			s.Requests.Changes = append(s.Requests.Changes, change.Change{Address: requestAddress(d.Name), Verbs: []change.Verb{verb}})
			err = withProvider(w, d, request.Key, func(p delegation.Provider) error { return p.Check(ctx) })
		} else if w.Run.Operation == result.Drift {
			res, err = k.compare(ctx, w, d, s)
		}
		if err != nil {
			return err
		}
		for _, name := range d.Wants {
			outputs[d.Prefix+name] = nil
		}
		if res != nil && res.ExternalState == inventory.Healthy {
			maps.Copy(s.Facts, factsOfRequest(d, res))
		} else if res != nil {
			s.Unhealthy = append(s.Unhealthy, gate.Awaiting(w.ID(), res.Resource))
		}
		maps.Copy(outputs, s.Facts)
		s.Delegations = append(s.Delegations, wait)
	}
	return nil
}

// compare is Drift's look at a resource. A provider that cannot be read leaves it Incomplete, whatever a
// callback has said.
func (k requests) compare(ctx context.Context, w *workdir.Workdir, d registry.Delegation, s *Preview) (*record.Resource, error) {
	res, status, err := k.runner.poll(ctx, w, d, "")
	if err != nil {
		return nil, err
	}
	if seen := res.Resource; status.State == inventory.Unknown || seen.ExternalState == inventory.Unknown {
		seen.Hear(inventory.Unknown, cmp.Or(status.Detail, seen.Detail))
		return nil, gate.Awaiting(w.ID(), seen).As(result.Incomplete).Err()
	}
	applied := w.Record().Facts
	for name, value := range factsOfRequest(d, res) {
		if res.ExternalState == inventory.Healthy && string(applied[name]) != string(value) {
			s.Unhealthy = append(s.Unhealthy, result.Different.Because("The outputs of %s are not those last applied.", d.Name).Then("Run Apply, to pass them on."))
			break
		}
	}
	return res, nil
}

func requestAddress(name string) change.Address { return change.Address("delegated." + name) }

func factsOfRequest(d registry.Delegation, res *record.Resource) target.Values {
	facts := target.Values{}
	for name, value := range target.Merged(d.Outputs, res.Outputs) {
		facts[d.Prefix+name] = value
	}
	return facts
}

// clearedRequest finds a request of the open attempt, as it is declared.
func clearedRequest(w *workdir.Workdir, name string) (_ registry.Delegation, again bool, _ error) {
	cleared := w.Record().Open.Cleared.Delegations
	i := slices.IndexFunc(cleared, func(d record.Delegation) bool { return d.Name == name })
	if i < 0 {
		return registry.Delegation{}, false, fmt.Errorf("the preview has no resource %s", name)
	}
	return w.Target.Delegations[i], cleared[i].Again, nil
}

// filledRequest is a cleared request, with its holes filled.
func filledRequest(ctx context.Context, w *workdir.Workdir, name string) (d registry.Delegation, _ record.Request, err error) {
	d, again, err := clearedRequest(w, name)
	var known target.Known
	if err == nil {
		known, err = w.Known(ctx)
	}
	if err == nil {
		d, _, err = filled(w, d, known)
	}
	request, _ := requestFor(w, d, again)
	return d, request, err
}

func (requests) ready(ctx context.Context, w *workdir.Workdir, step job.Step) (attempt.Write, error) {
	d, request, err := filledRequest(ctx, w, step.Write.Subject)
	return attempt.Write{
		Plan: change.Plan{Changes: []change.Change{{Address: requestAddress(d.Name)}}},
		Execute: func(ctx context.Context, _ func([]change.Address)) record.Evidence {
			err := withProvider(w, d, request.Key, func(p delegation.Provider) (err error) { request.Link, err = p.Start(ctx); return err })
			if err != nil {
				return evidenceOf(ctx, w, err, "")
			}
			return requested(w, d, request)
		},
	}, err
}

func (requests) confirm(ctx context.Context, w *workdir.Workdir, step job.Step) (*record.Evidence, error) {
	d, request, err := filledRequest(ctx, w, step.Write.Subject)
	if err == nil {
		err = withProvider(w, d, request.Key, func(p delegation.Provider) (err error) { request.Link, err = p.Find(ctx); return err })
	}
	if err != nil || polled(d.Provider) && request.Link == "" {
		return nil, err
	}
	return new(requested(w, d, request)), nil
}

func requested(w *workdir.Workdir, d registry.Delegation, request record.Request) record.Evidence {
	return record.Evidence{
		Verdict: record.Done(d.Name + " is requested"), Request: &request, Notes: w.Notes(),
		Statuses: map[change.Address]change.Status{requestAddress(d.Name): change.Done},
	}
}
