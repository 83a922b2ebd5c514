package tofu

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gofrs/flock"
)

func TestTheCacheKeepsOnlyWhatAnInitFinished(t *testing.T) {
	cache, lockPath := NewCache(t.TempDir()), filepath.Join(t.TempDir(), lockFile)
	program := filepath.Join(cache.Dir, "example.com/a/b/1.0.0/linux_amd64/terraform-provider-b")
	foreign := lock{{Source: "example.com/a/b", Version: "1.0.0", Hashes: []string{"h1:mac", "zh:all"}}}
	install := func(content string) error {
		if err := os.MkdirAll(filepath.Dir(program), 0o700); err != nil {
			return err
		}
		return os.WriteFile(program, []byte(content), 0o600)
	}
	// saw gives what an init finds in the cache, and in its lock file.
	saw := func(committed lock) (found string, hashes []string) {
		t.Helper()
		if err := committed.write(lockPath); err != nil {
			t.Fatal(err)
		}
		err := cache.use(t.Context(), "providers", []string{"b"}, lockPath, func() error {
			content, _ := os.ReadFile(program)
			given := readLock(lockPath)
			found, hashes = string(content), given[0].Hashes
			given[0].Hashes = append([]string{"h1:linux"}, committed[0].Hashes...)
			if err := given.write(lockPath); err != nil {
				return err
			}
			return install("whole")
		})
		if err != nil {
			t.Fatal(err)
		}
		return found, hashes
	}
	for i, want := range []struct {
		left, found string
		linux       bool
	}{{"wh", "", false}, {"whole", "whole", true}, {"wh", "", true}} {
		if err := install(want.left); err != nil {
			t.Fatal(err)
		}
		if found, hashes := saw(foreign); found != want.found || slices.Contains(hashes, "h1:linux") != want.linux {
			t.Errorf("init %d found %q, with %q", i, found, hashes)
		}
	}
	if _, hashes := saw(lock{{Source: "example.com/a/b", Version: "1.0.0", Hashes: []string{"zh:other"}}}); len(hashes) != 1 {
		t.Errorf("a lock file that was never checked got %q", hashes)
	}
}

func TestAnInitThatAddsNothingToTheCacheWaitsForNoOther(t *testing.T) {
	dir := t.TempDir()
	a, b := lockedProvider{Source: "example.com/a/a", Version: "1.0.0", Hashes: []string{"h1:a"}}, lockedProvider{Source: "example.com/a/b", Version: "1.0.0", Hashes: []string{"h1:b"}}
	// Each is a new worker, which knows only what the folder tells.
	alone := func(committed lock, hints ...string) (exclusive bool) {
		lockPath := filepath.Join(t.TempDir(), lockFile)
		must(t, committed.write(lockPath))
		must(t, NewCache(dir).use(t.Context(), "providers", hints, lockPath, func() (err error) {
			other := flock.New(filepath.Join(dir, cacheLock))
			defer other.Close()
			shared, err := other.TryRLock()
			for _, p := range committed {
				err = errors.Join(err, os.MkdirAll(filepath.Join(dir, p.Source, p.Version, "linux_amd64"), 0o700))
			}
			exclusive = !shared
			return err
		}))
		return exclusive
	}
	foreign := a
	foreign.Hashes = []string{"h1:mac"}
	got := []bool{
		alone(lock{a}, "a"), alone(lock{a}, "a", `a = { version = "1.0.0" }`), alone(lock{a, b}, "a", "b"), alone(lock{b}, "b"),
		alone(lock{b}, "a", "b"), alone(lock{b}, "b", "some/remote/b 1.0"), alone(lock{foreign}, "a"), alone(nil, "a"),
	}
	if want := []bool{true, false, true, false, true, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("the inits ran alone %v, want %v", got, want)
	}
}
