// Package record is what the ledger remembers of one Target, and the rules by which that memory changes.
package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"pinion/internal/parse/state"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/fingerprint"
	"pinion/internal/rules/release"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Record is one Target's memory. The zero value is a Target never seen.
type Record struct {
	// Attempts is the number of the newest attempt.
	Attempts int      `json:"attempts"`
	Open     *Attempt `json:"open,omitempty"`
	// Latest is the newest closed attempt that counts.
	Latest *Closed `json:"latest,omitempty"`
	// Applied is set while the latest Apply Succeeded and nothing has disturbed its result.
	Applied *Applied `json:"applied,omitempty"`
	// Unattempted is set while the newest word on the Target is that of an Apply which opened no attempt.
	Unattempted *Unattempted `json:"unattempted,omitempty"`
	Soak        Soak         `json:"soak,omitzero"`
	// Left is the environment of its last successful Apply, while that is another.
	Left target.Environment `json:"left,omitempty"`
	// LastStep is the newest write that has begun.
	LastStep StepID `json:"last_step,omitzero"`

	// Revision never moves back along main.
	Revision tree.Revision `json:"revision,omitempty"`
	// Succeeded is the revision of the last successful Apply, whatever has happened since.
	Succeeded tree.Revision `json:"succeeded,omitempty"`
	// Guard is that of the same Apply. It is nil in a record from before guards were kept.
	Guard   *approval.Guard `json:"guard,omitempty"`
	Reaches []string        `json:"reaches,omitempty"`
	// Wrote is the last revision that wrote to a service.
	Wrote     tree.Revision   `json:"wrote,omitempty"`
	Identity  target.Identity `json:"identity,omitzero"`
	DependsOn []target.Name   `json:"depends_on,omitempty"`
	Given     Given           `json:"given,omitzero"`

	// Location is where the state lay. It is zero in a record from before locations were kept.
	Location target.Location `json:"location,omitzero"`
	// File is set for a state in the data directory, whose Location is no path that a root could read.
	File Place `json:"file,omitzero"`
	// ShownKey is the key that a checkout showed, where that was not the one in Identity.
	ShownKey target.StateKey `json:"shown_key,omitempty"`
	// Unadopted means that the state came with objects that the ledger had never seen, and that no plan of it has yet
	// been empty, or been approved and applied.
	Unadopted bool `json:"unadopted,omitempty"`
	// Distrusted is a state that is not the recorded one, and for which the commit's grants have been closed.
	Distrusted state.Mark `json:"distrusted,omitzero"`

	State     state.Mark          `json:"state,omitzero"`
	Objects   []change.Address    `json:"objects,omitempty"`
	IDs       []change.Identifier `json:"ids,omitempty"`
	Outputs   map[string]Output   `json:"outputs,omitempty"`
	Facts     target.Values       `json:"facts,omitempty"`
	Hosts     []target.Host       `json:"hosts,omitempty"`
	Resources []Resource          `json:"resources,omitempty"`
	// Services are the units whose objects the Target owns.
	Services []release.Unit `json:"services,omitempty"`
	HostKeys HostKeys       `json:"host_keys,omitempty"`

	// OutputsChanged is when the ledger last took other Outputs.
	OutputsChanged time.Time `json:"outputs_changed,omitzero"`
	// Reads has a place for each terraform_remote_state in the state.
	Reads []Place `json:"reads,omitempty"`
	// Missed are the Targets, of any environment, whose outputs have changed since Applied read them without following them.
	// The ledger works that out as it reads the record.
	Missed []target.ID `json:"-"`

	Uncertain *Uncertainty `json:"uncertain,omitempty"`
	Rescued   *Rescue      `json:"rescued,omitempty"`
}

// HostKeys are the keys trusted on first use, by address and port.
type HostKeys map[string][]string

// Records are the Targets of one environment.
type Records map[target.Name]Record

// Given names the secrets that a Target's writes have had since its last successful Apply began.
type Given struct {
	Secrets map[string]target.Credential `json:"secrets,omitempty"`
	Inputs  map[string]target.OutputRef  `json:"inputs,omitempty"`
}

// And keeps the earlier of two under one name, which is the one that the state is sure to have had.
func (g Given) And(later Given) Given {
	return Given{Secrets: merged(later.Secrets, g.Secrets), Inputs: merged(later.Inputs, g.Inputs)}
}

func merged[V any](under, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// Gives lists what a declaration hands its Target in secret.
func (rs Records) Gives(d target.Declaration) Given {
	g := Given{Secrets: d.Secrets, Inputs: maps.Clone(d.Inputs)}
	maps.DeleteFunc(g.Inputs, func(_ string, ref target.OutputRef) bool { return !rs[ref.Target].Offer(ref.Output).Sensitive })
	return g
}

// Applied is a successful Apply.
type Applied struct {
	Revision    tree.Revision           `json:"revision"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	Inputs      digest.Digest           `json:"inputs"`
	Cycle       digest.Digest           `json:"cycle,omitempty"`
	Unfollowed  *Unfollowed             `json:"unfollowed,omitempty"`
}

// Output is an output as consumers see it. A sensitive one has no value here: it stays in the state, and its
// version says when it last changed, which tells nothing of the value.
type Output struct {
	Version   digest.Digest   `json:"version"`
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Uncertainty is a write whose end nobody saw.
type Uncertainty struct {
	Attempt     int                     `json:"attempt"`
	Run         result.RunID            `json:"run"`
	Step        result.StepName         `json:"step"`
	Cause       string                  `json:"cause"`
	At          time.Time               `json:"at"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	// InFlight are the objects that were not known to be done.
	InFlight []change.Address `json:"in_flight,omitempty"`
	// Destructive are the objects that it was to destroy, replace or forget.
	Destructive []change.Address `json:"doomed,omitempty"`
}

// LastSuccess is "" if no Apply is known to have succeeded.
func (r Record) LastSuccess() tree.Revision {
	if r.Applied != nil {
		return cmp.Or(r.Succeeded, r.Applied.Revision)
	}
	return r.Succeeded
}

// Held lists the objects that the Target has, or may have.
func (r Record) Held() []change.Address {
	held := slices.Clone(r.Objects)
	for _, u := range r.Services {
		held = append(held, u.Address())
	}
	if len(held) == 0 && r.Uncertain != nil {
		return r.Uncertain.InFlight
	}
	return held
}

// Holds reports whether the Target has, or may have, objects.
func (r Record) Holds() bool {
	return len(r.Held()) > 0 || r.Rescued != nil || r.Open.Wrote() && r.Identity.Mode.RunsOpenTofu()
}

// OnlySeen reports whether the state was recorded while its first plan waited, and Pinion never took it over.
func (r Record) OnlySeen() bool { return r.Unadopted && r.Identity == target.Identity{} }

// Offer is what a consumer gets under a name: an output or, failing that, a host fact. OpenTofu stores no
// output that is null.
func (r Record) Offer(name string) Output {
	if output, ok := r.Outputs[name]; ok {
		return output
	}
	value := r.Facts[name]
	if value == nil {
		value = json.RawMessage("null")
	}
	return Output{Version: digest.Of(value), Value: value}
}

// Inputs names the values that a Target takes from its upstreams now, as inputs or from their states.
func (rs Records) Inputs(d target.Declaration) digest.Digest {
	versions := rs.read(d, true)
	for variable, ref := range d.Inputs {
		versions[variable] = rs[ref.Target].Offer(ref.Output).Version
	}
	return digest.Of(versions)
}

// Cycle names the values that a Target reads in a cycle now, or is "" if there are none. They select the Target, and
// never hold up it or its dependents.
func (rs Records) Cycle(d target.Declaration) digest.Digest {
	if versions := rs.read(d, false); len(versions) > 0 {
		return digest.Of(versions)
	}
	return ""
}

func (rs Records) read(d target.Declaration, ordered bool) map[string]digest.Digest {
	versions := map[string]digest.Digest{}
	for _, read := range d.Reads {
		for name, output := range rs[read.Target].Outputs {
			if read.Uses(name) && slices.Contains(d.DependsOn, read.Target) == ordered {
				versions[fmt.Sprintf("%s in the state of %s", name, read.Target)] = output.Version
			}
		}
	}
	return versions
}

var plainSchema = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// ShortenedSchema is where a record without a location has its state, if its key on pg is no plain name.
func (r Record) ShortenedSchema(d target.Declaration) (schema string, shortened bool) {
	if d.Backend.Type != target.PGBackend || !d.Backend.Keyed || r.Location != (target.Location{}) || r.Identity.StateKey != d.StateKey {
		return "", false
	}
	schema = target.ShortSchema(d.StateKey)
	return schema, len(r.Objects) > 0 && !plainSchema.MatchString(string(d.StateKey)) && schema != d.Backend.KeyValue(d.StateKey)
}

// HasState reports whether the record is of the state under a key. A location that is zero is not known.
func (r Record) HasState(key target.StateKey, at target.Location) bool {
	unknown := r.Location == target.Location{} || at == target.Location{}
	return key != "" && (r.Identity.StateKey == key || r.ShownKey == key) && (unknown || r.Location.MayBe(at))
}

// TakeOver makes a departed Target's record this one's, and leaves the other empty. Attempt numbers only rise.
func (r *Record) TakeOver(departed *Record) {
	attempts, open := r.Attempts, r.Open
	*r = *departed
	r.Attempts, r.Open, r.Applied = max(attempts, departed.Attempts), open, nil
	*departed = Record{Attempts: departed.Attempts}
}
