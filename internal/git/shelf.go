package git

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"pinion/internal/datadir"
)

const (
	// worthKeeping is the number of files and folders from which a whole checkout is kept.
	worthKeeping = 1000
	// maxSpare bounds the disk space, and the memory, that idle checkouts take.
	maxSpare = 4
)

// Shelf keeps whole checkouts of large commits between their uses, so that the next one writes only what differs.
// The paths that are asked for by name are written anew every time. It is safe for concurrent use.
type Shelf struct {
	// Place makes a private folder, on the file system of the checkouts.
	Place func() (string, error)

	mu    sync.Mutex
	spare []*spare
}

// spare is a checkout on the shelf.
type spare struct {
	place string
	// tidied gives what is left once all traces of its last use are gone, or nil if they could not be removed.
	tidied chan *written
}

func (s *spare) dir() string { return filepath.Join(s.place, "checkout") }

// Checkout makes dir, and fills it as Snapshot.Checkout does. The caller calls done when no program uses dir any
// more, and then removes whatever is left of it.
func (sh *Shelf) Checkout(ctx context.Context, s *Snapshot, dir string, spec CheckoutSpec) (done func(), err error) {
	var have *written
	if spec.Everything {
		have = sh.take(dir)
	}
	if have != nil && have.prune(s, dir, spec.Paths) != nil {
		datadir.Remove(dir)
		have = nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return func() {}, err
	}
	items, err := s.checkout(ctx, dir, spec, have)
	if err != nil || !spec.Everything || have == nil && len(items) < worthKeeping {
		return func() {}, err
	}
	if have, err = have.with(dir, items); err != nil {
		return func() {}, err
	}
	return sync.OnceFunc(func() { sh.put(dir, have) }), nil
}

// take moves a spare checkout to dir, and returns nil if there is none.
func (sh *Shelf) take(dir string) *written {
	sh.mu.Lock()
	if len(sh.spare) == 0 {
		sh.mu.Unlock()
		return nil
	}
	s := sh.spare[0]
	sh.spare = sh.spare[1:]
	sh.mu.Unlock()

	defer datadir.Remove(s.place)
	if have := <-s.tidied; have != nil && os.Rename(s.dir(), dir) == nil {
		return have
	}
	return nil
}

func (sh *Shelf) put(dir string, have *written) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if len(sh.spare) == maxSpare {
		return
	}
	place, err := sh.Place()
	if err != nil {
		return
	}
	s := &spare{place: place, tidied: make(chan *written, 1)}
	sh.spare = append(sh.spare, s)
	moved := os.Rename(dir, s.dir())
	// What programs have left may be secret, so it goes now and not before the next use.
	go func() {
		if moved != nil || have.tidy(s.dir()) != nil {
			datadir.Remove(place)
			have = nil
		}
		s.tidied <- have
	}()
}
