package workdir

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
)

// ResolveInputs gives each input its upstream's value, and returns those that a Plan cannot know yet.
func (w *Workdir) ResolveInputs(ctx context.Context, planned gate.Forecasts) (unknown []string, err error) {
	w.Inputs = target.Values{}
	states := map[target.Name]state.State{}
	for _, variable := range slices.Sorted(maps.Keys(w.Target.Inputs)) {
		ref := w.Target.Inputs[variable]
		value, inState := w.offered(ref, planned)
		if inState {
			if _, read := states[ref.Target]; !read {
				if states[ref.Target], err = w.stateOf(ctx, ref.Target); err != nil {
					return nil, fmt.Errorf("the input %s cannot be read from its state: %w", ref, err)
				}
			}
			if value = states[ref.Target].Outputs[ref.Output].Value; w.Records[ref.Target].Outputs[ref.Output].Sensitive {
				w.conceal(change.Leaves(value)...)
			}
		}
		if w.Inputs[variable] = value; value == nil {
			unknown = append(unknown, ref.String())
		}
	}
	if len(unknown) > 0 && !w.Run.Operation.OnlyReads() {
		return nil, fmt.Errorf("the input %s has no value: give that output a value in the upstream Target, and apply the upstream with --target", unknown[0])
	}
	unread, err := w.unknownReads(ctx, planned)
	return append(unknown, unread...), err
}

// offered finds a value without reading a state. It is nil if it is not known, or only the state has it.
func (w *Workdir) offered(ref target.OutputRef, planned gate.Forecasts) (value json.RawMessage, inState bool) {
	upstream, _ := w.Catalog.Target(ref.Target)
	r := w.Records[ref.Target]
	if w.Run.Operation.OnlyReads() {
		_, recorded := r.Outputs[ref.Output]
		switch forecast, ok := planned[ref.Target][ref.Output]; {
		case ok:
			return forecast.Value, forecast.Value == nil && !forecast.Changed
		case planned.Deferred(ref.Target) && len(upstream.Delegations) > 0:
			return nil, false
		case !upstream.Scan.Outputs[ref.Output] && (!upstream.Unseen || upstream.Facts[ref.Output] != nil || r.Facts[ref.Output] != nil):
			if declared := upstream.Facts[ref.Output]; declared != nil {
				return declared, false
			}
			return r.Facts[ref.Output], false
		case planned.Deferred(ref.Target):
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
func (w *Workdir) stateOf(ctx context.Context, name target.Name) (state.State, error) {
	other := w.Beside(name)
	defer other.Close()
	if err := other.Prepare(ctx); err != nil {
		return state.State{}, err
	}
	root, err := other.InitRoot(ctx, other.Target.StateKey, CreateNothing)
	if err != nil {
		return state.State{}, err
	}
	return other.Pull(ctx, root)
}

// Known are the values for the Target's holes, as its latest write left them.
func (w *Workdir) Known(ctx context.Context) (target.Known, error) {
	r := w.Record()
	outputs := target.Values{}
	if maps.Copy(outputs, r.Facts); r.Open != nil && r.Open.Cleared != nil {
		clear(outputs)
		maps.Copy(outputs, r.Open.Cleared.Facts)
	}
	var stored state.State
	for name, output := range r.Outputs {
		if output.Sensitive && stored.Outputs == nil {
			var err error
			if stored, err = w.stateOf(ctx, w.Item.Name); err != nil {
				return target.Known{}, err
			}
		}
		if outputs[name] = output.Value; output.Sensitive {
			outputs[name] = stored.Outputs[name].Value
			w.Secrets.Add(change.Leaves(outputs[name])...)
		}
	}
	return target.Known{Outputs: w.WithFacts(outputs), Inputs: w.Inputs}, nil
}

// WithFacts lays outputs over the declared facts. Failing both, hostname is the first host's address.
func (w *Workdir) WithFacts(outputs target.Values) target.Values {
	values, offered := target.Values{}, record.Record{Outputs: map[string]record.Output{}}
	for name, value := range outputs {
		offered.Outputs[name] = record.Output{Value: value}
	}
	if hosts, err := offered.Inventory(w.Declaration, w.Target.Hosts); err != nil {
		values["hostname"] = nil
	} else if len(hosts) > 0 {
		values["hostname"], _ = json.Marshal(hosts[0].Address) // Any string can be.
	}
	return target.Merged(values, w.Target.Facts, outputs)
}
