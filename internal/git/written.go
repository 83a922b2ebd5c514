package git

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pinion/internal/tree"
)

// written is a file, link or folder of a checkout, as it was written. A nil one is an empty checkout.
type written struct {
	kind tree.Kind
	// hash is "" for a folder that lacks some of its content.
	hash  tree.Hash
	stamp stamp
	below map[string]*written
}

// stamp changes whenever a file is written to, replaced or given another mode. A folder's ignores its content.
type stamp struct {
	inode             uint64
	mode              uint32
	size              int64
	modified, changed int64
}

func stampOf(folder int, name string) (stamp, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(folder, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stamp{}, err
	}
	s := stamp{inode: st.Ino, mode: uint32(st.Mode)} //nolint:unconvert // it is narrower on macOS
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		s.size, s.modified, s.changed = st.Size, st.Mtim.Nano(), st.Ctim.Nano()
	}
	return s, nil
}

// at finds what is written at a path, or nil.
func (w *written) at(name string) *written {
	for part := range strings.SplitSeq(name, "/") {
		if w != nil && part != "." {
			w = w.below[part]
		}
	}
	return w
}

// with notes the items that have just been checked out.
func (w *written) with(dir string, items []item) (_ *written, err error) {
	if w == nil {
		w = &written{kind: tree.Dir, below: map[string]*written{}}
		if w.stamp, err = stampOf(unix.AT_FDCWD, dir); err != nil {
			return nil, err
		}
	}
	// A file system's clock is coarse. Set back, a file's time shows even a write that follows at once.
	earlier := time.Now().Add(-3 * time.Second)
	for _, it := range items {
		if known := w.at(it.path); known != nil {
			known.hash = it.Hash
			continue
		}
		file, next := filepath.Join(dir, it.path), &written{kind: it.Kind, hash: it.Hash}
		if it.Kind == tree.Dir {
			next.below = map[string]*written{}
		} else if it.Kind != tree.Symlink {
			_ = os.Chtimes(file, earlier, earlier) // A Git LFS file was left out, which shows below.
		}
		if next.stamp, err = stampOf(unix.AT_FDCWD, file); err == nil {
			w.at(path.Dir(it.path)).below[it.Name] = next
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return w, nil
}

// tidy removes whatever is not as it was written.
func (w *written) tidy(dir string) error {
	if now, err := stampOf(unix.AT_FDCWD, dir); err != nil || now != w.stamp {
		return errors.Join(err, errors.New("the folder has been replaced"))
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}
	intact := make(map[string]*written, len(w.below))
	for _, name := range names {
		known := w.below[name]
		now, err := stampOf(int(folder.Fd()), name)
		switch {
		case err != nil:
		case known == nil || now != known.stamp:
			err = os.RemoveAll(filepath.Join(dir, name))
		case known.kind == tree.Dir:
			if intact[name], err = known, known.tidy(filepath.Join(dir, name)); known.hash == "" {
				w.hash = ""
			}
		default:
			intact[name] = known
		}
		if err != nil {
			return err
		}
	}
	if len(intact) < len(w.below) {
		w.hash = ""
	}
	w.below = intact
	return nil
}

// prune removes the given paths, and whatever the commit does not have just so.
func (w *written) prune(s *Snapshot, top string, paths []string) error {
	for _, name := range paths {
		if name == "." || !isClean(name) {
			return errors.ErrUnsupported
		}
		for above := name; above != "."; {
			if above = path.Dir(above); w.at(above) != nil && w.at(above).kind == tree.Dir {
				w.at(above).hash = ""
			}
		}
		if w.at(name) != nil {
			delete(w.at(path.Dir(name)).below, path.Base(name))
			if err := os.RemoveAll(filepath.Join(top, name)); err != nil {
				return err
			}
		}
	}
	return w.pruneBelow(s, top, ".")
}

func (w *written) pruneBelow(s *Snapshot, top, dir string) error {
	for base, known := range w.below {
		name := path.Join(dir, base)
		e, err := tree.Lstat(s, name)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
		case e.Kind == known.kind && e.Hash == known.hash:
		case e.Kind == tree.Dir && known.kind == tree.Dir:
			known.hash, err = "", known.pruneBelow(s, top, name)
		default:
			delete(w.below, base)
			err = os.RemoveAll(filepath.Join(top, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
