package workdir

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"pinion/internal/adapter/git"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/target"
)

// spareLife is how long a spare takes up the disk, unless it is its project's last.
const spareLife = 5 * time.Minute

// spare is a checkout that no work is using, cleared of all that its programs wrote.
type spare struct {
	project  target.Project
	dir      string
	checkout *git.Reusable
}

// spareList has the newest at its end.
type spareList struct {
	mu  sync.Mutex
	all []*spare
}

// write makes the checkout, from a spare if there is one that will do. A branch neither gets nor leaves one, since its
// code could leave a process behind in it.
func (w *Workdir) write(ctx context.Context, snapshot *git.Snapshot, spec git.CheckoutSpec) (err error) {
	if w.Run.Branch {
		return snapshot.Checkout(ctx, w.Checkout(), spec)
	}
	if s := w.Worker.spares.take(w.Run.Project); s != nil {
		defer datadir.Remove(s.dir)
		if snapshot.Reuse(ctx, s.checkout, w.Checkout(), spec) == nil {
			w.reusable = s.checkout
			return nil
		}
		datadir.Remove(w.Checkout())
	}
	w.reusable, err = snapshot.CheckoutReusable(ctx, w.Checkout(), spec)
	return err
}

// keepSpare takes the checkout out of the folder that is about to be removed. One in which a program has left a process
// behind is not kept, since that could write into the next Target's files.
func (w *Workdir) keepSpare() {
	s := &spare{project: w.Run.Project, checkout: w.reusable}
	if w.reusable = nil; s.checkout == nil || process.MayWorkIn(w.Checkout()) {
		return
	}
	var err error
	if s.dir, err = w.Worker.Own.Scratch(); err != nil {
		return
	} else if s.checkout.MoveTo(filepath.Join(s.dir, "spare")) != nil {
		datadir.Remove(s.dir)
		return
	}
	w.Worker.spares.add(s)
}

func (l *spareList) add(s *spare) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, s)
	time.AfterFunc(spareLife, func() {
		if l.expire(s) {
			datadir.Remove(s.dir)
		}
	})
}

func (l *spareList) expire(s *spare) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.all, s)
	if i < 0 || !slices.ContainsFunc(l.all[i+1:], func(newer *spare) bool { return newer.project == s.project }) {
		return false
	}
	l.all = slices.Delete(l.all, i, i+1)
	return true
}

func (l *spareList) take(project target.Project) *spare {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, s := range slices.Backward(l.all) {
		if s.project == project {
			l.all = slices.Delete(l.all, i, i+1)
			return s
		}
	}
	return nil
}
