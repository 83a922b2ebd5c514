package record

import (
	"fmt"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/target"
)

// Snapshot is a stored state without its secrets.
type Snapshot struct {
	Mark state.Mark `json:"mark"`
	// Before is the mark from ahead of the write, or the same one.
	Before  state.Mark          `json:"before"`
	Objects []change.Address    `json:"objects,omitempty"`
	IDs     []change.Identifier `json:"ids,omitempty"`
	Plain   target.Values       `json:"plain,omitempty"`
	// Kept says of each sensitive output whether it has the value that it had before.
	Kept  map[string]bool `json:"kept,omitempty"`
	Reads []Place         `json:"reads,omitempty"`
}

// NewSnapshot takes a state. Before is that state as it was ahead of the write, or the same one.
func NewSnapshot(now, before state.State) *Snapshot {
	s := &Snapshot{Mark: now.Mark, Before: before.Mark, Objects: now.Objects, IDs: now.IDs, Plain: target.Values{}, Kept: map[string]bool{}}
	s.Reads = PlacesOf(LocationsRead(now, ""))
	for name, o := range now.Outputs {
		if o.Sensitive {
			s.Kept[name] = string(before.Outputs[name].Value) == string(o.Value)
		} else {
			s.Plain[name] = o.Value
		}
	}
	return s
}

// Observe is Take for a record that will not be stored. Before is as for NewSnapshot.
func (r *Record) Observe(now, before state.State) { r.take(*NewSnapshot(now, before)) }

func (r *Record) take(s Snapshot) {
	outputs := make(map[string]Output, len(s.Plain)+len(s.Kept))
	for name, value := range s.Plain {
		outputs[name] = Output{Version: digest.Of(value), Value: value}
	}
	for name, kept := range s.Kept {
		if outputs[name] = r.Outputs[name]; !outputs[name].Sensitive || !kept || s.Before != r.State {
			outputs[name] = Output{Version: digest.Of(fmt.Sprint(s.Mark, name)), Sensitive: true}
		}
	}
	for name, known := range r.Outputs {
		// It may hold a secret that has since been rotated, and that nothing marks.
		if _, still := outputs[name]; still && known.Sensitive && s.Mark == r.State {
			outputs[name] = known
		}
	}
	r.State, r.Objects, r.IDs, r.Outputs, r.Rescued, r.Distrusted = s.Mark, s.Objects, s.IDs, outputs, nil, state.Mark{}
	r.Reads = s.Reads
}

// Rescue is a state that the backend refused, kept until someone pushes it.
type Rescue struct {
	State state.Mark `json:"state"`
	// Whole is false for a file that is empty or torn.
	Whole bool `json:"whole,omitempty"`
	// Refused is the stored state that it should have replaced.
	Refused state.Mark `json:"refused"`
	File    string     `json:"file"`
	Host    string     `json:"host"`
	// Folder names the place in the data directory for that file. It is chosen before the write, so that whoever
	// clears up after the worker finds the file on either side of its move.
	Folder string `json:"folder,omitempty"`
}

// Supersedes reports whether the file is whole, and can take the place of a stored state with nothing lost.
func (r Rescue) Supersedes(stored state.Mark) bool {
	return r.Whole && (stored.Serial == 0 || stored.Precedes(r.State))
}
