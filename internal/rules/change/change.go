// Package change turns OpenTofu's plan into the six verbs, with sensitive values masked.
package change

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pinion/internal/rules/digest"
)

// Address is an object's address, spelled as OpenTofu spells it.
type Address string

// Verb is what happens to an object.
type Verb string

// The six verbs.
const (
	Import  Verb = "Import"
	Create  Verb = "Create"
	Update  Verb = "Update"
	Move    Verb = "Move"
	Replace Verb = "Replace"
	Destroy Verb = "Destroy"
)

// Order is the order of a Replace's two halves.
type Order string

// The orders of a Replace.
const (
	DestroyFirst Order = "destroy-then-create"
	CreateFirst  Order = "create-then-destroy"
)

// Status is how far Apply got with a change. A preview has none.
type Status string

// The statuses of a change.
const (
	Done       Status = "done"
	Unfinished Status = "unfinished"
	NotStarted Status = "not-started"
	Unknown    Status = "unknown"
)

// Change is what a plan does to one object.
type Change struct {
	Address         Address `json:"address"`
	PreviousAddress Address `json:"previous_address,omitempty"`
	Verbs           []Verb  `json:"verbs"`
	// Forget gives up ownership and leaves the object in the service.
	Forget       bool        `json:"forget,omitempty"`
	Deposed      string      `json:"deposed,omitempty"`
	ReplaceOrder Order       `json:"replace_order,omitempty"`
	Status       Status      `json:"status,omitempty"`
	Attributes   []Attribute `json:"attributes,omitempty"`
	// InText means that the tool's own text of the plan shows its values.
	InText bool `json:"in_plan_text,omitempty"`
}

// Has reports whether the change carries the verb.
func (c Change) Has(verb Verb) bool { return slices.Contains(c.Verbs, verb) }

// Headline is the verbs, the address and whatever else there is to say in one line.
func (c Change) Headline() string {
	var notes []string
	if c.Forget {
		notes = append(notes, "the object stays, unmanaged")
	}
	if c.PreviousAddress != "" {
		notes = append(notes, "was "+string(c.PreviousAddress))
	}
	if c.ReplaceOrder != "" {
		notes = append(notes, strings.ReplaceAll(string(c.ReplaceOrder), "-", " "))
	}
	if c.Deposed != "" {
		notes = append(notes, "deposed object "+c.Deposed)
	}
	text := c.words() + " " + string(c.Address)
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	if c.Status != "" && c.Status != Done {
		text += ": " + strings.ReplaceAll(string(c.Status), "-", " ")
	}
	return text
}

func (c Change) words() string {
	var words []string
	for _, verb := range c.Verbs {
		words = append(words, string(verb))
	}
	if c.Forget {
		words = append(words, "Forget")
	}
	return strings.Join(words, " + ")
}

// Destructive reports whether the change needs a grant.
func (c Change) Destructive() bool { return c.Forget || c.Has(Destroy) || c.Has(Replace) }

// Attribute is one value before and after, as text. A side on which it is absent is empty.
type Attribute struct {
	Path              string `json:"path"`
	Before            string `json:"before,omitempty"`
	After             string `json:"after,omitempty"`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
	// Waits marks a service's value that names an output which is not known yet.
	Waits bool `json:"waits,omitempty"`
}

// Output is a change to one of the root's outputs.
type Output struct {
	Name   string `json:"name"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Action is a kind of operation that needs a grant. It is also the key of its list in a permission file.
type Action string

// The actions that need a grant.
const (
	Destroying Action = "destroy"
	Replacing  Action = "replace"
	Forgetting Action = "forget"
	// Migrating runs a migration that may destroy data. Its address is the file's path.
	Migrating Action = "migrate"
	// Forcing permits nothing. It asks for the Replace that another grant of its change permits.
	Forcing Action = "force"
)

// Actions lists the actions in the order in which a permission file shows them.
func Actions() []Action { return []Action{Destroying, Replacing, Forgetting, Migrating} }

// Object tells one object from its successor at the same address.
type Object struct {
	Identity digest.Digest `json:"identity"`
	Deposed  string        `json:"deposed,omitempty"`
}

// Operation is one destructive action on one object.
type Operation struct {
	Action  Action  `json:"action"`
	Address Address `json:"address"`
	Object  Object  `json:"object"`
}

func (o Operation) String() string {
	return fmt.Sprintf("%s%s %s", strings.ToUpper(string(o.Action[:1])), o.Action[1:], o.Granted())
}

// Granted is the address that a grant of the operation names. A deposed object has one of its own.
func (o Operation) Granted() Address {
	if o.Object.Deposed == "" {
		return o.Address
	}
	return Address(fmt.Sprintf("%s (deposed %s)", o.Address, o.Object.Deposed))
}

var deposedKey = regexp.MustCompile(` \(deposed \w+\)$`)

// Instance undoes Granted.
func (a Address) Instance() Address { return Address(deposedKey.ReplaceAllString(string(a), "")) }

// Identifier names an object as its service does.
type Identifier struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	// Account is given for an object of Cloudflare's in a state, whose ID may be unique only there.
	Account string `json:"account,omitempty"`
}

// Plan is a classified plan. It holds no sensitive value.
type Plan struct {
	Changes     []Change    `json:"changes"`
	Outputs     []Output    `json:"output_changes,omitempty"`
	Destructive []Operation `json:"-"`
	// Imports are the objects that it adopts.
	Imports []Identifier `json:"-"`
	// Refreshed means that the service differed from the stored state, so applying would update that state.
	Refreshed bool `json:"-"`
	// MakesSecrets means that applying it brings sensitive values which are not known yet.
	MakesSecrets bool `json:"-"`
}

// Empty reports whether the plan changes neither an object nor an output.
func (p Plan) Empty() bool { return len(p.Changes) == 0 && len(p.Outputs) == 0 }

// And is both plans as one.
func (p Plan) And(other Plan) Plan {
	p.Changes, p.Destructive = slices.Concat(p.Changes, other.Changes), slices.Concat(p.Destructive, other.Destructive)
	return p
}

// All lists the address of every change.
func (p Plan) All() []Address { return p.Addresses(func(Change) bool { return true }) }

// Addresses lists the objects whose change passes the test.
func (p Plan) Addresses(test func(Change) bool) []Address {
	var addresses []Address
	for _, c := range p.Changes {
		if test(c) {
			addresses = append(addresses, c.Address)
		}
	}
	return addresses
}

// Outline is the plan without its values.
func (p Plan) Outline() digest.Digest {
	var lines []string
	for _, c := range p.Changes {
		lines = append(lines, fmt.Sprintf("%q %q %v %t %q %s", c.Address, c.PreviousAddress, c.Verbs, c.Forget, c.Deposed, c.ReplaceOrder))
	}
	for _, o := range p.Outputs {
		lines = append(lines, "output "+o.Name)
	}
	for _, o := range p.Destructive {
		lines = append(lines, fmt.Sprint(o, o.Object))
	}
	return digest.Of(lines)
}

// Sum stands for the operations with their values, as a reviewer sees them.
func (p Plan) Sum() digest.Digest {
	return digest.Of([]digest.Digest{digest.Of(p.Seen()), digest.Of(p.Destructive)})
}

// Tally counts the verbs, as in "2 Create, 1 Destroy".
func (p Plan) Tally() string {
	counts := map[Verb]int{}
	for _, c := range p.Changes {
		for _, verb := range c.Verbs {
			counts[verb]++
		}
		if c.Forget {
			counts["to forget"]++
		}
	}
	counts["output"] = len(p.Outputs)
	var parts []string
	for _, verb := range []Verb{Import, Create, Update, Move, Replace, Destroy, "to forget", "output"} {
		if n := counts[verb]; n > 1 && verb == "output" {
			parts = append(parts, fmt.Sprintf("%d outputs", n))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verb))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

// Foremost keeps at most limit changes, in their order, giving up the destructive ones last.
func Foremost(changes []Change, limit int) []Change {
	spare := limit
	for _, c := range changes {
		if c.Destructive() {
			spare--
		}
	}
	kept := make([]Change, 0, min(limit, len(changes)))
	for _, c := range changes {
		if !c.Destructive() {
			if spare--; spare < 0 {
				continue
			}
		}
		if len(kept) < limit {
			kept = append(kept, c)
		}
	}
	return kept
}
