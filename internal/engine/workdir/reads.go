package workdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/record"
)

// unknownReads lists what a Plan cannot read yet. Unlike an input, a value that is only planned cannot be handed to
// a terraform_remote_state. It also has the upstreams' sensitive outputs masked, since the engine drops their marks.
func (w *Workdir) unknownReads(ctx context.Context, planned gate.Forecasts) (unknown []string, _ error) {
	plans := w.Run.Operation.OnlyReads() && !w.TearsDown()
	for _, read := range w.Target.Reads {
		upstream, _ := w.Catalog.Target(read.Target)
		r := w.Records[read.Target]
		if changing := planned.ChangingRead(read, upstream, r); changing != "" && plans {
			unknown = append(unknown, changing)
			continue
		}
		// A state can be older than the ledger.
		unseen, sensitive := r.State.Lineage == "" && r.Applied == nil, planned.Sensitive(read, r)
		if !unseen && len(sensitive) == 0 {
			continue
		}
		stored, err := w.stateOf(ctx, read.Target)
		for _, name := range sensitive {
			w.conceal(change.Leaves(stored.Outputs[name].Value)...)
		}
		switch {
		case err != nil && len(sensitive) > 0:
			return nil, fmt.Errorf("the state of %s cannot be read, so its output %s could not be masked: %w", read.Target, sensitive[0], err)
		case err != nil || !unseen: // The reader has its own way to that state, and says best why it has none.
		case plans && len(stored.Objects)+len(stored.Outputs) == 0:
			unknown = append(unknown, "the state of "+string(read.Target))
		case !slices.Contains(w.Target.DependsOn, read.Target):
			// In a cycle, the reader may be taken over first. What it reads is then what the ledger will record.
			r.Observe(stored, stored)
			w.Records[read.Target] = r
		}
	}
	return unknown, nil
}

// CopyReadStates puts a state that Pinion keeps in its data directory where the root that reads it looks.
func (w *Workdir) CopyReadStates() error {
	checkout, err := os.OpenRoot(w.Checkout())
	if err != nil {
		return err
	}
	defer checkout.Close()
	for _, read := range w.Target.Reads {
		if !read.InCheckout {
			continue
		}
		upstream, _ := w.Catalog.Target(read.Target)
		content, err := os.ReadFile(w.stateFile(upstream.Declaration))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if beside := upstream.State.Beside; err == nil {
			err = errors.Join(checkout.MkdirAll(path.Dir(beside), 0o755), checkout.RemoveAll(beside), checkout.WriteFile(beside, content, 0o600))
		}
		if err != nil {
			return fmt.Errorf("the state of %s cannot be put where %s reads it: %w", read.Target, w.Target.Root, err)
		}
	}
	return nil
}

// WarnOfHiddenReads compares what the Target follows with what its checkout shows, and with what the root really read
// when a state was written.
func (w *Workdir) WarnOfHiddenReads(stored state.State) {
	locations := w.Target.ReadLocations()
	if len(locations) == 0 && !w.Target.MayHideReads() {
		return // Whatever the state shows has been removed since.
	}
	for _, location := range append(locations, record.LocationsRead(stored, w.Target.Root)...) {
		for _, name := range w.Catalog.Unfollowed(w.Target, location, w.stateFile) {
			w.Warn(fmt.Sprintf("It reads the state of %s in a way that Pinion cannot see in the configuration, so a change there may take a second Apply to reach it. Name %[1]s under depends_on.", name))
		}
	}
}
