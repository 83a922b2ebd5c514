package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"pinion/internal/tree"
)

// streamAbove is the size past which an object is not held in memory. One stored as a delta always is, as in git.
const streamAbove = 1 << 20

// pack keeps no file open: a mirror gains one pack with every fetch that brings something.
type pack struct {
	path  string
	cache cache.Object

	// mu guards index, which fills tables as it is read.
	mu    sync.Mutex
	index *idxfile.MemoryIndex
}

func loadPack(path string, deltaBases cache.Object) (*pack, error) {
	file, err := os.Open(indexPath(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &pack{path: path, cache: deltaBases, index: idxfile.NewMemoryIndex()}
	return p, idxfile.NewDecoder(file).Decode(p.index)
}

func indexPath(packPath string) string { return strings.TrimSuffix(packPath, ".pack") + ".idx" }

func (p *pack) has(id plumbing.Hash) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, err := p.index.Contains(id)
	return found && err == nil
}

// open gives fs.ErrNotExist if the object is not in the pack, or the pack is gone.
func (p *pack) open(id plumbing.Hash, limit int64) (o object, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset, err := p.index.FindOffset(id)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return object{}, fs.ErrNotExist
	} else if err != nil {
		return object{}, err
	}
	file, err := osfs.Default.Open(p.path)
	if err != nil {
		return object{}, err
	}
	defer closeOnError(file, &err)

	reader := packfile.NewPackfileWithCache(p.index, nil, file, p.cache, 0)
	if limit != anySize {
		if size, err := reader.GetSizeByOffset(offset); err != nil {
			return object{}, err
		} else if size > limit {
			return object{}, tree.ErrTooLarge
		}
	}
	header, err := reader.Scanner().SeekObjectHeader(offset)
	if err != nil {
		return object{}, err
	}
	if !header.Type.IsDelta() && header.Length > streamAbove {
		content, err := reader.Scanner().ReadObject()
		return object{Reader: content, Closer: closers{content, file}, kind: header.Type, size: header.Length}, err
	}
	whole, err := reader.GetByOffset(offset)
	if err != nil {
		return object{}, err
	}
	content, err := whole.Reader()
	return object{Reader: content, Closer: file, kind: whole.Type(), size: whole.Size()}, err
}

func (p *pack) withPrefix(prefix string) ([]plumbing.Hash, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries, err := p.index.Entries()
	if err != nil {
		return nil, err
	}
	defer entries.Close()
	var ids []plumbing.Hash
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return ids, nil
		} else if err != nil {
			return nil, err
		}
		if strings.HasPrefix(entry.Hash.String(), prefix) {
			ids = append(ids, entry.Hash)
		}
	}
}
