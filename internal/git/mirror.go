package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	"github.com/gofrs/flock"
)

const (
	// fetchTimeout covers the first fetch of a large repository, and the wait for another process's.
	fetchTimeout = 10 * time.Minute
	lockPoll     = 25 * time.Millisecond

	bareConfig = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n"
)

var notPlain = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// mirror is a bare copy of a remote repository. Every file is written in a staging folder and renamed into place,
// objects before refs. So readers need no lock, and a fetch that is killed leaves nothing half done.
type mirror struct {
	location location
	layout   layout
	objects  *objectStore
}

func mirrorLayout(parent string, l location) (layout, error) {
	if parent == "" {
		return layout{}, fmt.Errorf("%s is remote, and there is no folder to mirror it in: give a data directory", l.shown)
	}
	label := notPlain.ReplaceAllString(strings.TrimSuffix(path.Base(l.endpoint.Path), ".git"), "_")
	digest := sha256.Sum256([]byte(l.shown))
	dir, err := filepath.Abs(filepath.Join(parent, fmt.Sprintf("%.40s-%x.git", label, digest[:8])))
	return layout{gitDir: dir, commonDir: dir}, err
}

func (m mirror) path(name string) string { return filepath.Join(m.layout.gitDir, name) }

func (m mirror) staging() string { return m.path("staging") }

func (m mirror) update(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout,
		advised{fmt.Errorf("it took more than %s", fetchTimeout), "check the connection and try again"})
	defer cancel()
	if err := m.updateLocked(ctx); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return explain(m.location, err)
	}
	return nil
}

// updateLocked asks the remote only once it holds the lock, so that no process writes an older answer over a newer.
func (m mirror) updateLocked(ctx context.Context) error {
	for _, dir := range []string{"objects/pack", "refs"} {
		if err := os.MkdirAll(m.path(dir), 0o700); err != nil {
			return err
		}
	}
	lock := flock.New(m.path("fetch.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(os.RemoveAll(m.staging()), os.Mkdir(m.staging(), 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(m.staging())

	remote, err := connect(ctx, m.location)
	if err != nil {
		return err
	}
	defer remote.close()
	if err := m.fetchObjects(remote); err != nil {
		return err
	}
	return m.writeRefs(remote.refs)
}

func (m mirror) fetchObjects(remote *connection) error {
	wants, err := m.objects.lacking(remote.refs.under("refs/"))
	if err != nil || len(wants) == 0 {
		return err
	}
	before, err := readRefs(m.layout)
	if err != nil {
		return err
	}
	known := m.objects.current.Load()
	haves := slices.DeleteFunc(before.under("refs/"), func(id plumbing.Hash) bool { return !known.has(id) })
	if err := remote.download(wants, haves, m.storePack); err != nil {
		return err
	}
	if wants, err = m.objects.lacking(wants); err == nil && len(wants) > 0 {
		err = fmt.Errorf("the server did not send %s", wants[0])
	}
	return err
}

func (m mirror) storePack(from io.Reader) error {
	staged := dotgit.New(osfs.New(m.staging()))
	writer, err := staged.NewObjectPack()
	if err != nil {
		return err
	}
	_, err = io.Copy(writer, from)
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	packs, err := staged.ObjectPacks()
	if err != nil {
		return err
	}
	for _, id := range packs {
		name := fmt.Sprintf("objects/pack/pack-%s.pack", id)
		if err := m.install(name); err != nil {
			return err
		}
		if err := m.install(indexPath(name)); err != nil {
			return err
		}
	}
	return nil
}

// writeRefs keeps all branches and tags in one file, so that forcing and pruning them is one rename.
func (m mirror) writeRefs(all refs) error {
	var list strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name != head {
			fmt.Fprintf(&list, "%s %s\n", all[name], name)
		}
	}
	return errors.Join(m.write("config", bareConfig), m.write("packed-refs", list.String()), m.write(head, all[head]+"\n"))
}

func (m mirror) write(name, content string) error {
	if old, err := os.ReadFile(m.path(name)); err == nil && string(old) == content {
		return nil
	}
	if err := os.WriteFile(filepath.Join(m.staging(), name), []byte(content), 0o600); err != nil {
		return err
	}
	return m.install(name)
}

func (m mirror) install(name string) error {
	file, err := os.Open(filepath.Join(m.staging(), name))
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), m.path(name))
}
