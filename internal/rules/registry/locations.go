package registry

import (
	"fmt"
	"slices"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

// owner is a Target of any environment, with the location of its state.
type owner struct {
	target.ID
	at       problem.Place
	location target.Location
}

func (reg *Registry) describe(o owner) string {
	if o.Environment == reg.Environment {
		return fmt.Sprintf("%s (%s)", o.Name, o.at)
	}
	return fmt.Sprintf("%s in %s (%s)", o.Name, o.Environment, o.at)
}

// ownerOf finds the Target, other than one, whose state lies at a location.
func (reg *Registry) ownerOf(location target.Location, except target.ID) (owner, bool) {
	owners := reg.owners[location.Path]
	if i := slices.IndexFunc(owners, func(o owner) bool { return o.location == location && o.ID != except }); i >= 0 {
		return owners[i], true
	}
	return owner{}, false
}

// Owned reports whether some Target's state may lie at a location.
func (reg *Registry) Owned(location target.Location) bool {
	return slices.ContainsFunc(reg.owners[location.Path], func(o owner) bool { return o.location.MayBe(location) })
}

func (reg *Registry) placeOfState(t *Target) problem.Place {
	if !reg.HasMatrix && t.Backend.Declared && len(t.keys.at) == 0 {
		return t.Scan.Backend.At
	}
	return t.At
}

func (reg *Registry) shared(t *Target, other owner) problem.Problem {
	return problem.Problem{
		Place:  reg.placeOfState(t),
		Cause:  fmt.Sprintf("%s has the state key %s, and so has %s.", t.Name, t.StateKey, reg.describe(other)),
		Remedy: fmt.Sprintf("Both would use the state at %s. Give each Target a key or a workspace of its own.", t.State.Location),
	}
}

// locations refuses a state that two Targets share, here or with another environment, and a service too. That
// environment's other problems are its own.
func (l *loader) locations() {
	l.besideElsewhere, l.rowsElsewhere = map[string]target.ID{}, map[target.Environment]map[target.Name]bool{}
	for _, env := range l.settings.Environments(l.tree) {
		if env == l.Environment {
			continue
		}
		other := newLoader(l.tree, l.settings, env)
		other.roots = l.roots
		other.targets()
		l.fail(other.err)
		l.refuseSharedServices(other)
		rows := map[target.Name]bool{}
		if l.rowsElsewhere[env] = rows; len(other.problems) > 0 {
			l.rowsElsewhere[env] = nil
		}
		for i := range other.Targets {
			t := &other.Targets[i]
			rows[t.Name] = true
			if l.own(other.Registry, t); t.State.Beside != "" {
				l.besideElsewhere[t.State.Beside] = other.ID(t.Name)
			}
		}
	}
	for i := range l.Targets {
		t := &l.Targets[i]
		if other, taken := l.ownerOf(t.State.Location, l.ID(t.Name)); taken && !t.Unseen {
			p := l.shared(t, other)
			l.problems.Add(p.Place, p.Cause, p.Remedy)
		}
		l.own(l.Registry, t)
	}
}

func (l *loader) own(reg *Registry, t *Target) {
	if location := t.KnownLocation(); location.Path != "" {
		l.owners[location.Path] = append(l.owners[location.Path], owner{reg.ID(t.Name), reg.placeOfState(t), location})
	}
}
