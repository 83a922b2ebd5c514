package registry

import (
	"fmt"
	"maps"
	"slices"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// stateReads makes each terraform_remote_state of another Target's state a dependency, unless it is part of a cycle.
func (l *loader) stateReads() {
	beside := map[string][]target.Name{}
	for _, t := range l.Targets {
		if t.State.Beside != "" {
			beside[t.State.Beside] = append(beside[t.State.Beside], t.Name)
		}
	}
	places, readers := make([]map[target.Name]problem.Place, len(l.Targets)), map[target.Name][]target.Name{}
	for i := range l.Targets {
		t := &l.Targets[i]
		places[i] = l.findReads(t, beside)
		for _, source := range slices.Concat(t.DependsOn, t.Sources()) {
			readers[source] = append(readers[source], t.Name)
		}
	}
	for i := range l.Targets {
		t := &l.Targets[i]
		if len(t.Reads) == 0 {
			continue
		}
		downstream := reachable(readers, t.Name)
		for _, read := range t.Reads {
			if !downstream[read.Target] && !slices.Contains(t.DependsOn, read.Target) {
				l.refer(t, reference{target.OutputRef{Target: read.Target}, places[i][read.Target]})
			}
		}
	}
}

func reachable(edges map[target.Name][]target.Name, from target.Name) map[target.Name]bool {
	seen := map[target.Name]bool{}
	for queue := []target.Name{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range edges[queue[0]] {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return seen
}

// findReads fills in the Target's Reads, and returns where each stands.
func (l *loader) findReads(t *Target, beside map[string][]target.Name) map[target.Name]problem.Place {
	reads, places := map[target.Name]target.StateRead{}, map[target.Name]problem.Place{}
	add := func(name target.Name, found rootscan.StateRead, inCheckout bool) {
		read, again := reads[name]
		if found.Whole || len(found.Outputs) == 0 || again && len(read.Outputs) == 0 {
			read.Outputs = nil
		} else {
			read.Outputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(read.Outputs, found.Outputs))))
		}
		read.Target, read.InCheckout = name, read.InCheckout || inCheckout
		if name != t.Name {
			reads[name], places[name] = read, found.At
		}
	}
	declared := slices.DeleteFunc(slices.Clone(t.DependsOn), func(name target.Name) bool {
		upstream, known := l.Target(name)
		return !known || !upstream.Mode.RunsOpenTofu()
	})
	for _, found := range t.State.reads {
		location, known := target.Locate(found.Type, found.Settings, found.Workspace, t.Root)
		owners := l.ownersNear(location)
		foreign, isForeign := l.besideElsewhere[location.Path]
		switch {
		case !known && len(declared) == 0:
			t.Warnings.Add(found.At, fmt.Sprintf("Only a run can tell which state this reads, so a change to that state may take a second Apply to reach %s.", t.Name),
				"If it is another Target's, name that Target under depends_on.")
		case location.Backend == target.LocalBackend && len(beside[location.Path]) == 1 && known:
			if add(beside[location.Path][0], found, true); tree.Within("..", location.Path) {
				t.Scan.Broken.Add(found.At, fmt.Sprintf("This reads the state of %s at a path outside the repository, where no checkout has it.", beside[location.Path][0]),
					"Give that state an absolute path or a remote backend, in both roots.")
			}
		case location.Backend == target.LocalBackend && len(beside[location.Path]) == 0 && known && isForeign:
			t.Scan.Broken.Add(found.At, fmt.Sprintf("This reads the state of %s in %s by a relative path, where a run of %s does not have it.", foreign.Name, foreign.Environment, l.Environment),
				"Give that state an absolute path or a remote backend, in both roots, or put both Targets in one environment.")
		case !known || len(owners) == 0:
			// A TF_VAR_ variable may lead the read elsewhere than a default does.
			for _, name := range declared {
				upstream, _ := l.Target(name)
				offers := found.Whole && len(upstream.Scan.Outputs) > 0 || slices.ContainsFunc(found.Outputs, func(o string) bool { return upstream.Scan.Outputs[o] })
				if !known || upstream.Unseen || offers {
					add(name, found, false)
				}
			}
		default:
			// A read of another environment's state sets no order. The reader's record notes it.
			for _, o := range owners {
				if o.Environment == l.Environment {
					add(o.Name, found, false)
				}
			}
		}
	}
	// An upstream that gives no input may be declared because such a read needs it.
	if t.MayHideReads() {
		for _, name := range declared {
			upstream, _ := l.Target(name)
			if _, seen := reads[name]; !seen && !slices.Contains(t.Sources(), name) && (upstream.Unseen || len(upstream.Scan.Outputs) > 0) {
				add(name, rootscan.StateRead{}, false)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(reads)) {
		t.Reads = append(t.Reads, reads[name])
	}
	return places
}

// MayHideReads reports whether part of the root, such as a remote module, could read a state without a scan seeing it.
func (t *Target) MayHideReads() bool {
	return t.NeedsCheckout() || t.Scan.ComputedSources || len(t.Scan.RemoteModules) > 0
}

// ownersNear lists the Targets whose state a location may be. A server that is spelt alike settles a tie.
func (reg *Registry) ownersNear(location target.Location) []owner {
	owners := slices.DeleteFunc(slices.Clone(reg.owners[location.Path]), func(o owner) bool {
		return !o.location.MayBe(location) || o.location.Container == DataDirectory
	})
	if exact := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool { return o.location != location }); len(exact) > 0 {
		return exact
	}
	if here := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool { return o.Environment != reg.Environment }); len(here) > 0 {
		return here
	}
	return owners
}

// ReadLocations lists where each terraform_remote_state that a scan found leads, as far as that is known.
func (t *Target) ReadLocations() (locations []target.Location) {
	for _, found := range t.State.reads {
		location, _ := target.Locate(found.Type, found.Settings, found.Workspace, t.Root)
		locations = append(locations, location)
	}
	return locations
}

// Unfollowed names the Targets of this environment whose state lies at a location, and which reader does not follow.
// File gives the place of a state in the data directory.
func (reg *Registry) Unfollowed(reader *Target, location target.Location, file func(target.Declaration) string) (names []target.Name) {
	for _, o := range reg.ownersNear(location) {
		if o.Environment == reg.Environment {
			names = append(names, o.Name)
		}
	}
	for _, t := range reg.Targets {
		if location.Backend == target.LocalBackend && t.InDataDir() && location.Path == file(t.Declaration) {
			names = append(names, t.Name)
		}
	}
	return slices.DeleteFunc(names, func(name target.Name) bool {
		return name == reader.Name || slices.ContainsFunc(reader.Reads, func(read target.StateRead) bool { return read.Target == name })
	})
}
