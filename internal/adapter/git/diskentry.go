package git

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// diskEntry is a file or a folder as Git left it. Whatever is done to one afterwards moves the time of its last change,
// which no program can set.
type diskEntry struct {
	stamp stamp
	// entries is nil for anything but a folder.
	entries map[string]*diskEntry
}

type stamp struct {
	inode   uint64
	changed int64
	mode    uint32
}

func stampAt(dir int, name string) (stamp, error) {
	var s unix.Stat_t
	err := unix.Fstatat(dir, name, &s, unix.AT_SYMLINK_NOFOLLOW)
	return stamp{s.Ino, s.Ctim.Nano(), uint32(s.Mode)}, err //nolint:unconvert // The mode is shorter on macOS.
}

func (s stamp) isFolder() bool { return s.mode&unix.S_IFMT == unix.S_IFDIR }

func (s stamp) sameFolder(was stamp) bool { return s.inode == was.inode && s.mode == was.mode }

func openFolder(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// note records what Git has written since the last call. Git replaces a file and never rewrites one, so only the
// folders that have changed are listed.
func (d *diskEntry) note(path string) error {
	now, err := stampAt(unix.AT_FDCWD, path)
	if err == nil && now != d.stamp {
		d.stamp, err = now, d.list(path)
	}
	for name, entry := range d.entries {
		if entry.entries != nil && err == nil {
			err = entry.note(path + "/" + name)
		}
	}
	return err
}

func (d *diskEntry) list(path string) error {
	folder, err := openFolder(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	known := d.entries
	d.entries = make(map[string]*diskEntry, len(names))
	for _, name := range names {
		now, absent := stampAt(int(folder.Fd()), name)
		switch was := known[name]; {
		case absent != nil:
			return absent
		case name == ".git":
		case !now.isFolder():
			d.entries[name] = &diskEntry{stamp: now}
		case was != nil && was.entries != nil:
			d.entries[name] = was
		default:
			d.entries[name] = &diskEntry{entries: map[string]*diskEntry{}}
		}
	}
	return err
}

// clear removes from a folder all that is not as Git left it, and reports whether all that Git wrote is still there.
func (d *diskEntry) clear(path string, now stamp) (whole bool, err error) {
	// Most of the cost of a file's status is the walk along its path, which is worth an open folder for a few files.
	at, prefix := unix.AT_FDCWD, path+"/"
	if len(d.entries) > 2 {
		folder, err := openFolder(path)
		if err != nil {
			return false, err
		}
		defer folder.Close()
		at, prefix = int(folder.Fd()), ""
	}
	whole = true
	drop := func(name string) {
		delete(d.entries, name)
		whole, now = false, stamp{}
	}
	folders := map[string]func() (bool, error){}
	for name, entry := range d.entries {
		switch found, absent := stampAt(at, prefix+name); {
		case absent == nil && entry.entries != nil && found.sameFolder(entry.stamp):
			folders[name] = entry.startClearing(path+"/"+name, found)
		case absent != nil || found != entry.stamp:
			drop(name)
		}
	}
	for name, wait := range folders {
		intact, failure := wait()
		// Git would not remove a folder whose files have gone before it came.
		if whole, err = whole && intact, errors.Join(err, failure); len(d.entries[name].entries) == 0 {
			drop(name)
		}
	}
	if now != d.stamp {
		err = errors.Join(err, d.removeOthers(path))
	}
	return whole, err
}

// clearing bounds the goroutines that clear folders.
var clearing = make(chan struct{}, runtime.GOMAXPROCS(0))

// startClearing is clear, on another core if one is free.
func (d *diskEntry) startClearing(path string, now stamp) (wait func() (bool, error)) {
	wait = sync.OnceValues(func() (bool, error) { return d.clear(path, now) })
	select {
	case clearing <- struct{}{}:
		go func() {
			_, _ = wait()
			<-clearing
		}()
	default:
		_, _ = wait()
	}
	return wait
}

func (d *diskEntry) removeOthers(path string) error {
	found, err := os.ReadDir(path)
	for _, e := range found {
		if d.entries[e.Name()] == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(path, e.Name())))
		}
	}
	return err
}

// forget has clear remove a file.
func (d *diskEntry) forget(name string) {
	first, rest, deeper := strings.Cut(name, "/")
	if entry := d.entries[first]; entry != nil && deeper {
		entry.forget(rest)
	} else if entry != nil {
		entry.stamp = stamp{}
	}
}

// maxTick is more than the step of any clock that is fine enough to tell a program's changes from Git's.
const maxTick = 20 * time.Millisecond

// awaitTick returns once the file system's clock has moved on from all that has been written, which it finds by
// touching a file.
func awaitTick(file string) error {
	var first stamp
	for began := time.Now(); time.Since(began) < maxTick; time.Sleep(time.Millisecond) {
		err := os.Chmod(file, 0o644)
		now, absent := stampAt(unix.AT_FDCWD, file)
		if err != nil || absent != nil || first != (stamp{}) && now.changed > first.changed {
			return errors.Join(err, absent)
		} else if first == (stamp{}) {
			first = now
		}
	}
	return errors.New("the file system's clock is too coarse")
}
