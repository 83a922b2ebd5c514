package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"pinion/internal/change"
	"pinion/internal/record"
	"pinion/internal/registry"
	"pinion/internal/rootscan"
	"pinion/internal/state"
	"pinion/internal/target"
)

// changingRead names an output that a Target reads from a state, and that this Plan has found would change, or "".
func (f forecasts) changingRead(read target.StateRead, upstream *registry.Target, recorded record.Record) string {
	if f.deferred(read.Target) {
		return "the state of " + string(read.Target)
	}
	for _, name := range slices.Sorted(maps.Keys(f[read.Target])) {
		// A forecast has the Target's facts too, which are not in its state.
		_, wasOutput := recorded.Outputs[name]
		if isOutput := wasOutput || upstream.Scan.Outputs[name] || upstream.Facts[name] == nil; isOutput && read.Uses(name) && f[read.Target][name].Changed {
			return target.OutputRef{Target: read.Target, Output: name}.String()
		}
	}
	return ""
}

// unknownReads lists what a Plan cannot read yet. Unlike an input, a value that is only planned cannot be handed to
// a terraform_remote_state. It also has the upstreams' sensitive outputs masked, since the engine drops their marks.
func (b *bench) unknownReads(ctx context.Context, planned forecasts) (unknown []string, _ error) {
	plans := b.Run.Operation.OnlyReads() && !b.TearsDown()
	for _, read := range b.target.Reads {
		upstream, _ := b.Catalog.Target(read.Target)
		r := b.Records[read.Target]
		if changing := planned.changingRead(read, upstream, r); changing != "" && plans {
			unknown = append(unknown, changing)
			continue
		}
		// A state can be older than the ledger.
		unseen, sensitive := r.State.Lineage == "" && r.Applied == nil, planned.sensitive(read, r)
		if !unseen && len(sensitive) == 0 {
			continue
		}
		stored, err := b.stateOf(ctx, read.Target)
		for _, name := range sensitive {
			b.conceal(change.Leaves(stored.Outputs[name].Value)...)
		}
		switch {
		case err != nil && len(sensitive) > 0:
			return nil, fmt.Errorf("the state of %s cannot be read, so its output %s could not be masked: %w", read.Target, sensitive[0], err)
		case err != nil || !unseen: // The reader has its own way to that state, and says best why it has none.
		case plans && len(stored.Objects)+len(stored.Outputs) == 0:
			unknown = append(unknown, "the state of "+string(read.Target))
		case !slices.Contains(b.target.DependsOn, read.Target):
			// In a cycle, the reader may be taken over first. What it reads is then what the ledger will record.
			r.Observe(stored, stored)
			b.Records[read.Target] = r
		}
	}
	return unknown, nil
}

// sensitive names the outputs of a read that hold a secret, marked in their state or not.
func (f forecasts) sensitive(read target.StateRead, recorded record.Record) (names []string) {
	for name, output := range recorded.Outputs {
		if output.Sensitive && read.Uses(name) {
			names = append(names, name)
		}
	}
	for name, forecast := range f[read.Target] {
		if forecast.Value == nil && !forecast.Changed && read.Uses(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// copyReadStates puts a state that Pinion keeps in its data directory where the root that reads it looks.
func (b *bench) copyReadStates() error {
	checkout, err := os.OpenRoot(b.checkout())
	if err != nil {
		return err
	}
	defer checkout.Close()
	for _, read := range b.target.Reads {
		if !read.InCheckout {
			continue
		}
		upstream, _ := b.Catalog.Target(read.Target)
		content, err := os.ReadFile(b.stateFile(upstream.Declaration))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if beside := upstream.State.Beside; err == nil {
			err = errors.Join(checkout.MkdirAll(path.Dir(beside), 0o755), checkout.RemoveAll(beside), checkout.WriteFile(beside, content, 0o600))
		}
		if err != nil {
			return fmt.Errorf("the state of %s cannot be put where %s reads it: %w", read.Target, b.target.Root, err)
		}
	}
	return nil
}

// warnOfHiddenReads compares what the Target follows with what its checkout shows, and with what the root really read
// when a state was written.
func (b *bench) warnOfHiddenReads(stored state.State) {
	locations := b.target.ReadLocations()
	if len(locations) == 0 && !b.target.MayHideReads() {
		return // Whatever the state shows has been removed since.
	}
	for _, read := range stored.Reads {
		settings := target.Settings{}
		for name, value := range read.Config {
			rootscan.Set(settings, name, value)
		}
		location, _ := target.Locate(read.Backend, settings, target.Workspace(read.Workspace), b.target.Root)
		locations = append(locations, location)
	}
	for _, location := range locations {
		for _, name := range b.Catalog.Unfollowed(b.target, location, b.stateFile) {
			b.warn(fmt.Sprintf("It reads the state of %s in a way that no scan can follow, so a change there does not select it. Name %[1]s under depends_on.", name))
		}
	}
}
