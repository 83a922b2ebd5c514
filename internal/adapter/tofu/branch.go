package tofu

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/sumdb/dirhash"

	"pinion/internal/platform/endpoint"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/digest"
)

// initForBranch runs an init whose cache is a folder of the root's own, with links to what Cache and BranchCache hold.
// What it downloads goes to BranchCache, for the branch's other Targets. It changes nothing in Cache.
func (r *Root) initForBranch(ctx context.Context, needs digest.Digest, init func(cacheDir string) error) error {
	committed := r.readLock()
	turn, err := r.awaitDownloads(ctx, needs, committed)
	if err != nil {
		return err
	}
	defer turn.Close()
	completed := r.completed(committed)
	if err := r.Box.Do(func() error { return committed.complete(r.path(lockFile), completed) }); err != nil {
		return err
	}
	own := &Cache{Dir: filepath.Join(r.Scratch, "providers")}
	if err := r.linkPackages(own, completed); err != nil {
		return err
	}
	if err := init(own.Dir); err != nil {
		return err
	}
	if err := errors.Join(r.keepDownloads(own), r.BranchCache.rememberHashes(committed, r.readLock())); err != nil {
		return err
	}
	r.BranchCache.warm.Store(needs, true)
	return nil
}

func (r *Root) completed(committed lock) lock {
	return r.BranchCache.completed(r.Cache.completed(committed))
}

// awaitDownloads has an init that may download run alone, so that the next one finds what it fetched.
func (r *Root) awaitDownloads(ctx context.Context, needs digest.Digest, committed lock) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Join(r.BranchCache.Dir, notesDir), 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(filepath.Join(r.BranchCache.Dir, cacheLock))
	for !r.hasAll(needs, committed) {
		locked, err := turn.TryLock()
		if locked {
			break
		} else if err == nil {
			err = endpoint.Sleep(ctx, 20*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
	return turn, nil
}

func (r *Root) hasAll(needs digest.Digest, committed lock) bool {
	_, byTrusted := r.Cache.warm.Load(needs)
	if _, byBranch := r.BranchCache.warm.Load(needs); byTrusted || byBranch {
		return true
	}
	offered := r.offered(r.completed(committed))
	return committed.covers(r.Scan.Providers) && !slices.ContainsFunc(committed, func(p lockedProvider) bool {
		return !slices.ContainsFunc(offered, func(o cached) bool { return path.Dir(o.name) == p.Source+"/"+p.Version })
	})
}

// cached is a package in a cache.
type cached struct {
	in   *Cache
	name string
}

func (c cached) dir() string { return filepath.Join(c.in.Dir, c.name) }

// offered lists the packages that the engine would take as they are, Cache's first. It would unpack over any other.
func (r *Root) offered(locked lock) (packages []cached) {
	for _, c := range []*Cache{r.Cache, r.BranchCache} {
		// A package of the branch's may hold a link to anything.
		var box *sandbox.Box
		if c == r.BranchCache {
			box = r.Box.Owning(c.Dir)
		}
		for _, name := range c.packages(anyPackage) {
			release := path.Dir(name)
			pinned := slices.IndexFunc(locked, func(p lockedProvider) bool { return p.Source == path.Dir(release) })
			switch {
			case slices.ContainsFunc(packages, func(p cached) bool { return p.name == name }):
			case pinned >= 0 && locked[pinned].Version != path.Base(release):
			case c == r.Cache && !c.whole(name):
			case pinned < 0 || slices.Contains(locked[pinned].Hashes, c.checksum(name, box)):
				packages = append(packages, cached{c, name})
			}
		}
	}
	return packages
}

// checksum is the one that a lock file has for an unpacked package, or "unreadable".
func (c *Cache) checksum(name string, box *sandbox.Box) string {
	sum := "unreadable"
	_ = box.Do(func() error {
		files := c.wholeNote(name)
		if known, found := c.checksums.Load(files); found {
			sum = known.(string)
		} else if dir, err := filepath.EvalSymlinks(filepath.Join(c.Dir, name)); err != nil {
			return err
		} else if hash, err := dirhash.HashDir(dir, "", dirhash.Hash1); err == nil {
			sum = hash
			c.checksums.Store(files, sum)
		}
		return nil
	})
	return sum
}

// linkPackages also lets the root's programs read them. Of Cache they get no more, and so cannot hold its locks.
func (r *Root) linkPackages(own *Cache, locked lock) error {
	offered := r.offered(locked)
	readable := []string{r.BranchCache.Dir}
	for _, p := range offered {
		if p.in == r.Cache {
			readable = append(readable, p.dir())
		}
	}
	r.Box = r.Box.Reading(readable...)
	return r.Box.Do(func() error {
		err := os.MkdirAll(own.Dir, 0o700)
		for _, p := range offered {
			link := filepath.Join(own.Dir, p.name)
			if _, absent := os.Lstat(link); absent != nil {
				err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(p.dir(), link))
			}
		}
		return err
	})
}

// keepDownloads leaves a link in each one's place. A package that BranchCache has already stays where it is.
func (r *Root) keepDownloads(own *Cache) error {
	return r.Box.Owning(r.BranchCache.Dir).Do(func() (err error) {
		for _, name := range own.packages(anyPackage) {
			from, to := filepath.Join(own.Dir, name), filepath.Join(r.BranchCache.Dir, name)
			if info, absent := os.Lstat(from); absent != nil || info.Mode().Type() != fs.ModeDir {
				continue
			}
			if err = errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o700)); os.Rename(from, to) == nil {
				err = errors.Join(err, os.Symlink(to, from))
			}
		}
		return err
	})
}
