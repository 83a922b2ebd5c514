package workdir

import (
	"context"

	"pinion/internal/rules/digest"
)

// InstalledForRun is Installed for requirements whose versions can move. As in a fresh clone, a run gets those of today,
// and its steps on this worker share them.
func (w *Workdir) InstalledForRun(ctx context.Context, content digest.Digest, fill func(dir string) error) (_ string, err error) {
	run := digest.Of([]digest.Digest{digest.Of(w.Run.Scope), digest.Of(w.Run.Key()), digest.Of(w.Run.Revision), digest.Of(w.Run.Branch)})
	if w.unpinned == nil {
		w.unpinned, err = w.Worker.unpinned.take(run, func(d *downloads) (err error) { d.dir, err = w.Worker.Own.NewBranchDir(); return err })
		if err != nil {
			return "", err
		}
	}
	// With the run in its name, the content is never found among the installations that last.
	return w.Worker.Own.InstalledForBranch(ctx, w.unpinned.dir, digest.Of([]digest.Digest{run, content}), fill)
}
