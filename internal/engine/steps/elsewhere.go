package steps

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"pinion/internal/adapter/tofu"
	"pinion/internal/engine/workdir"
	"pinion/internal/parse/state"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// lookElsewhere comes before a Target's first objects are created. It looks for them where the root's owner would have
// put them, if the Target does not say: beside the root, in another workspace, or under the backend's default key.
func lookElsewhere(ctx context.Context, w *workdir.Workdir, root *tofu.Root, plan change.Plan) error {
	t := w.Target
	var workspaces []string
	if t.Workspace == "" {
		workspaces = workspacesBeside(w)
		if t.Backend.Declared && (!t.State.Derived || t.Backend.Type == target.LocalBackend) {
			listed, err := root.OtherWorkspaces(ctx)
			if err != nil {
				return err
			}
			workspaces = append(workspaces, listed...)
		}
	}
	local, _ := target.Locate(target.LocalBackend, nil, t.Workspace, t.Root)
	unmoved, _ := w.StateBeside(local.Path) // One that cannot be read shows no duplicate.
	switch held := duplicates(plan, unmoved); {
	case held != "":
		return result.Blocked.For(result.WouldDuplicate, "%s holds %s, which the backend does not, so they would be created again.", local.Path, held).
			Then("Run %s init -migrate-state in %s, delete that file, and run again.", t.Engine.Program(), t.Root).Err()
	case len(workspaces) > 0:
		slices.Sort(workspaces)
		return result.Blocked.For(result.WouldDuplicate, "%s has the workspaces %s, and the Target names none, so everything would be created in default.", t.Root, problem.Some(slices.Compact(workspaces), 10)).
			Then("Declare one of them as workspace, or workspace: default if that is meant.").Err()
	case t.State.Bare != target.Location{} && !w.Catalog.Owned(t.State.Bare):
		return lookUnderDefaultKey(ctx, w, plan)
	case t.State.Derived && t.Backend.Declared && !w.Catalog.HasMatrix:
		w.Warn("Nothing names the backend's " + t.KeySetting() + ", so the state is a new one, under " + string(t.StateKey) +
			". If the root has a state already, name it under backend_config or state_key before any Apply.")
	case !t.Workspace.IsDefault():
		w.Warn("The workspace " + t.Workspace.Name() + " holds nothing yet, so everything is created. If it should exist, check its name.")
	}
	return nil
}

// workspacesBeside lists the local workspaces that lie beside the root, committed or not.
func workspacesBeside(w *workdir.Workdir) (names []string) {
	if w.Target.Backend.Type != target.LocalBackend {
		return nil
	}
	dir := path.Join(w.Target.Root, "terraform.tfstate.d")
	for _, top := range []string{w.Checkout(), w.Project.Repo.WorkDir()} {
		states, _ := fs.Glob(os.DirFS(filepath.Join(top, dir)), "*/terraform.tfstate")
		for _, file := range states {
			if top != "" {
				names = append(names, path.Dir(file))
			}
		}
	}
	return names
}

// duplicates names the objects of a state that a plan on another would create.
func duplicates(plan change.Plan, other state.State) string {
	return problem.Some(plan.Addresses(func(c change.Change) bool {
		_, held := slices.BinarySearch(other.Objects, c.Address)
		return held
	}), 10)
}

// underDefaultKey names what the bare tool would find: objects that the plan would create, or other workspaces.
func underDefaultKey(ctx context.Context, w *workdir.Workdir, key target.StateKey, plan change.Plan) (string, error) {
	side := w.Beside(w.Item.Name)
	defer side.Close()
	if err := side.Prepare(ctx); err != nil {
		return "", err
	}
	root, err := side.InitRoot(ctx, key, workdir.CreateNothing)
	if err != nil {
		return "", err
	}
	stored, err := side.Pull(ctx, root)
	if found := duplicates(plan, stored); err != nil || found != "" || w.Target.Workspace != "" {
		return found, err
	}
	others, err := root.OtherWorkspaces(ctx)
	if len(others) == 0 {
		return "", err
	}
	return "the workspaces " + problem.Some(others, 10), nil
}

// lookUnderDefaultKey takes a state that it is denied for someone else's. Any other failure leaves the question open.
func lookUnderDefaultKey(ctx context.Context, w *workdir.Workdir, plan change.Plan) error {
	t := w.Target
	key, _ := t.Backend.DefaultKey()
	found, err := underDefaultKey(ctx, w, key, plan)
	switch {
	case err != nil && !tofu.Denied(err):
		return result.Failed.Because("%s names no %s, and the state at %s, which the engine would use without Pinion, cannot be read: %s", t.Root, t.KeySetting(), t.State.Bare, problem.Sentence(err)).
			Then("Run again or, if that state is not this root's, declare\n  state_key: %s", t.StateKey).Err()
	case found == "":
		return ctx.Err()
	}
	takeOver := "state_key: " + string(key)
	if key == "" {
		takeOver = fmt.Sprintf(`backend_config: {%s: ""}`, t.KeySetting())
	}
	return result.Blocked.For(result.WouldDuplicate, "%s names no %s, so without Pinion the engine uses %s, which holds %s. Pinion would start a new state, and create everything again.",
		t.Root, t.KeySetting(), t.State.Bare, found).
		Then("Declare %s to take that state over. If it is another root's, declare\n  state_key: %s", takeOver, t.StateKey).Err()
}
