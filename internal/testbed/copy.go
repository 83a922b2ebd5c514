package testbed

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// copyMatches copies the files and folders below from that match pattern to the same places below to, where every
// user can read and run them. Symbolic links are kept as they are.
func copyMatches(from, pattern, to string) error {
	source := os.DirFS(from)
	matches, err := fs.Glob(source, pattern)
	for _, match := range matches {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(from, match), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			return copyFile(path, filepath.Join(to, path[len(from):]), entry)
		}))
	}
	return err
}

func copyFile(from, to string, entry fs.DirEntry) error {
	if err := makeOpenFolder(filepath.Dir(to)); err != nil {
		return err
	}
	if entry.Type() == fs.ModeSymlink {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// A process forked meanwhile would hold the file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Chmod(0o755), copied.Close())
}

// makeOpenFolder is os.MkdirAll with no regard for the umask.
func makeOpenFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(makeOpenFolder(filepath.Dir(dir)), os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755))
}
