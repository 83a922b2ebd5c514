package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/change"
	"pinion/internal/cloudflare"
	"pinion/internal/cloudrun"
	"pinion/internal/digest"
	"pinion/internal/grant"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/release"
	"pinion/internal/result"
	"pinion/internal/supabase"
	"pinion/internal/target"
)

var adapters = map[release.Kind]release.Opener{
	release.Migrations: supabase.OpenMigrations,
	release.Functions:  supabase.OpenFunction,
	release.CloudRun:   cloudrun.Open,
	release.Workers:    cloudflare.OpenWorker,
	release.Pages:      cloudflare.OpenPages,
	release.Routing:    cloudflare.OpenRouting,
}

// withService opens a unit's adapter for one use. A failure names the unit.
func (b *bench) withService(u release.Unit, use func(release.Service) error) error {
	open := adapters[u.Kind]
	if open == nil {
		return refuse(result.Blocked.Because("This release of Pinion has no adapter for %s.", u.Address()).Then("Upgrade Pinion."))
	}
	return b.withSite(func(site release.Site) error {
		service, err := open(site, u)
		if err == nil {
			defer service.Close()
			err = use(service)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", u.Address(), err)
		}
		return nil
	})
}

// fillSpec gives a spec the values of its holes. Before the plan is applied, some may have to wait.
func fillSpec(subject string, spec json.RawMessage, known target.Known, mayWait bool) (_ json.RawMessage, waits bool, _ error) {
	filled, pending, missing := known.FillJSON(spec)
	if !mayWait {
		missing = append(missing, pending...)
	}
	if len(missing) > 0 {
		return spec, false, fmt.Errorf("%s uses %s, and the Target has no such value: declare it, or correct the name", subject, missing[0])
	}
	return filled, len(pending) > 0, nil
}

func fill(u release.Unit, known target.Known, mayWait bool) (_ release.Unit, waits bool, err error) {
	u.Spec, waits, err = fillSpec(string(u.Address()), u.Spec, known, mayWait)
	return u, waits, err
}

// merged lays each set of values over those before it. Any of them may be nil, and the result never is.
func merged(layers ...target.Values) target.Values {
	values := target.Values{}
	for _, layer := range layers {
		maps.Copy(values, layer)
	}
	return values
}

func factsOf(u release.Unit, facts map[string]string) target.Values {
	values := target.Values{}
	for name, text := range facts {
		values[u.Fact(name)], _ = json.Marshal(text) // Any string can be.
	}
	return values
}

// services is the preview of a Target's releases and removals.
type services struct {
	plan     change.Plan
	steps    []record.Release
	facts    target.Values
	warnings []string
	// gone are owned objects that the service no longer has.
	gone []release.Unit
	// found are declared objects that it has already.
	found []release.Unit
}

// clear records what needs no write, once the preview may be carried out. All else has yet to start.
func (s services) clear(r *record.Record) {
	for _, u := range s.gone {
		r.Disown(u)
	}
	for _, u := range s.found {
		r.Own(u)
	}
	for i, c := range s.plan.Changes {
		if s.plan.Changes[i].Status = change.NotStarted; slices.Equal(c.Verbs, []change.Verb{change.Import}) {
			s.plan.Changes[i].Status = change.Done
		}
	}
}

func (b *bench) previewServices(ctx context.Context, outputs target.Values) (s services, err error) {
	s.facts = target.Values{}
	r := b.Records[b.Item.Name]
	for _, u := range b.target.Units {
		if b.TearsDown() {
			break
		}
		filled, waits, err := fill(u, target.Known{Outputs: outputs, Inputs: b.inputs}, true)
		var p release.Preview
		if err == nil {
			err = b.withService(filled, func(service release.Service) (err error) { p, err = service.Preview(ctx); return err })
		}
		if err != nil {
			return s, err
		}
		if len(p.Changes) > 0 || waits {
			s.steps = append(s.steps, record.Release{Step: result.Release(u), Unit: u, Operations: p.Destructive, Addresses: change.Plan{Changes: p.Changes}.All()})
		}
		if p.Exists && !u.Lasting() && !r.Owns(u) {
			p.Changes = adopted(u, p.Changes)
		}
		if p.Exists {
			s.found = append(s.found, u)
		}
		s.plan.Changes, s.plan.Destructive = append(s.plan.Changes, b.maskedChanges(p.Changes)...), append(s.plan.Destructive, p.Destructive...)
		for _, warning := range p.Warnings {
			s.warnings = append(s.warnings, b.secrets.String(warning))
		}
		// A service that does not exist yet has a URL by the time that the next one is released.
		if !p.Exists {
			outputs[u.Fact("url")] = nil
		}
		maps.Copy(s.facts, factsOf(u, p.Facts))
		maps.Copy(outputs, s.facts)
	}
	for _, u := range r.Leaving(b.target.Units, b.TearsDown()) {
		if err := b.previewRemoval(ctx, u, &s); err != nil {
			return s, err
		}
	}
	return s, nil
}

// adopted shows that an object which the Target did not make becomes its own.
func adopted(u release.Unit, changes []change.Change) []change.Change {
	if len(changes) == 0 {
		changes = []change.Change{{Address: u.Address()}}
	}
	changes[0].Verbs = append([]change.Verb{change.Import}, changes[0].Verbs...)
	return changes
}

func (b *bench) maskedChanges(changes []change.Change) []change.Change {
	for _, c := range changes {
		for i, a := range c.Attributes {
			if b.secrets.Holds(a.After) && a.Before != "" {
				a.Before = a.After // It is most likely the old secret.
			}
			c.Attributes[i].Before, c.Attributes[i].After = problem.Clip(b.secrets.String(a.Before), maxReason), problem.Clip(b.secrets.String(a.After), maxReason)
		}
	}
	return changes
}

// previewRemoval plans a Destroy or, if the commit holds a grant to forget the object, only the end of its ownership.
func (b *bench) previewRemoval(ctx context.Context, u release.Unit, s *services) error {
	step := record.Release{Step: result.Remove(u), Unit: u, Removes: true, Addresses: []change.Address{u.Address()}}
	c := change.Change{Address: u.Address(), Verbs: []change.Verb{change.Destroy}, Attributes: []change.Attribute{{Path: "object", Before: u.Object}}}
	op := change.Operation{Action: change.Destroying, Address: u.Address()}
	if b.Run.Operation != result.Destroy && b.forgets(u.Address()) {
		c.Verbs, c.Forget, op.Action, op.Object.Identity = []change.Verb{}, true, change.Forgetting, digest.Of(u.Object)
	} else {
		var err error
		if step.Identity, err = b.identify(ctx, u); err != nil || step.Identity == "" {
			s.gone = append(s.gone, u)
			return err
		}
		op.Object.Identity = digest.Of(step.Identity)
	}
	step.Operations = []change.Operation{op}
	s.steps, s.plan.Changes, s.plan.Destructive = append(s.steps, step), append(s.plan.Changes, c), append(s.plan.Destructive, op)
	return nil
}

func (b *bench) forgets(address change.Address) bool {
	return slices.ContainsFunc(b.target.Grants, func(g grant.Grant) bool { return g.Action == change.Forgetting && g.Address == address })
}

func (b *bench) identify(ctx context.Context, u release.Unit) (identity string, err error) {
	err = b.withRemovable(u, func(service release.Removable) (err error) { identity, err = service.Identify(ctx); return err })
	return identity, err
}

func (b *bench) withRemovable(u release.Unit, use func(release.Removable) error) error {
	return b.withService(u, func(service release.Service) error {
		removable, ok := service.(release.Removable)
		if !ok {
			return errors.New("it is never destroyed")
		}
		return use(removable)
	})
}
