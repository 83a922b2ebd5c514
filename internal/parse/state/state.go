// Package state reads what Pinion needs from OpenTofu's stored state.
package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"pinion/internal/platform/mask"
	"pinion/internal/rules/change"
)

const knownVersion = 4

// Mark identifies one version of one state.
type Mark struct {
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
}

// Precedes reports whether later is a newer version of the same state.
func (m Mark) Precedes(later Mark) bool { return m.Lineage == later.Lineage && m.Serial < later.Serial }

// Output is one of the root's outputs. A sensitive one is held in clear, so a State stays in memory.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// State is a stored state, before any refresh. The zero value is a state that was never written.
type State struct {
	Mark
	Objects []change.Address
	// IDs are those of the objects that have one, and whose id is no secret.
	IDs     []change.Identifier
	Outputs map[string]Output
	// Reads are the other states that the root read when this one was written.
	Reads []Read
}

// Read is one terraform_remote_state. Its config may hold a credential.
type Read struct {
	Backend, Workspace string
	Config             map[string]json.RawMessage
}

type stored struct {
	Mark
	Version   int               `json:"version"`
	Outputs   map[string]Output `json:"outputs"`
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []instance
	} `json:"resources"`
}

type instance struct {
	Key        json.RawMessage `json:"index_key"`
	Attributes json.RawMessage `json:"attributes"`
	Sensitive  [][]struct {
		Value json.RawMessage `json:"value"`
	} `json:"sensitive_attributes"`
}

// Parse reads the output of `tofu state pull`, and adds the sensitive values in it to secrets. An output that
// holds a secret counts as sensitive, marked or not.
func Parse(data []byte, secrets *mask.Set) (State, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return State{}, nil
	}
	var file stored
	if err := json.Unmarshal(data, &file); err != nil {
		return State{}, fmt.Errorf("the state cannot be read: %w", err)
	}
	if file.Version != knownVersion {
		return State{}, fmt.Errorf("the state is encrypted, or its version is %d where only %d is known", file.Version, knownVersion)
	}
	s := State{Mark: file.Mark, Outputs: file.Outputs}
	for _, r := range file.Resources {
		prefix := r.Type + "." + r.Name
		if r.Module != "" {
			prefix = r.Module + "." + prefix
		}
		for _, i := range r.Instances {
			if r.Mode == "managed" {
				s.Objects = append(s.Objects, change.Address(prefix+i.index()))
			}
			if r.Mode == "data" && r.Type == "terraform_remote_state" {
				s.Reads = append(s.Reads, i.read())
			}
			secrets.Add(i.secrets()...)
			var attributes struct{ ID string }
			if json.Unmarshal(i.Attributes, &attributes) == nil && attributes.ID != "" && r.Mode == "managed" && !secrets.Holds(attributes.ID) {
				s.IDs = append(s.IDs, change.Identifier{Type: r.Type, ID: attributes.ID, Account: i.cloudflareAccount(r.Type, secrets)})
			}
		}
	}
	slices.Sort(s.Objects)
	s.Objects = slices.Compact(s.Objects)
	for _, o := range s.Outputs {
		if o.Sensitive {
			secrets.Add(change.Leaves(o.Value)...)
		}
	}
	for name, o := range s.Outputs {
		var compact bytes.Buffer
		_ = json.Compact(&compact, o.Value) // It has just been decoded.
		s.Outputs[name] = Output{Value: compact.Bytes(), Sensitive: o.Sensitive}
	}
	s.Conceal(secrets)
	return s, nil
}

// Conceal makes each output that holds a secret sensitive. Call it again when more secrets have become known.
func (s State) Conceal(secrets *mask.Set) {
	for name, o := range s.Outputs {
		o.Sensitive = o.Sensitive || change.HoldsSecret(o.Value, secrets)
		s.Outputs[name] = o
	}
}

func (i instance) read() Read {
	var typed struct {
		Backend, Workspace string
		Config             struct{ Value map[string]json.RawMessage }
	}
	_ = json.Unmarshal(i.Attributes, &typed) // What has another shape leads to no known state.
	return Read{typed.Backend, typed.Workspace, typed.Config.Value}
}

func (i instance) cloudflareAccount(resourceType string, secrets *mask.Set) string {
	var attributes struct {
		Account string `json:"account_id"`
	}
	if !strings.HasPrefix(resourceType, "cloudflare_") || json.Unmarshal(i.Attributes, &attributes) != nil || secrets.Holds(attributes.Account) {
		return ""
	}
	return attributes.Account
}

func (i instance) index() string {
	var key string
	switch {
	case i.Key == nil:
		return ""
	case json.Unmarshal(i.Key, &key) == nil:
		return "[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
	}
	return "[" + string(i.Key) + "]"
}

func (i instance) secrets() []string {
	var found []string
	attributes := &value{raw: i.Attributes}
	for _, path := range i.Sensitive {
		at := attributes
		for _, step := range path {
			key := (&value{raw: step.Value}).untyped().raw
			// An object of the user's may have the very shape of a typed value.
			at = cmp.Or(at.untyped().descend(key), at.descend(key), &value{})
		}
		found = append(found, change.Leaves(at.untyped().raw)...)
	}
	return found
}

// MarkOf reads the mark of a state file, which stands outside any encryption. A first state that was never stored has
// none, and an empty or torn file is not whole.
func MarkOf(data []byte) (_ Mark, whole bool) {
	var file struct {
		Mark
		Version    int    `json:"version"`
		Encryption string `json:"encryption_version"`
	}
	whole = json.Unmarshal(data, &file) == nil && (file.Version != 0 || file.Encryption != "")
	return file.Mark, whole
}

// SameContent reports whether two state files hold the same objects and outputs, whatever their marks.
func SameContent(a, b []byte) bool {
	var contents [2]struct{ Resources, Outputs json.RawMessage }
	for i, data := range [][]byte{a, b} {
		var compact bytes.Buffer
		if json.Compact(&compact, data) != nil || json.Unmarshal(compact.Bytes(), &contents[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(contents[0], contents[1])
}
