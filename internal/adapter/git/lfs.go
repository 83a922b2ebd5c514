package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"pinion/internal/platform/process"
)

const (
	whatLFS       = "Git LFS file"
	lfsConfigFile = ".lfsconfig"
	// maxPointerSize comes from the Git LFS specification.
	maxPointerSize = 1024
)

var (
	pointerSyntax = regexp.MustCompile(`\A\s*version https://(?:git-lfs|hawser)\.github\.com/spec/v1\s+((?:ext-.*\s+)*)oid sha256:([0-9a-f]{64})\s`)

	errNotTracked = errors.New("no .gitattributes gives it filter=lfs, so a clone holds only its pointer: run `git lfs track` on it")
	errExtension  = errors.New("it needs a Git LFS extension, and no filter runs: commit it without one")
)

// pointer is a file whose content is in Git LFS.
type pointer struct {
	path string
	blob plumbing.Hash
	oid  string
	// extended means that a program must transform what is stored.
	extended bool
}

// parse reports whether content is a pointer's.
func (p *pointer) parse(content []byte) bool {
	match := pointerSyntax.FindSubmatch(content)
	if match != nil {
		p.extended, p.oid = len(match[1]) > 0, string(match[2])
	}
	return match != nil
}

// writeLFS leaves no pointer on disk: each gives way to its content, or is removed.
func (c checkout) writeLFS(ctx context.Context, pointers []pointer) error {
	if len(pointers) == 0 {
		return nil
	}
	list, err := c.git(ctx, "ls-files", "-z", ":(attr:filter=lfs)")
	if err != nil {
		return err
	}
	tracked := map[string]bool{}
	for name := range strings.SplitSeq(list, "\x00") {
		tracked[name] = true
	}
	r := c.snapshot.repository
	absent := slices.DeleteFunc(slices.Clone(pointers), func(p pointer) bool { return !tracked[p.path] || r.lfsObject(p) != "" })
	var unfetched error
	if len(absent) > 0 {
		needed := slices.ContainsFunc(absent, func(p pointer) bool { return c.needed(p.path) })
		unfetched = r.memory.try(ctx, c.snapshot.commit, needed, func() error { return c.snapshot.fetchLFS(ctx, absent) })
	}
	var names []string
	for _, p := range pointers {
		place, err := c.place(p.path)
		if err != nil {
			return err
		}
		switch stored := r.lfsObject(p); {
		case !tracked[p.path]:
			err = errNotTracked
		case p.extended:
			err = errExtension
		case stored == "":
			err = cmp.Or(unfetched, errors.New("it is no longer in the LFS store: run again"))
		default:
			err = copyChecked(place, stored, p.oid)
		}
		if err != nil {
			if err := cmp.Or(os.Remove(place), c.lacks(ctx, p.path, whatLFS, err)); err != nil {
				return err
			}
		}
		names = append(names, p.path)
	}
	// This keeps `git status` clean with no filter to turn the files back into pointers.
	for batch := range slices.Chunk(names, maxArguments) {
		if _, err := c.git(ctx, append([]string{"update-index", "--assume-unchanged", "--"}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}

// lfsObject is the file that holds a pointer's content, in the user's store or Pinion's, or "".
func (r *Repository) lfsObject(p pointer) string {
	for _, store := range r.lfsStores {
		if file := filepath.Join(store, "objects", p.oid[:2], p.oid[2:4], p.oid); exists(file) {
			return file
		}
	}
	return ""
}

// copyChecked makes a copy and no link, since a program may write to it.
func copyChecked(to, from, oid string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, sum), source)
	if err = errors.Join(err, file.Close()); err == nil && hex.EncodeToString(sum.Sum(nil)) != oid {
		err = fmt.Errorf("its copy at %s is damaged: delete that, and run again", from)
	}
	return err
}

// fetchLFS runs git-lfs in a Git folder with no HEAD commit, so that it reads no .lfsconfig by itself.
func (s *Snapshot) fetchLFS(ctx context.Context, wanted []pointer) error {
	r := s.repository
	if r.store == "" {
		return errors.New("this command fetches nothing: run `git lfs fetch` first")
	}
	from, settings, err := s.lfsSource()
	if err != nil {
		return err
	}
	lacking := func(p pointer) bool { return r.lfsObject(p) == "" }
	err = r.download(ctx, from, func(ctx context.Context, a *Access) error {
		if !slices.ContainsFunc(wanted, lacking) {
			return nil // Another checkout held the lock first.
		}
		dir := filepath.Join(r.store, "lfs-fetch")
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := r.lend(dir, map[string]string{head: "ref: refs/heads/unborn\n", "config": "[core]\n\tbare = true\n"}); err != nil {
			return err
		}
		for key, value := range settings {
			a.set(key, value)
		}
		env := r.client.env.With(a.Env).With(process.Env{"GIT_DIR": dir, "GIT_LFS_FORCE_PROGRESS": "1"})
		return invocation{dir: dir, env: env}.transfer(ctx, "lfs", "fetch", "origin", s.commit.String())
	})
	if err == nil && slices.ContainsFunc(wanted, lacking) {
		err = fmt.Errorf("git-lfs did not fetch it: check lfs.fetchexclude and lfs.fetchinclude in %s", lfsConfigFile)
	}
	return err
}

// lfsSource takes from .lfsconfig only a server's URL, and which files to fetch.
func (s *Snapshot) lfsSource() (from location, settings map[string]string, err error) {
	r := s.repository
	committed, err := readSettings(s, lfsConfigFile)
	if err != nil {
		return from, nil, err
	}
	lfs := committed.Section("lfs")
	from, settings = r.origin, map[string]string{
		"remote.origin.url": r.origin.shown, "lfs.storage": filepath.Join(r.store, "lfs"), "lfs.fetchrecentalways": "false",
		"lfs.fetchinclude": lfs.Option("fetchinclude"), "lfs.fetchexclude": lfs.Option("fetchexclude"),
	}
	if url := cmp.Or(r.lfsURL, lfs.Option("url"), committed.Section("remote").Subsection("origin").Option("lfsurl")); url != "" {
		if from, err = parseLocation(url); err != nil || from.host == "" && r.lfsURL == "" {
			return from, nil, fmt.Errorf("the URL in %s is not a server's: give an https or ssh one", lfsConfigFile)
		}
		settings["lfs.url"] = from.shown
	} else if from.host == "" && (r.nested || from.path == r.location.path) {
		return from, nil, errors.New("it is not in the repository's LFS store, and there is no server to ask: run `git lfs fetch`")
	}
	return from, settings, nil
}
