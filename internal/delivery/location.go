package delivery

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"pinion/internal/change"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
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
	data, err := tree.ReadFile(b.Catalog.Tree, theirs)
	if dir := b.Projects[b.Run.Project].repo.WorkDir(); err != nil && dir != "" {
		data, _ = os.ReadFile(filepath.Join(dir, theirs)) // Usually there is none.
	}
	if existing, err := state.Parse(data, b.secrets); err == nil && len(existing.Objects) == 0 {
		return result.Verdict{}
	}
	return result.Blocked.Because("%s holds a state that Pinion does not use, so its objects would be created again.", theirs).
		Then("Move that file to %s, and run again.", ours)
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
				if r := records[name]; r.Location == location && r.Holds() && !own {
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

// lookElsewhere comes before a Target's first objects are created. It looks for them where the root's owner would have
// put them, if the Target does not say: in another workspace, or in the default schema.
func (b *bench) lookElsewhere(ctx context.Context, root *tofu.Root, plan change.Plan) error {
	t := b.target
	var workspaces []string
	if t.Workspace == "" {
		workspaces = b.workspacesBeside()
		if t.Backend.Declared && (!t.State.Derived || t.Backend.Type == target.LocalBackend) {
			workspaces = append(workspaces, root.OtherWorkspaces(ctx)...)
		}
	}
	switch {
	case len(workspaces) > 0:
		slices.Sort(workspaces)
		return refuse(result.Blocked.Because("%s has the workspaces %s, and the Target names none, so everything would be created in default.", t.Root, problem.Some(slices.Compact(workspaces), 10)).
			Then("Declare one of them as workspace, or workspace: default if that is meant."))
	case t.State.Bare != target.Location{} && !b.Catalog.Owned(t.State.Bare):
		return b.lookInDefaultSchema(ctx, plan)
	case t.State.Derived && t.Backend.Type != target.LocalBackend && !b.Catalog.HasMatrix:
		b.warn("Nothing names the backend's " + t.KeySetting() + ", so the state is a new one, under " + string(t.StateKey) +
			". If the root has a state already, name it under backend_config or state_key before any Apply.")
	case !t.Workspace.IsDefault():
		b.warn("The workspace " + t.Workspace.Name() + " holds nothing yet, so everything is created. If it should exist, check its name.")
	}
	return nil
}

// workspacesBeside lists the local workspaces that lie beside the root, committed or not.
func (b *bench) workspacesBeside() (names []string) {
	if b.target.Backend.Type != target.LocalBackend {
		return nil
	}
	dir := path.Join(b.target.Root, "terraform.tfstate.d")
	for _, top := range []string{b.checkout(), b.Projects[b.Run.Project].repo.WorkDir()} {
		states, _ := fs.Glob(os.DirFS(filepath.Join(top, dir)), "*/terraform.tfstate")
		for _, file := range states {
			if top != "" {
				names = append(names, path.Dir(file))
			}
		}
	}
	return names
}

// lookInDefaultSchema takes a schema that it may not read for someone else's.
func (b *bench) lookInDefaultSchema(ctx context.Context, plan change.Plan) error {
	side := b.beside(b.Item.Name)
	defer side.close()
	if err := side.prepare(ctx); err != nil {
		return err
	}
	root, err := side.initRoot(ctx, target.DefaultSchema, createNothing)
	if err != nil {
		return ctx.Err()
	}
	stored, _ := side.pull(ctx, root)
	twins := plan.Addresses(func(c change.Change) bool { return slices.Contains(stored.Objects, c.Address) })
	found := problem.Some(twins, 10)
	if len(twins) == 0 && b.target.Workspace == "" {
		if others := root.OtherWorkspaces(ctx); len(others) > 0 {
			found = "the workspaces " + problem.Some(others, 10)
		}
	}
	if found == "" {
		return ctx.Err()
	}
	return refuse(result.Blocked.Because("%s names no schema, so the bare tool uses %s, which holds %s. Pinion would start a new state, and create everything again.",
		b.target.Root, target.DefaultSchema, found).
		Then("Declare state_key: %s to take that state over. If it is another root's, declare\n  state_key: %s", target.DefaultSchema, b.target.StateKey))
}
