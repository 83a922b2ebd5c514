package record

import (
	"maps"
	"path"
	"slices"
	"time"

	"pinion/internal/parse/rootscan"
	"pinion/internal/parse/state"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/target"
)

// Place is a location as a terraform_remote_state gives it. It has only digests, since a root may build a location from a
// secret. The server is left out, because it may be spelt in several ways.
type Place struct {
	// Path covers the backend's type too.
	Path string `json:"path"`
	// Container is "" if the location does not say.
	Container string `json:"container,omitempty"`
}

// PlaceOf is zero for a location that is not known.
func PlaceOf(l target.Location) (p Place) {
	if l.Path != "" {
		p.Path = digest.Of([]string{l.Backend, l.Path}).Short()
	}
	if l.Path != "" && l.Container != "" {
		p.Container = digest.Of(l.Container).Short()
	}
	return p
}

// MayBe is as for locations.
func (p Place) MayBe(other Place) bool {
	return p.Path == other.Path && (p.Container == other.Container || p.Container == "" || other.Container == "")
}

// Place is where another root finds the Target's state.
func (r Record) Place() Place {
	if r.File != (Place{}) {
		return r.File
	}
	return PlaceOf(r.Location)
}

// LocationsRead says where each terraform_remote_state in a state led. A relative local path counts from root.
func LocationsRead(s state.State, root string) (locations []target.Location) {
	for _, read := range s.Reads {
		settings := target.Settings{}
		for name, value := range read.Config {
			rootscan.Set(settings, name, value)
		}
		location, _ := target.Locate(read.Backend, settings, target.Workspace(read.Workspace), root)
		locations = append(locations, location)
	}
	return locations
}

// PlacesOf gives the zero place for a relative local path. That is a file of the checkout, which no other Target writes.
func PlacesOf(locations []target.Location) (places []Place) {
	for _, l := range locations {
		if l.Backend == target.LocalBackend && !path.IsAbs(l.Path) {
			l = target.Location{}
		}
		places = append(places, PlaceOf(l))
	}
	return places
}

// Reading is what the configuration says of the states that a root reads.
type Reading struct {
	// Scanned has a place for each read that a scan found.
	Scanned []Place `json:"scanned,omitempty"`
	// Whole are the states of which Inputs and Cycle cover every output, and Partly those of which they cover some.
	Whole  []Place `json:"whole,omitempty"`
	Partly []Place `json:"partly,omitempty"`
}

// Unfollowed are the states that an Apply read, and whose outputs neither its Inputs nor its Cycle cover.
type Unfollowed struct {
	Places []Place `json:"places"`
	// Since is when its attempt opened. The outputs that the ledger had when the attempt ended would not do: nothing orders the
	// two Targets, so those may be newer than the ones that the plan read.
	Since time.Time `json:"since"`
}

// unfollowed is nil if there are none.
func (r Record) unfollowed(a *Attempt) *Unfollowed {
	reading := a.Cleared.Reading
	if reading == nil {
		return nil
	}
	followed := reading.Whole
	// A read that the scan missed may use any output, also of a state that is followed for others.
	if len(r.Reads) <= len(reading.Scanned) {
		followed = slices.Concat(followed, reading.Partly)
	}
	var places []Place
	for _, p := range slices.Concat(r.Reads, reading.Scanned) {
		if p != (Place{}) && !slices.Contains(places, p) && !slices.ContainsFunc(followed, p.MayBe) {
			places = append(places, p)
		}
	}
	if places == nil {
		return nil
	}
	return &Unfollowed{Places: places, Since: a.Opened}
}

// Misses reports whether a record is that of one of these states, and has taken other outputs since they were read.
func (u Unfollowed) Misses(owner Record) bool {
	return slices.ContainsFunc(u.Places, owner.Place().MayBe) && !owner.OutputsChanged.Before(u.Since)
}

// Take records a state, and notes the time if that changes any output.
func (r *Record) Take(s *Snapshot, now time.Time) {
	before := r.Outputs
	if r.take(*s); !maps.EqualFunc(before, r.Outputs, func(a, b Output) bool { return a.Version == b.Version }) {
		r.OutputsChanged = now
	}
}
