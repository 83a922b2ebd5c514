package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"pinion/internal/tree"
)

const (
	whatSubmodule = "submodule"
	whatLFS       = "Git LFS file"
	// maxPointerSize comes from the Git LFS specification.
	maxPointerSize = 1024
)

// CheckoutSpec says what to write.
type CheckoutSpec struct {
	// Paths are clean, link-free paths of files, links or folders. One that is absent is skipped.
	Paths []string
	// Everything adds the rest of the commit, without its submodules and Git LFS files.
	Everything bool
}

// UnsupportedError names something that was asked for and whose content the commit does not hold.
type UnsupportedError struct {
	Path string
	// What is "submodule" or "Git LFS file".
	What string
}

func (e *UnsupportedError) Error() string {
	remedy := "commit the file itself, outside Git LFS"
	if e.What == whatSubmodule {
		remedy = "commit its files to this repository, or use it as a module source pinned to a commit"
	}
	return fmt.Sprintf("%s is a %s, whose content Pinion does not fetch: %s", e.Path, e.What, remedy)
}

// item is one thing to write. It is required if it lies at or under one of the paths asked for.
type item struct {
	tree.Entry
	path     string
	required bool
}

// Checkout writes files exactly as committed into dir, which must exist and be empty. After an error, dir may hold
// some of them.
func (s *Snapshot) Checkout(ctx context.Context, dir string, spec CheckoutSpec) error {
	_, err := s.checkout(ctx, dir, spec, nil)
	return err
}

// checkout adds what dir does not have yet, and lists that together with the folders that it went into.
func (s *Snapshot) checkout(ctx context.Context, dir string, spec CheckoutSpec, have *written) ([]item, error) {
	items, err := s.selectItems(ctx, spec, have)
	if err != nil {
		return nil, err
	}
	return items, s.writeAll(ctx, dir, slices.DeleteFunc(slices.Clone(items), func(it item) bool { return have.at(it.path) != nil }))
}

func (s *Snapshot) writeAll(ctx context.Context, dir string, items []item) error {
	var blobs []plumbing.Hash
	for _, it := range items {
		if it.Kind != tree.Dir {
			blobs = append(blobs, idOf(it.Entry))
		}
	}
	if err := s.repository.obtain(ctx, blobs); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("open the folder to check out into: %w", err)
	}
	defer root.Close()
	for _, it := range items {
		if err := ctx.Err(); err != nil {
			return err
		}
		var unsupported *UnsupportedError
		if err := s.write(ctx, root, it); errors.As(err, &unsupported) {
			return err
		} else if err != nil {
			return fmt.Errorf("check out %s: %w", it.path, err)
		}
	}
	return nil
}

// selectItems lists parents before what they hold.
func (s *Snapshot) selectItems(ctx context.Context, spec CheckoutSpec, have *written) ([]item, error) {
	// onTheWay holds the paths asked for, and the folders above them.
	asked, onTheWay := map[string]bool{}, map[string]bool{}
	for _, name := range spec.Paths {
		if !isClean(name) {
			return nil, fmt.Errorf("check out %q: %w", name, tree.ErrOutside)
		}
		if err := s.present(name); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		for asked[name] = true; name != "."; name = path.Dir(name) {
			onTheWay[name] = true
		}
	}
	var items []item
	folders := []item{{path: ".", required: asked["."]}}
	for ; len(folders) > 0 && ctx.Err() == nil; folders = folders[1:] {
		entries, err := s.List(folders[0].path)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			it := item{Entry: e, path: path.Join(folders[0].path, e.Name)}
			it.required = folders[0].required || asked[it.path]
			switch known := have.at(it.path); {
			case known != nil && known.hash == e.Hash:
				continue
			case e.Kind == tree.Submodule && it.required:
				return nil, &UnsupportedError{Path: it.path, What: whatSubmodule}
			case e.Kind == tree.Submodule, !it.required && !onTheWay[it.path] && !spec.Everything:
				continue
			case strings.EqualFold(e.Name, ".git"):
				return nil, errUnsafeName(it.path)
			case e.Kind == tree.Dir:
				folders = append(folders, it)
			}
			items = append(items, it)
		}
	}
	return items, ctx.Err()
}

// present refuses a path into a submodule, which only looks absent.
func (s *Snapshot) present(name string) error {
	_, err := tree.Lstat(s, name)
	for dir := path.Dir(name); err != nil && dir != "."; dir = path.Dir(dir) {
		if _, notOne := lstatAs(s, dir, tree.Submodule); notOne == nil {
			return &UnsupportedError{Path: dir, What: whatSubmodule}
		}
	}
	return err
}

// write never reuses a name, so nothing goes through a link even where the file system ignores letter case.
func (s *Snapshot) write(ctx context.Context, root *os.Root, it item) error {
	if it.Kind == tree.Dir {
		return root.Mkdir(it.path, 0o755)
	}
	if it.Kind == tree.Symlink {
		destination, err := s.Read(it.path)
		if err != nil {
			return err
		}
		return root.Symlink(string(destination), it.path)
	}
	blob, err := s.repository.objects.open(idOf(it.Entry), anySize)
	if err != nil {
		return err
	}
	defer blob.Close()
	content := bufio.NewReader(interruptible{ctx: ctx, from: blob})
	if blob.size < maxPointerSize {
		whole, err := content.Peek(int(blob.size))
		switch {
		case err != nil:
			return err
		case isLFSPointer(whole) && it.required:
			return &UnsupportedError{Path: it.path, What: whatLFS}
		case isLFSPointer(whole):
			return nil
		}
	}
	mode := fs.FileMode(0o644)
	if it.Kind == tree.Executable {
		mode = 0o755
	}
	file, err := root.OpenFile(it.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, blob.size)
	return errors.Join(err, file.Close())
}

func isLFSPointer(content []byte) bool {
	version, rest, _ := bytes.Cut(content, []byte("\n"))
	versions := []string{"version https://git-lfs.github.com/spec/v1", "version https://hawser.github.com/spec/v1"}
	return slices.Contains(versions, string(bytes.TrimSpace(version))) && bytes.Contains(rest, []byte("oid sha256:"))
}

// interruptible lets the copy of a large file end with its context.
type interruptible struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.from.Read(p)
}
