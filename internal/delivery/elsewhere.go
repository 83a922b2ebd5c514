package delivery

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"pinion/internal/change"
	"pinion/internal/problem"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
)

// lookElsewhere comes before a Target's first objects are created. It looks for them where the root's owner would have
// put them, if the Target does not say: beside the root, in another workspace, or under the backend's default key.
func (b *bench) lookElsewhere(ctx context.Context, root *tofu.Root, plan change.Plan) error {
	t := b.target
	var workspaces []string
	if t.Workspace == "" {
		workspaces = b.workspacesBeside()
		if t.Backend.Declared && (!t.State.Derived || t.Backend.Type == target.LocalBackend) {
			listed, err := root.OtherWorkspaces(ctx)
			if err != nil {
				return err
			}
			workspaces = append(workspaces, listed...)
		}
	}
	local, _ := target.Locate(target.LocalBackend, nil, t.Workspace, t.Root)
	unmoved, _ := b.stateBeside(local.Path) // One that cannot be read shows no twin.
	switch held := twins(plan, unmoved); {
	case held != "":
		return refuse(result.Blocked.Because("%s holds %s, which the backend does not, so they would be created again.", local.Path, held).
			Then("Run %s init -migrate-state in %s, delete that file, and run again.", t.Engine.Program(), t.Root))
	case len(workspaces) > 0:
		slices.Sort(workspaces)
		return refuse(result.Blocked.Because("%s has the workspaces %s, and the Target names none, so everything would be created in default.", t.Root, problem.Some(slices.Compact(workspaces), 10)).
			Then("Declare one of them as workspace, or workspace: default if that is meant."))
	case t.State.Bare != target.Location{} && !b.Catalog.Owned(t.State.Bare):
		return b.lookUnderDefaultKey(ctx, plan)
	case t.State.Derived && t.Backend.Declared && !b.Catalog.HasMatrix:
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

// twins names the objects of a state that a plan on another would create.
func twins(plan change.Plan, other state.State) string {
	return problem.Some(plan.Addresses(func(c change.Change) bool {
		_, held := slices.BinarySearch(other.Objects, c.Address)
		return held
	}), 10)
}

// underDefaultKey names what the bare tool would find: objects that the plan would create, or other workspaces.
func (b *bench) underDefaultKey(ctx context.Context, key target.StateKey, plan change.Plan) (string, error) {
	side := b.beside(b.Item.Name)
	defer side.close()
	if err := side.prepare(ctx); err != nil {
		return "", err
	}
	root, err := side.initRoot(ctx, key, createNothing)
	if err != nil {
		return "", err
	}
	stored, err := side.pull(ctx, root)
	if found := twins(plan, stored); err != nil || found != "" || b.target.Workspace != "" {
		return found, err
	}
	others, err := root.OtherWorkspaces(ctx)
	if len(others) == 0 {
		return "", err
	}
	return "the workspaces " + problem.Some(others, 10), nil
}

// lookUnderDefaultKey takes a state that it is denied for someone else's. Any other failure leaves the question open.
func (b *bench) lookUnderDefaultKey(ctx context.Context, plan change.Plan) error {
	t := b.target
	key, _ := t.Backend.DefaultKey()
	found, err := b.underDefaultKey(ctx, key, plan)
	switch {
	case err != nil && !tofu.Denied(err):
		return refuse(result.Failed.Because("%s names no %s, and the state at %s, which the bare tool would use, cannot be read: %s", t.Root, t.KeySetting(), t.State.Bare, problem.Sentence(err)).
			Then("Run again or, if that state is not this root's, declare\n  state_key: %s", t.StateKey))
	case found == "":
		return ctx.Err()
	}
	takeOver := "state_key: " + string(key)
	if key == "" {
		takeOver = fmt.Sprintf(`backend_config: {%s: ""}`, t.KeySetting())
	}
	return refuse(result.Blocked.Because("%s names no %s, so the bare tool uses %s, which holds %s. Pinion would start a new state, and create everything again.",
		t.Root, t.KeySetting(), t.State.Bare, found).
		Then("Declare %s to take that state over. If it is another root's, declare\n  state_key: %s", takeOver, t.StateKey))
}
