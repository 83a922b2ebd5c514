package workdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"pinion/internal/adapter/git"
	"pinion/internal/adapter/tofu"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Confinement is how a worker treats the Plan of a branch. The zero value runs it like any other work.
type Confinement struct {
	Policy *sandbox.Policy
	// Unavailable is why the system cannot confine, on a worker that must then refuse.
	Unavailable error
}

func (w *Workdir) confined() bool { return w.Run.Branch && w.Worker.Confinement.Policy != nil }

func (w *Workdir) checkConfinement() error {
	if why := w.Worker.Confinement.Unavailable; why != nil && w.Run.Branch {
		return result.Blocked.For(result.CannotConfine, "This worker also applies, and cannot confine the Plan of a branch: %s.", why).
			Then("Leave Plans to a worker of their own, started with --role plan, and give this one --role apply. Or run it on a system with Landlock. " +
				"If you trust whoever can push a branch as you trust main, start it with --unconfined-plans.").Err()
	}
	return nil
}

func (w *Workdir) access() (*git.Access, error) {
	if w.confined() {
		return w.Project.Repo.ConfinedAccess()
	}
	return w.Project.Repo.Access()
}

// scratch is where the engine keeps its files. A confined program may only read the rest of Dir.
func (w *Workdir) scratch() string {
	if w.confined() {
		return filepath.Join(w.Dir, "temp")
	}
	return w.Dir
}

// setApart comes after the checkout, and before any of a branch's code.
func (w *Workdir) setApart() (err error) {
	if !w.Run.Branch {
		return nil
	}
	if w.downloads, err = w.Worker.downloadsFor(w.Run.Project, w.Run.Revision); err != nil || !w.confined() {
		return err
	}
	policy := *w.Worker.Confinement.Policy
	policy.Read = slices.Concat(policy.Read, tofu.SettingPaths(w.Worker.Env), w.appliedStates())
	box, err := policy.Open(w.scratch())
	w.Box = box.Owning(w.Checkout()).Reading(w.Dir).Reading(w.Project.Repo.Lent()...)
	return err
}

// appliedStates are the states that roots keep at paths of their own. The ledger names them, since a branch could name any file.
func (w *Workdir) appliedStates() (files []string) {
	for _, r := range w.Records {
		if at := r.Location; at.Backend == target.LocalBackend && filepath.IsAbs(at.Path) {
			files = append(files, at.Path)
		}
	}
	return files
}

// stateOnDisk is the file of a state in the data directory or, for a branch, of a copy of it and its workspaces.
func (w *Workdir) stateOnDisk(key target.StateKey) (string, error) {
	file := w.Worker.Dir.State(w.Run.Project, key)
	if !w.Run.Branch {
		return file, nil
	}
	workspaces, _ := fs.Glob(os.DirFS(target.WorkspaceDir(file)), "*") // Usually there are none.
	copied := filepath.Join(w.scratch(), "state", string(digest.Of(key)), filepath.Base(file))
	for _, name := range append(workspaces, "") {
		from, to := target.Workspace(name).File(file), target.Workspace(name).File(copied)
		content, absent := os.ReadFile(from)
		if absent != nil && !errors.Is(absent, fs.ErrNotExist) {
			return "", fmt.Errorf("the state cannot be copied for the branch: %w", absent)
		}
		if err := w.Box.Do(func() error {
			if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil || absent != nil {
				return err
			}
			return os.WriteFile(to, content, 0o600)
		}); err != nil {
			return "", fmt.Errorf("the state cannot be copied for the branch: %w", err)
		}
	}
	return copied, nil
}

// Installed returns the folder of Ansible's roles and collections for one content, and has fill make it if need be.
func (w *Workdir) Installed(ctx context.Context, content digest.Digest, fill func(dir string) error) (string, error) {
	if w.Run.Branch {
		return w.Worker.Own.InstalledForBranch(ctx, w.downloads.dir, content, fill)
	}
	return w.Worker.Own.Installed(ctx, content, fill)
}

// Files is a folder that programs may have changed, or be changing.
func (w *Workdir) Files(dir string) tree.Tree { return boxedTree{git.Files(dir), w.Box.Owning(dir)} }

type boxedTree struct {
	files tree.Tree
	box   *sandbox.Box
}

func (t boxedTree) List(dir string) (entries []tree.Entry, err error) {
	err = t.box.Do(func() (err error) {
		entries, err = t.files.List(dir)
		return err
	})
	return entries, err
}

func (t boxedTree) Read(file string) (content []byte, err error) {
	err = t.box.Do(func() (err error) {
		content, err = t.files.Read(file)
		return err
	})
	return content, err
}

// deniedOrAbsent matches what a program says of a file that it may not open, or that its own home lacks.
var deniedOrAbsent = regexp.MustCompile(`(?i)permission denied|not permitted|cross-device|no such file|not found|does not exist|` +
	`failed to instantiate provider|credential|profile|could not read username|could not resolve hostname|unable to (access|open|read)`)

// blameConfinement adds to the next move of a failure that confinement may have caused.
func (w *Workdir) blameConfinement(v result.Verdict) result.Verdict {
	if w.Box == nil || v.Outcome != result.Failed || !deniedOrAbsent.MatchString(v.Reason) {
		return v
	}
	const hint = "The Plan of a branch is confined: it has its own home folder, and can read few files outside its checkout. " +
		"If it needs another file, give the worker --plan-read PATH or --plan-write PATH; --unconfined-plans turns confinement off."
	if v.Remedy != (result.Remedy{}) {
		return v.ThenRun(v.Remedy.Call, "%s %s", hint, v.Remedy.Advice)
	}
	return v.Then("%s %s", hint, v.Next)
}
