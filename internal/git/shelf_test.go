package git

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// described lists everything below a folder.
func described(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		check(t, err)
		info, err := e.Info()
		check(t, err)
		content, _ := os.Readlink(filepath.Join(dir, name))
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(filepath.Join(dir, name))
			content = string(data)
		}
		found[name] = fmt.Sprint(info.Mode(), " ", content)
		return nil
	}))
	delete(found, ".")
	return found
}

// Whatever the commits and whatever programs did in between, a kept checkout equals a fresh one.
func TestAKeptCheckoutEqualsAFreshOne(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	anyPath := func() string {
		return []string{"a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/a/b", "b/a/b", "c/a"}[random.IntN(9)]
	}
	disturb := func(dir string) {
		path := filepath.Join(dir, anyPath())
		if real, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && real != filepath.Dir(path) {
			return
		}
		// Most of these fail at one path or another, as a program's might.
		switch _ = os.MkdirAll(filepath.Dir(path), 0o755); random.IntN(7) {
		case 0:
			_ = os.RemoveAll(path)
		case 1:
			_, _ = os.RemoveAll(path), os.Symlink("elsewhere", path)
		case 2:
			_ = os.Chmod(path, 0o750)
		case 3:
			_ = os.WriteFile(path, []byte("version https://git-lfs.github.com/spec/v1\noid sha256:a\n"), 0o644)
		default:
			_ = os.WriteFile(path, fmt.Append(nil, random.IntN(10)), 0o644)
		}
	}
	origin := newRepo(t)
	var commits []*Snapshot
	for range 25 {
		disturb(origin.dir)
		disturb(origin.dir)
		rev := origin.commit(nil)
		s, err := origin.open().Snapshot(t.Context(), rev)
		check(t, err)
		commits = append(commits, s)
	}

	var have *written
	kept, compared := tempDir(t), 0
	for round := range 400 {
		s, spec, fresh := commits[random.IntN(len(commits))], CheckoutSpec{Paths: []string{anyPath()}, Everything: true}, tempDir(t)
		refused := s.Checkout(t.Context(), fresh, spec)
		if have != nil {
			check(t, have.prune(s, kept, spec.Paths))
		}
		items, err := s.checkout(t.Context(), kept, spec, have)
		if fmt.Sprint(err) != fmt.Sprint(refused) {
			t.Fatalf("round %d: got %v, want %v", round, err, refused)
		} else if err != nil {
			have, kept = nil, tempDir(t)
			continue
		}
		if got, want := described(t, kept), described(t, fresh); !maps.Equal(got, want) {
			t.Fatalf("round %d: got %q,\nwant %q", round, got, want)
		}
		have, err = have.with(kept, items)
		check(t, err)
		for range random.IntN(3) {
			disturb(kept)
		}
		check(t, have.tidy(kept))
		compared++
	}
	if compared < 300 {
		t.Errorf("only %d checkouts were compared", compared)
	}
}

func TestAShelfWritesOnlyWhatDiffersOrIsAskedFor(t *testing.T) {
	origin, content := newRepo(t), files{"own/main.tf": "tf", "src/changed": "1"}
	for i := range worthKeeping {
		content[fmt.Sprint("src/same/", i)] = ""
	}
	work := tempDir(t)
	shelf := &Shelf{Place: func() (string, error) { return os.MkdirTemp(work, "") }}
	use := func(name string, content files) (dir string, done func()) {
		rev := origin.commit(content)
		s, err := origin.open().Snapshot(t.Context(), rev)
		check(t, err)
		dir = filepath.Join(work, name)
		done, err = shelf.Checkout(t.Context(), s, dir, CheckoutSpec{Paths: []string{"own"}, Everything: true})
		check(t, err)
		return dir, done
	}
	// An open file keeps its inode from being given out again.
	opened := func(dir, name string) fs.FileInfo {
		file, err := os.Open(filepath.Join(dir, name))
		check(t, err)
		t.Cleanup(func() { _ = file.Close() })
		info, err := file.Stat()
		check(t, err)
		return info
	}
	first, done := use("first", content)
	same, own := opened(first, "src/same/1"), opened(first, "own/main.tf")
	check(t, os.WriteFile(filepath.Join(first, "src/same/key.pem"), []byte("secret"), 0o600))
	done()

	second, _ := use("second", files{"src/changed": "2"})
	got := described(t, second)
	if !os.SameFile(same, opened(second, "src/same/1")) || os.SameFile(own, opened(second, "own/main.tf")) {
		t.Error("want the unchanged file kept, and the Target's own written anew")
	}
	if !strings.HasSuffix(got["src/changed"], " 2") || got["src/same/key.pem"] != "" {
		t.Errorf("the changed file is %q, and the one left behind %q", got["src/changed"], got["src/same/key.pem"])
	}
}
