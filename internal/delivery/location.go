package delivery

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"pinion/internal/ledger"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// checkLocation comes before any plan. It refuses a state that would not last, one that would hide the state that the
// root already has, and one that is another Target's.
func (b *bench) checkLocation(ctx context.Context) error {
	t := b.target
	if !t.Mode.RunsOpenTofu() {
		return nil
	}
	if t.InDataDir() {
		if err := refuse(b.checkDataDir()); err != nil {
			return err
		}
	}
	if t.Unseen {
		return b.claimLocation(ctx)
	}
	return nil
}

func (b *bench) checkDataDir() result.Verdict {
	t, ours := b.target, b.stateFile(b.target.Declaration)
	if !b.KeepsState {
		return result.Blocked.Because("%s has no remote backend, and this worker has no lasting place for state.", t.Root).
			Then("Give the root an s3, pg, gcs or azurerm backend or, if there is only one worker, start it with a --data-dir that lasts.")
	}
	if _, err := os.Stat(ours); err == nil || b.Records[t.Name].Holds() {
		return result.Verdict{}
	}
	theirs := t.State.Beside
	if existing, err := b.stateBeside(theirs); err == nil && len(existing.Objects) == 0 {
		return result.Verdict{}
	}
	return result.Blocked.Because("%s holds a state that Pinion does not use, so its objects would be created again.", theirs).
		Then("Move that file to %s, and run again.", ours)
}

// stateBeside reads a state file from the commit or, failing that, from the user's working tree.
func (b *bench) stateBeside(file string) (state.State, error) {
	data, err := tree.ReadFile(b.Catalog.Tree, file)
	if dir := b.Projects[b.Run.Project].repo.WorkDir(); err != nil && dir != "" {
		data, _ = os.ReadFile(filepath.Join(dir, file)) // Usually there is none.
	}
	return state.Parse(data, b.secrets)
}

// claimLocation compares a location that only the checkout showed with those that the ledger knows: of every Target
// that holds objects, and of the others in this run.
func (b *bench) claimLocation(ctx context.Context) error {
	location := b.target.State.Location
	taken := func(id target.ID) error {
		return refuse(result.Blocked.Because("Its checkout names the state at %s, which is that of %s in %s.", location, id.Name, id.Environment).
			Then("Give each Target a key or a workspace of its own. If this one was renamed, declare the other's state_key."))
	}
	environments, err := b.Ledger.Environments(ctx, b.Run.Project)
	for _, env := range environments {
		scope := target.Scope{Project: b.Run.Project, Environment: env}
		err = errors.Join(err, b.Ledger.View(ctx, scope, func(tx *ledger.Tx) error {
			records, err := tx.Records()
			for _, name := range slices.Sorted(maps.Keys(records)) {
				own := env == b.Run.Environment && (name == b.Item.Name || name == b.Item.Renames)
				if r := records[name]; r.Location == location && r.Holds() && !r.OnlySeen() && !own {
					return taken(scope.ID(name))
				}
			}
			return err
		}))
	}
	if err != nil {
		return err
	}
	return b.Ledger.Update(ctx, b.Run.Scope, func(tx *ledger.Tx) error {
		claims, err := ledger.Locations.All(tx, b.Run.ID)
		for name, claimed := range claims {
			if claimed == location && name != b.Item.Name {
				return taken(b.Run.Scope.ID(name))
			}
		}
		return errors.Join(err, ledger.Locations.Put(tx, b.Run.ID, b.Item.Name, location))
	})
}
