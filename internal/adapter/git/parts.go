package git

import (
	"cmp"
	"context"
	"errors"
	"path"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"pinion/internal/rules/tree"
)

const (
	// keptParts covers a few runs at once.
	keptParts = 16
	// keptFolders takes about 20 MB.
	keptFolders = 200_000
	// retryAfter spares the Targets that can do without something a wait for its host, each time anew.
	retryAfter = time.Minute
)

// parts are what a commit refers to and does not hold.
type parts struct {
	submodules []gitlink
	pointers   []pointer
}

func (p parts) count() int { return len(p.submodules) + len(p.pointers) }

// memory is what a repository's checkouts share.
type memory struct {
	// surveying is held while parts are found, and guards them.
	surveying sync.Mutex
	parts     map[plumbing.Hash]parts
	// plain says of a folder that it holds no part.
	plain map[tree.Hash]bool

	// submodules holds a *Repository for each Git folder and URL, and failures the time.Time of each failed fetch.
	submodules, failures sync.Map
}

// parts looks through a commit once. Afterwards the repository has all its files, even as a partial clone.
func (s *Snapshot) parts(ctx context.Context) (found parts, err error) {
	m := &s.repository.memory
	m.surveying.Lock()
	defer m.surveying.Unlock()
	if known, done := m.parts[s.top]; done {
		return known, nil
	}
	if m.plain == nil || len(m.plain) > keptFolders {
		m.plain = map[tree.Hash]bool{}
	}
	if err = s.repository.complete(ctx, s.top); err == nil {
		err = s.survey(ctx, ".", &found)
	}
	if err != nil {
		return parts{}, err
	}
	if m.parts == nil || len(m.parts) >= keptParts {
		m.parts = map[plumbing.Hash]parts{}
	}
	m.parts[s.top] = found
	return found, nil
}

// survey adds the parts below a folder. It passes over each folder that an earlier commit had too, with none.
func (s *Snapshot) survey(ctx context.Context, dir string, found *parts) error {
	entries, err := s.List(dir)
	for _, e := range entries {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		switch name, plain := path.Join(dir, e.Name), s.repository.memory.plain; {
		case e.Kind == tree.Submodule:
			found.submodules = append(found.submodules, gitlink{path: name, commit: idOf(e)})
		case e.Kind == tree.File || e.Kind == tree.Executable:
			err = s.surveyFile(pointer{path: name, blob: idOf(e)}, found)
		case e.Kind == tree.Dir && !plain[e.Hash]:
			before := found.count()
			err = s.survey(ctx, name, found)
			plain[e.Hash] = err == nil && found.count() == before
		}
	}
	return err
}

func (s *Snapshot) surveyFile(p pointer, found *parts) error {
	content, err := s.repository.objects.read(p.blob, plumbing.BlobObject, maxPointerSize)
	if errors.Is(err, errMissing) {
		return damaged(p.path, err)
	} else if err != nil && !errors.Is(err, tree.ErrTooLarge) {
		return err
	}
	if p.parse(content) {
		found.pointers = append(found.pointers, p)
	}
	return nil
}

// try runs fetch, unless that failed a moment ago and the caller can do without.
func (m *memory) try(ctx context.Context, commit plumbing.Hash, needed bool, fetch func() error) error {
	if at, failed := m.failures.Load(commit); failed && !needed && time.Since(at.(time.Time)) < retryAfter {
		return errors.New("it could not be fetched a moment ago")
	}
	err := fetch()
	if err == nil {
		m.failures.Delete(commit)
	} else if ctx.Err() == nil {
		m.failures.Store(commit, time.Now())
	}
	return err
}
