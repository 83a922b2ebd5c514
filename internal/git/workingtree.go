package git

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"pinion/internal/tree"
)

// WorkingTree is the files on disk below dir, without .git and .terraform. It needs no repository. Each folder is
// listed once, so make a new one to see later changes.
func WorkingTree(dir string) tree.Tree {
	return &workingTree{dir: dir, listings: map[string][]tree.Entry{}}
}

type workingTree struct {
	dir string

	mu       sync.Mutex
	listings map[string][]tree.Entry
}

func (w *workingTree) List(dir string) ([]tree.Entry, error) {
	w.mu.Lock()
	entries, found := w.listings[dir]
	w.mu.Unlock()
	if found {
		return entries, nil
	}
	// Going through the listings above follows no link, and minds letter case as a commit does.
	if _, err := lstatAs(w, dir, tree.Dir); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(filepath.Join(w.dir, dir))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		info, err := file.Info()
		if unlessAbsent(err) != nil {
			return nil, err
		}
		if err != nil || file.Name() == ".git" || file.Name() == ".terraform" {
			continue
		}
		if kind, storable := kindOnDisk(info.Mode()); storable {
			entries = append(entries, tree.Entry{Name: file.Name(), Kind: kind})
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listings[dir] = entries
	return entries, nil
}

func (w *workingTree) Read(name string) ([]byte, error) {
	entry, err := lstatAs(w, name, tree.File, tree.Executable, tree.Symlink)
	if err != nil {
		return nil, err
	}
	if entry.Kind == tree.Symlink {
		destination, err := os.Readlink(filepath.Join(w.dir, name))
		return []byte(destination), err
	}
	file, err := os.Open(filepath.Join(w.dir, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, tree.MaxFileSize+1))
	if len(content) > tree.MaxFileSize {
		return nil, fmt.Errorf("%s: %w", name, tree.ErrTooLarge)
	}
	return content, err
}

func kindOnDisk(mode fs.FileMode) (kind tree.Kind, storable bool) {
	switch {
	case mode.IsDir():
		return tree.Dir, true
	case mode&fs.ModeSymlink != 0:
		return tree.Symlink, true
	case mode&0o100 != 0:
		return tree.Executable, mode.IsRegular()
	}
	return tree.File, mode.IsRegular()
}
