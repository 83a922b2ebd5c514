// Package inventory says what there is and who manages it, and how each resource moves through its life.
package inventory

import (
	"errors"
	"slices"
	"time"

	"pinion/internal/rules/target"
)

// ID names a resource for good. It fits the integers of JSON.
type ID int64

// Type says who manages a resource.
type Type string

// The types.
const (
	Native    Type = "native"
	Delegated Type = "delegated"
	External  Type = "external"
)

// Types lists every type.
func Types() []Type { return []Type{Native, Delegated, External} }

// State is a resource's place in its life.
type State string

// The states.
const (
	Requested    State = "requested"
	Provisioning State = "provisioning"
	Active       State = "active"
	Degraded     State = "degraded"
	Failed       State = "failed"
	Terminating  State = "terminating"
	Terminated   State = "terminated"
)

// Health is what the latest look at a resource found.
type Health string

// The kinds of health.
const (
	Well      Health = "healthy"
	Drifted   Health = "degraded"
	Unwell    Health = "unhealthy"
	NotLooked Health = "unknown"
)

// ExternalState is how far another system has got with a delegated resource.
type ExternalState string

// The external states.
const (
	WaitingExternal  ExternalState = "WaitingExternal"
	BuildingExternal ExternalState = "BuildingExternal"
	Healthy          ExternalState = "Healthy"
	Error            ExternalState = "Error"
	Unknown          ExternalState = "Unknown"
)

// ExternalStates lists every external state.
func ExternalStates() []ExternalState {
	return []ExternalState{WaitingExternal, BuildingExternal, Healthy, Error, Unknown}
}

// Resource is one line of the inventory.
type Resource struct {
	ID ID `json:"id"`
	target.Scope
	Target      target.Name `json:"target"`
	Application string      `json:"application_name"`
	Name        string      `json:"resource_name"`
	// Kind is what it is, such as opentofu, host, cloud_run or postgres.
	Kind      string `json:"resource_type"`
	Type      Type   `json:"type"`
	Provider  string `json:"provider"`
	Owner     string `json:"owner"`
	Reference string `json:"reference_url"`

	State  State  `json:"state"`
	Health Health `json:"health_status"`
	// ExternalState, Detail and Outputs belong to a delegated resource.
	ExternalState ExternalState `json:"external_state,omitempty"`
	Detail        string        `json:"detail,omitempty"`
	Outputs       target.Values `json:"outputs,omitempty"`

	LastSync time.Time `json:"last_sync,omitzero"`
	Created  time.Time `json:"created_at"`
	Updated  time.Time `json:"updated_at"`
}

// Filter chooses resources. An empty field matches all.
type Filter struct {
	target.Scope
	Application string        `json:"application,omitempty"`
	Type        Type          `json:"type,omitempty"`
	Provider    string        `json:"provider,omitempty"`
	Targets     []target.Name `json:"targets,omitempty"`
}

// Matches reports whether the filter chooses the resource.
func (f Filter) Matches(r Resource) bool {
	return fits(f.Project, r.Project) && fits(f.Environment, r.Environment) &&
		fits(f.Application, r.Application) && fits(f.Type, r.Type) && fits(f.Provider, r.Provider) &&
		(len(f.Targets) == 0 || slices.Contains(f.Targets, r.Target))
}

func fits[T ~string](wanted, actual T) bool { return wanted == "" || wanted == actual }

// Callback is another system's report on a delegated resource. An empty field changes nothing.
type Callback struct {
	ExternalState ExternalState `json:"external_state,omitempty"`
	Reference     string        `json:"reference_url,omitempty"`
	// Outputs are added to the resource's own. They are stored and shown in clear.
	Outputs target.Values `json:"outputs,omitempty"`
}

// The reasons for which a callback is refused.
var (
	ErrNoSuchResource = errors.New("there is no such resource")
	ErrNotDelegated   = errors.New("the resource is not a delegated one")
)
