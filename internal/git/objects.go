package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"pinion/internal/tree"
)

const (
	anySize = math.MaxInt64
	// deltaCacheSize holds the objects that others in a pack are built from.
	deltaCacheSize = 32 * cache.MiByte
	// recentSize holds the folders and declarations of a large environment, which each new commit has again.
	recentSize = 8 * cache.MiByte
	recentEach = 64 << 10
)

// errMissing is not fs.ErrNotExist, which tells callers that a commit has no such file.
var errMissing = errors.New("the repository lacks the object")

// object is the content of a commit, tree, blob or tag. It must be closed.
type object struct {
	io.Reader
	io.Closer
	kind plumbing.ObjectType
	size int64
}

// objectStore reads an object folder that git, or another worker, may be changing.
type objectStore struct {
	dir           string
	cache, recent cache.Object

	scanning sync.Mutex
	current  atomic.Pointer[inventory]
}

// inventory is where objects were at one time.
type inventory struct {
	// dirs are the object folder and its alternates.
	dirs  []string
	packs []*pack
}

func newObjectStore(dir string) *objectStore {
	s := &objectStore{dir: dir, cache: cache.NewObjectLRU(deltaCacheSize), recent: cache.NewObjectLRU(recentSize)}
	s.current.Store(&inventory{dirs: []string{dir}})
	return s
}

// open gives errMissing for an absent object, and tree.ErrTooLarge for one past limit.
func (s *objectStore) open(id plumbing.Hash, limit int64) (object, error) {
	small, found := s.recent.Get(id)
	if !found || small.Size() > limit {
		o, err := s.find(id, limit)
		if err != nil || o.size > recentEach || o.kind == plumbing.CommitObject {
			return o, err
		}
		defer o.Close()
		if small, err = o.inMemory(); err != nil {
			return object{}, damaged(id.String(), err)
		}
		s.recent.Put(small)
	}
	content, err := small.Reader()
	return object{Reader: content, Closer: content, kind: small.Type(), size: small.Size()}, err
}

func (o object) inMemory() (plumbing.EncodedObject, error) {
	content, err := io.ReadAll(o)
	if err == nil && int64(len(content)) != o.size {
		err = io.ErrUnexpectedEOF
	}
	held := &plumbing.MemoryObject{}
	held.SetType(o.kind)
	_, _ = held.Write(content) // Memory takes all of it.
	return held, err
}

func (s *objectStore) find(id plumbing.Hash, limit int64) (object, error) {
	for known := s.current.Load(); ; {
		o, err := known.open(id, limit)
		if !errors.Is(err, errMissing) {
			return o, err
		}
		// Git writes an object's new home before it removes the old, so a miss is final once nothing has moved.
		latest, scanErr := s.scan()
		if scanErr != nil {
			return object{}, scanErr
		}
		if latest == known {
			return object{}, err
		}
		known = latest
	}
}

// decode gives errMissing for an object of another kind too.
func (s *objectStore) decode(id plumbing.Hash, kind plumbing.ObjectType, into func(plumbing.EncodedObject) error) error {
	o, err := s.open(id, anySize)
	if err != nil {
		return err
	}
	defer o.Close()
	if o.kind != kind {
		return fmt.Errorf("%w %s as a %s", errMissing, id, kind)
	}
	encoded, err := o.inMemory()
	if err == nil {
		err = into(encoded)
	}
	if err != nil {
		return damaged(id.String(), err)
	}
	return nil
}

// lacking returns those of ids that are absent, once each.
func (s *objectStore) lacking(ids []plumbing.Hash) ([]plumbing.Hash, error) {
	known, err := s.scan()
	if err != nil {
		return nil, err
	}
	absent := slices.DeleteFunc(slices.Clone(ids), known.has)
	plumbing.HashesSort(absent)
	return slices.Compact(absent), nil
}

// withPrefix returns the ids that start with at least two lower-case hex digits.
func (s *objectStore) withPrefix(prefix string) ([]plumbing.Hash, error) {
	known, err := s.scan()
	if err != nil {
		return nil, err
	}
	var ids []plumbing.Hash
	for _, dir := range known.dirs {
		files, _ := os.ReadDir(filepath.Join(dir, prefix[:2])) // Most of these folders do not exist.
		for _, file := range files {
			if id := prefix[:2] + file.Name(); plumbing.IsHash(id) && strings.HasPrefix(id, prefix) {
				ids = append(ids, plumbing.NewHash(id))
			}
		}
	}
	for _, p := range known.packs {
		packed, err := p.withPrefix(prefix)
		if err != nil {
			return nil, damaged(p.path, err)
		}
		ids = append(ids, packed...)
	}
	plumbing.HashesSort(ids)
	return slices.Compact(ids), nil
}

// scan returns the same inventory as before if nothing has changed.
func (s *objectStore) scan() (*inventory, error) {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	before := s.current.Load()
	loaded := make(map[string]*pack, len(before.packs))
	for _, p := range before.packs {
		loaded[p.path] = p
	}
	now := &inventory{dirs: withAlternates(s.dir)}
	for _, dir := range now.dirs {
		files, err := os.ReadDir(filepath.Join(dir, "pack"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, damaged(dir, err)
		}
		for _, file := range files {
			if filepath.Ext(file.Name()) != ".pack" || strings.HasPrefix(file.Name(), ".") {
				continue
			}
			path := filepath.Join(dir, "pack", file.Name())
			p, found := loaded[path]
			if !found {
				if p, err = loadPack(path, s.cache); errors.Is(err, fs.ErrNotExist) {
					continue // A pack counts only while it has its index.
				} else if err != nil {
					return nil, damaged(path, err)
				}
			}
			now.packs = append(now.packs, p)
		}
	}
	if slices.Equal(now.dirs, before.dirs) && slices.Equal(now.packs, before.packs) {
		return before, nil
	}
	s.current.Store(now)
	return now, nil
}

func withAlternates(dir string) []string {
	dirs := []string{dir}
	for i := 0; i < len(dirs); i++ {
		list, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // Most repositories have none.
		for line := range strings.Lines(string(list)) {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			if alternate := locate(dirs[i], line); !slices.Contains(dirs, alternate) {
				dirs = append(dirs, alternate)
			}
		}
	}
	return dirs
}

func (v *inventory) has(id plumbing.Hash) bool {
	return slices.ContainsFunc(v.packs, func(p *pack) bool { return p.has(id) }) ||
		slices.ContainsFunc(v.dirs, func(dir string) bool { return exists(loosePath(dir, id)) })
}

func (v *inventory) open(id plumbing.Hash, limit int64) (object, error) {
	o, err := object{}, fs.ErrNotExist
	for i := 0; i < len(v.packs) && errors.Is(err, fs.ErrNotExist); i++ {
		o, err = v.packs[i].open(id, limit)
	}
	for i := 0; i < len(v.dirs) && errors.Is(err, fs.ErrNotExist); i++ {
		o, err = openLoose(loosePath(v.dirs[i], id), limit)
	}
	switch {
	case err == nil || errors.Is(err, tree.ErrTooLarge):
		return o, err
	case errors.Is(err, fs.ErrNotExist):
		return object{}, fmt.Errorf("%w %s", errMissing, id)
	}
	return object{}, damaged(id.String(), err)
}

func loosePath(dir string, id plumbing.Hash) string {
	hex := id.String()
	return filepath.Join(dir, hex[:2], hex[2:])
}

func openLoose(path string, limit int64) (o object, err error) {
	file, err := os.Open(path)
	if err != nil {
		return object{}, err
	}
	defer closeOnError(file, &err)
	content, err := objfile.NewReader(bufio.NewReader(file))
	if err != nil {
		return object{}, err
	}
	o = object{Reader: content, Closer: closers{content, file}}
	if o.kind, o.size, err = content.Header(); err == nil && o.size > limit {
		err = tree.ErrTooLarge
	}
	return o, err
}

type closers []io.Closer

func (all closers) Close() (err error) {
	for _, c := range all {
		err = errors.Join(err, c.Close())
	}
	return err
}

func closeOnError(c io.Closer, err *error) {
	if *err != nil {
		_ = c.Close()
	}
}

func damaged(what string, err error) error {
	return fmt.Errorf("cannot read %s from the repository (%w): check it with `git fsck`, or clone it again", what, err)
}
