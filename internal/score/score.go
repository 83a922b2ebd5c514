// Package score reads a Score file: the resources that a workload needs, and its containers as Cloud Run services.
package score

import (
	"pinion/internal/delegation"
	"pinion/internal/inventory"
	"pinion/internal/problem"
	"pinion/internal/release"
	"pinion/internal/target"
	"pinion/internal/yamlfile"
)

// Workload is one Score file.
type Workload struct {
	// Name is the application's.
	Name string
	// Resources are in the order written.
	Resources []Resource
	// Inputs are the outputs of other Targets that the file uses, by the name in ${inputs.NAME}.
	Inputs map[string]Input
	Units  []release.Unit
}

// Input is an upstream output, and the place of its first use.
type Input struct {
	target.OutputRef
	At problem.Place
}

// Resource is one thing that the workload needs.
type Resource struct {
	Name, Kind, Provider, Owner, Reference string

	Type inventory.Type
	At   problem.Place
	// Target provides a native resource.
	Target target.Name
	// Request and Wants belong to a delegated resource. Wants are the outputs that the containers use, by the
	// resource's own names for them.
	Request *delegation.Request
	Wants   []string
}

// Read reads a Score file, whose faults go to the document's list.
func Read(doc *yamlfile.Node, row release.Row) Workload { return Workload{} }
