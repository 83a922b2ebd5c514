package workdir

import (
	"slices"
	"sync"

	"pinion/internal/adapter/tofu"
	"pinion/internal/platform/datadir"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// keptIdle is how many commits keep their downloads while none of their Targets is being planned.
const keptIdle = 4

// downloads are the providers, roles and collections that a branch needs and main has not installed. Confined Plans
// share them only within a commit, so that one branch cannot plant code in the Plan of another.
type downloads struct {
	// key is equal for the work that may share them.
	key       digest.Digest
	dir       datadir.BranchDir
	providers *tofu.Cache
	users     int
}

// downloadList has the one that was last asked for at its end.
type downloadList struct {
	mu  sync.Mutex
	all []*downloads
}

// downloadsFor returns what the caller gives back to the worker's downloads.
func (worker *Worker) downloadsFor(project target.Project, revision tree.Revision) (*downloads, error) {
	var key digest.Digest
	confines := worker.Confinement.Policy != nil
	if confines {
		key = digest.Of([]digest.Digest{digest.Of(project), digest.Of(revision)})
	}
	return worker.downloads.take(key, func(d *downloads) (err error) {
		if d.dir = worker.Dir.Branches(); confines {
			d.dir, err = worker.Own.NewBranchDir()
		}
		d.providers = tofu.NewCache(d.dir.Providers())
		return err
	})
}

// take finds those of a key, or has create fill in new ones. The caller gives them to release.
func (list *downloadList) take(key digest.Digest, create func(*downloads) error) (*downloads, error) {
	list.mu.Lock()
	defer list.mu.Unlock()
	d := &downloads{key: key}
	if i := slices.IndexFunc(list.all, func(d *downloads) bool { return d.key == key }); i >= 0 {
		d = list.all[i]
		list.all = slices.Delete(list.all, i, i+1)
	} else if err := create(d); err != nil {
		return nil, err
	}
	d.users++
	list.all = append(list.all, d)
	return d, nil
}

func (list *downloadList) release(d *downloads) {
	if d == nil {
		return
	}
	list.mu.Lock()
	d.users--
	idle := slices.DeleteFunc(slices.Clone(list.all), func(d *downloads) bool { return d.users > 0 })
	old := idle[:max(len(idle)-keptIdle, 0)]
	list.all = slices.DeleteFunc(list.all, func(d *downloads) bool { return slices.Contains(old, d) })
	list.mu.Unlock()
	for _, d := range old {
		datadir.Remove(string(d.dir))
	}
}

// cache is nil for work that is no branch's.
func (d *downloads) cache() *tofu.Cache {
	if d == nil {
		return nil
	}
	return d.providers
}
