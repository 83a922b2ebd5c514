package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/change"
	"pinion/internal/result"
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
				b.secrets.Add(change.Leaves(value)...)
			}
		}
		if b.inputs[variable] = value; value == nil {
			unknown = append(unknown, ref.String())
		}
	}
	if len(unknown) > 0 && b.Run.Operation != result.Plan {
		return nil, fmt.Errorf("the input %s is missing from its state: apply that Target with --target", unknown[0])
	}
	return unknown, nil
}

// offered finds a value without reading a state. It is nil if it is not known, or only the state has it.
func (b *bench) offered(ref target.OutputRef, planned forecasts) (value json.RawMessage, inState bool) {
	upstream, _ := b.Catalog.Target(ref.Target)
	r := b.Records[ref.Target]
	if b.Run.Operation == result.Plan {
		_, recorded := r.Outputs[ref.Output]
		switch forecast, ok := planned[ref.Target][ref.Output]; {
		case ok:
			return forecast.Value, forecast.Value == nil && !forecast.Changed
		case !upstream.Scan.Outputs[ref.Output]:
			return upstream.Facts[ref.Output], false
		case planned.deferred(ref.Target):
			return nil, false
		case !recorded && r.Applied == nil:
			// A remote state can be older than the ledger.
			return nil, !upstream.Backend.InDataDir()
		}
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
	root, err := other.initRoot(ctx, other.target.StateKey)
	if err != nil {
		return state.State{}, err
	}
	return other.pull(ctx, root)
}

// beside is a second bench that shares this one's secrets and log.
func (b *bench) beside(name target.Name) *bench {
	other := &bench{Engine: b.Engine, Case: b.Case, secrets: b.secrets, log: b.log}
	if other.target, _ = b.Catalog.Target(name); name == b.Item.Name {
		other.inputs = b.inputs
	}
	return other
}

// outputs are the Target's own, over its facts.
func (b *bench) outputs(ctx context.Context) (target.Values, error) {
	values, sensitive := target.Values{}, false
	maps.Copy(values, b.target.Facts)
	for name, output := range b.Records[b.Item.Name].Outputs {
		values[name], sensitive = output.Value, sensitive || output.Sensitive
	}
	if !sensitive {
		return values, nil
	}
	stored, err := b.stateOf(ctx, b.Item.Name)
	for name, output := range stored.Outputs {
		if values[name] = output.Value; b.Records[b.Item.Name].Outputs[name].Sensitive {
			b.secrets.Add(change.Leaves(output.Value)...)
		}
	}
	return values, err
}
