package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/change"
	"pinion/internal/record"
	"pinion/internal/state"
	"pinion/internal/target"
)

// resolveInputs gives each input its upstream's value, and returns those that a Plan cannot know yet.
func (b *bench) resolveInputs(ctx context.Context, planned forecasts) (unknown []string, err error) {
	b.inputs = target.Values{}
	states := map[target.Name]state.State{}
	for _, variable := range slices.Sorted(maps.Keys(b.target.Inputs)) {
		ref := b.target.Inputs[variable]
		value, inState := b.offered(ref, planned)
		if inState {
			if _, read := states[ref.Target]; !read {
				if states[ref.Target], err = b.stateOf(ctx, ref.Target); err != nil {
					return nil, fmt.Errorf("the input %s cannot be read from its state: %w", ref, err)
				}
			}
			if value = states[ref.Target].Outputs[ref.Output].Value; b.Records[ref.Target].Outputs[ref.Output].Sensitive {
				b.conceal(change.Leaves(value)...)
			}
		}
		if b.inputs[variable] = value; value == nil {
			unknown = append(unknown, ref.String())
		}
	}
	if len(unknown) > 0 && !b.Run.Operation.OnlyReads() {
		return nil, fmt.Errorf("the input %s has no value: have its Target give one, and apply that with --target", unknown[0])
	}
	unread, err := b.unknownReads(ctx, planned)
	return append(unknown, unread...), err
}

// offered finds a value without reading a state. It is nil if it is not known, or only the state has it.
func (b *bench) offered(ref target.OutputRef, planned forecasts) (value json.RawMessage, inState bool) {
	upstream, _ := b.Catalog.Target(ref.Target)
	r := b.Records[ref.Target]
	if b.Run.Operation.OnlyReads() {
		_, recorded := r.Outputs[ref.Output]
		switch forecast, ok := planned[ref.Target][ref.Output]; {
		case ok:
			return forecast.Value, forecast.Value == nil && !forecast.Changed
		case planned.deferred(ref.Target) && len(upstream.Delegations) > 0:
			return nil, false
		case !upstream.Scan.Outputs[ref.Output] && (!upstream.Unseen || upstream.Facts[ref.Output] != nil || r.Facts[ref.Output] != nil):
			if declared := upstream.Facts[ref.Output]; declared != nil {
				return declared, false
			}
			return r.Facts[ref.Output], false
		case planned.deferred(ref.Target):
			return nil, false
		case !recorded && r.Applied == nil:
			// A remote state can be older than the ledger.
			return nil, !upstream.InDataDir() || upstream.Unseen
		}
	}
	if _, isOutput := r.Outputs[ref.Output]; len(upstream.Delegations) > 0 && !isOutput {
		return r.Facts[ref.Output], false
	}
	offer := r.Offer(ref.Output)
	return offer.Value, offer.Sensitive
}

// stateOf reads a Target's stored state in a checkout of its own. Its sensitive values are masked from then on.
func (b *bench) stateOf(ctx context.Context, name target.Name) (state.State, error) {
	other := b.beside(name)
	defer other.close()
	if err := other.prepare(ctx); err != nil {
		return state.State{}, err
	}
	root, err := other.initRoot(ctx, other.target.StateKey, createNothing)
	if err != nil {
		return state.State{}, err
	}
	return other.pull(ctx, root)
}

// beside is a second bench that shares this one's secrets and log.
func (b *bench) beside(name target.Name) *bench {
	other := &bench{Engine: b.Engine, Case: b.Case, secrets: b.secrets, handed: b.handed, log: b.log}
	if other.target, _ = b.Catalog.Target(name); name == b.Item.Name {
		other.inputs = b.inputs
	}
	return other
}

// known are the values for the Target's holes, as its latest write left them.
func (b *bench) known(ctx context.Context) (target.Known, error) {
	r := b.Records[b.Item.Name]
	outputs := target.Values{}
	if maps.Copy(outputs, r.Facts); r.Open != nil && r.Open.Cleared != nil {
		clear(outputs)
		maps.Copy(outputs, r.Open.Cleared.Facts)
	}
	var stored state.State
	for name, output := range r.Outputs {
		if output.Sensitive && stored.Outputs == nil {
			var err error
			if stored, err = b.stateOf(ctx, b.Item.Name); err != nil {
				return target.Known{}, err
			}
		}
		if outputs[name] = output.Value; output.Sensitive {
			outputs[name] = stored.Outputs[name].Value
			b.secrets.Add(change.Leaves(outputs[name])...)
		}
	}
	return target.Known{Outputs: b.withFacts(outputs), Inputs: b.inputs}, nil
}

// withFacts lays outputs over the declared facts. Failing both, hostname is the first host's address.
func (b *bench) withFacts(outputs target.Values) target.Values {
	values, offered := target.Values{}, record.Record{Outputs: map[string]record.Output{}}
	for name, value := range outputs {
		offered.Outputs[name] = record.Output{Value: value}
	}
	if hosts, err := offered.Inventory(b.Declaration, b.target.Hosts); err != nil {
		values["hostname"] = nil
	} else if len(hosts) > 0 {
		values["hostname"], _ = json.Marshal(hosts[0].Address) // Any string can be.
	}
	return merged(values, b.target.Facts, outputs)
}
