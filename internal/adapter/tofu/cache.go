package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/digest"
)

// Cache is a provider cache that roots and workers share.
type Cache struct {
	Dir string
	// warm holds each set of providers that an init has installed.
	warm sync.Map
	// checksums holds that of each package that has been offered to a branch.
	checksums sync.Map
	// programs holds a *knownProgram for each programFile.
	programs sync.Map
}

// NewCache keeps providers in dir.
func NewCache(dir string) *Cache { return &Cache{Dir: dir} }

const (
	// notesDir holds what Pinion knows of the cache, in files that are named by digests.
	notesDir  = ".pinion"
	cacheLock = ".pinion.lock"
	// anyPackage matches host, namespace, type, version and platform.
	anyPackage = "*/*/*/*/*"
)

// use runs an init. The engines do not guard their cache well, so an init that may add to it runs alone, and so
// does one that has to clear up after a killed one. Hints are those of the root's scan.
func (c *Cache) use(ctx context.Context, providers digest.Digest, hints []string, lockFile string, init func() error) error {
	if err := os.MkdirAll(filepath.Join(c.Dir, notesDir), 0o700); err != nil {
		return err
	}
	guard := flock.New(filepath.Join(c.Dir, cacheLock))
	defer guard.Close()
	committed := readLock(lockFile)
	for locked := false; !locked; {
		var err error
		if _, warm := c.warm.Load(providers); (warm || committed.covers(hints) && c.holds(committed)) && len(c.torn()) == 0 {
			locked, err = guard.TryRLock()
		} else if locked, err = guard.TryLock(); locked {
			for _, dir := range c.torn() {
				err = errors.Join(err, os.RemoveAll(dir))
			}
		}
		if err == nil && !locked {
			err = endpoint.Sleep(ctx, 20*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	if err := committed.complete(lockFile, c.completed(committed)); err != nil {
		return err
	}
	if err := init(); err != nil {
		return err
	}
	c.warm.Store(providers, true)
	return c.remember(committed, readLock(lockFile))
}

// packages lists the cache's folders that match, in the layout host/namespace/type/version/platform.
func (c *Cache) packages(pattern string) (dirs []string) {
	matches, _ := fs.Glob(os.DirFS(c.Dir), pattern)
	return slices.DeleteFunc(matches, func(name string) bool { return filepath.Ext(name) == ".lock" })
}

func (c *Cache) note(about digest.Digest) string {
	return filepath.Join(c.Dir, notesDir, string(about))
}

// wholeNote exists if an init that succeeded has left the package with these files, at these sizes.
func (c *Cache) wholeNote(name string) string {
	listing := []string{name}
	_ = fs.WalkDir(os.DirFS(filepath.Join(c.Dir, name)), ".", func(file string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			listing = append(listing, fmt.Sprint(file, " ", size(filepath.Join(c.Dir, name, file))))
		}
		return nil
	})
	return c.note(digest.Of(listing))
}

func (c *Cache) whole(name string) bool {
	_, err := os.Stat(c.wholeNote(name))
	return err == nil
}

// torn lists the packages that no init has finished. With no lock file, the engine would trust them.
func (c *Cache) torn() (dirs []string) {
	for _, name := range c.packages(anyPackage) {
		if !c.whole(name) {
			dirs = append(dirs, filepath.Join(c.Dir, name))
		}
	}
	return dirs
}

// acceptedNote exists if an init has installed the package for this very entry of a lock file.
func (c *Cache) acceptedNote(p lockedProvider) string { return c.hashNote(p) + ".accepted" }

func (c *Cache) holds(committed lock) bool {
	return !slices.ContainsFunc(committed, func(p lockedProvider) bool {
		_, absent := os.Stat(c.acceptedNote(p))
		return absent != nil || len(c.packages(p.Source+"/"+p.Version+"/*")) == 0
	})
}

func (c *Cache) hashNote(p lockedProvider) string {
	return c.note(digest.Of(append([]string{p.Source, p.Version}, p.Hashes...)))
}

// completed gives a lock file that was made on another platform the checksums that an earlier init added to the same
// entry, after it had checked the download against it. Without them, every init would download the provider again.
func (c *Cache) completed(committed lock) lock {
	completed := slices.Clone(committed)
	for i, p := range committed {
		var hashes []string
		if data, err := os.ReadFile(c.hashNote(p)); err == nil && json.Unmarshal(data, &hashes) == nil {
			completed[i].Hashes = hashes
		}
	}
	return completed
}

func (c *Cache) remember(committed, installed lock) (err error) {
	for _, p := range installed {
		for _, name := range c.packages(p.Source + "/" + p.Version + "/*") {
			err = errors.Join(err, os.WriteFile(c.wholeNote(name), nil, 0o600))
		}
		if was, locked := committed.find(p); locked && len(was.Hashes) > 0 {
			err = errors.Join(err, os.WriteFile(c.acceptedNote(was), nil, 0o600))
		}
	}
	return errors.Join(err, c.rememberHashes(committed, installed))
}

func (c *Cache) rememberHashes(committed, installed lock) (err error) {
	for _, p := range installed {
		if was, locked := committed.find(p); locked && !slices.Equal(was.Hashes, p.Hashes) {
			if _, unknown := os.Stat(c.hashNote(was)); unknown != nil {
				hashes, _ := json.Marshal(p.Hashes) // Any strings can be.
				err = errors.Join(err, os.WriteFile(c.hashNote(was), hashes, 0o600))
			}
		}
	}
	return err
}
