package workdir

import (
	"os"
	"path/filepath"

	"pinion/internal/parse/state"
	"pinion/internal/rules/result"
	"pinion/internal/rules/tree"
)

// CheckRoom refuses to start a write whose state might not fit on the disk.
func (w *Workdir) CheckRoom() error {
	if free, err := w.Worker.Dir.Free(); err == nil && free < w.Worker.MinFree {
		return result.Blocked.Because("The worker's disk has %d MiB free, and a write needs %d MiB.", free>>20, w.Worker.MinFree>>20).
			Then("Free some space in %s, and run again.", w.Worker.Dir).Err()
	}
	return nil
}

// CheckDataDir refuses a local state that would not last, and one that would hide the state that the root already has.
func (w *Workdir) CheckDataDir() result.Verdict {
	t, ours := w.Target, w.stateFile(w.Target.Declaration)
	if !w.Worker.KeepsState {
		return result.Blocked.Because("%s has no remote backend, and this worker has no permanent folder for local state.", t.Root).
			Then("Give the root an s3, pg, gcs or azurerm backend or, if there is only one worker, start it with a permanent --data-dir.")
	}
	if _, err := os.Stat(ours); err == nil || w.Records[t.Name].Holds() {
		return result.Verdict{}
	}
	theirs := t.State.Beside
	if existing, err := w.StateBeside(theirs); err == nil && len(existing.Objects) == 0 {
		return result.Verdict{}
	}
	return result.Blocked.Because("%s holds a state that Pinion does not use, so its objects would be created again.", theirs).
		Then("Move that file to %s, and run again.", ours)
}

// StateBeside reads a state file from the commit or, failing that, from the user's working tree.
func (w *Workdir) StateBeside(file string) (state.State, error) {
	data, err := tree.ReadFile(w.Catalog.Tree, file)
	if dir := w.Project.Repo.WorkDir(); err != nil && dir != "" {
		data, _ = os.ReadFile(filepath.Join(dir, file)) // Usually there is none.
	}
	return state.Parse(data, w.Secrets)
}
