package gitops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"pinion/internal/rules/problem"
)

// transferTimeout lets one commit of a large repository through a slow link.
const transferTimeout = 5 * time.Minute

// clone is the newest commit of one branch, in memory. It has no working tree, so whatever the template does not
// name, links and submodules included, stays exactly as it is.
type clone struct {
	host   *host
	repo   string
	store  *memory.Storage
	remote *git.Remote
	auth   transport.AuthMethod
	head   *object.Commit
}

func (h *host) clone(ctx context.Context, repo, branch string) (*clone, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	for try := 0; ; try++ {
		c := &clone{host: h, repo: repo, store: memory.NewStorage(), auth: &githttp.BasicAuth{Username: "x-access-token", Password: h.access.Token}}
		c.remote = git.NewRemote(c.store, &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{fmt.Sprintf("%s/%s.git", h.web, repo)}})
		err := c.fetch(ctx, plumbing.NewBranchReferenceName(branch))
		if err == nil {
			return c, nil
		}
		// go-git names the failures that would only recur, and calls the others unexpected.
		if _, passing := errors.AsType[*plumbing.UnexpectedError](err); !passing || !backoff.Again(ctx, try, 0) {
			return nil, c.failure("fetch the branch "+branch, err)
		}
	}
}

func (c *clone) fetch(ctx context.Context, branch plumbing.ReferenceName) error {
	err := c.remote.FetchContext(ctx, &git.FetchOptions{
		RefSpecs: []config.RefSpec{config.RefSpec(branch + ":" + branch)}, Depth: 1, Tags: git.NoTags, Auth: c.auth,
	})
	if err != nil {
		return err
	}
	tip, err := c.store.Reference(branch)
	if err == nil {
		c.head, err = object.GetCommit(c.store, tip.Hash())
	}
	return err
}

func (c *clone) failure(action string, err error) error {
	return fmt.Errorf("cannot %s of %s (%s): check %s, the repository's rules, and that %s has the permission for this",
		action, c.repo, problem.Clip(strings.TrimSpace(err.Error()), 500), c.host.Setting, c.host.Token)
}

func (c *clone) commit(files []file, message string) (commit plumbing.Hash, changed bool, err error) {
	tree := c.head.TreeHash
	for _, f := range files {
		if tree, err = c.put(tree, f.path, f); err != nil {
			return commit, false, err
		}
	}
	author := object.Signature{Name: "Pinion", Email: "pinion@localhost", When: time.Now().UTC()}
	commit, err = c.save((&object.Commit{
		Author: author, Committer: author, Message: message, TreeHash: tree, ParentHashes: []plumbing.Hash{c.head.Hash},
	}).Encode)
	return commit, tree != c.head.TreeHash, err
}

// put gives the tree that has the file at the path below it. The zero hash is a folder that does not exist yet.
func (c *clone) put(tree plumbing.Hash, below string, f file) (plumbing.Hash, error) {
	entries := map[string]object.TreeEntry{}
	if !tree.IsZero() {
		folder, err := object.GetTree(c.store, tree)
		if err != nil {
			return tree, err
		}
		for _, e := range folder.Entries {
			entries[e.Name] = e
		}
	}
	name, rest, nested := strings.Cut(below, "/")
	old, exists := entries[name]
	entry := object.TreeEntry{Name: name, Mode: filemode.Dir}
	var err error
	switch {
	case exists && (nested && old.Mode != filemode.Dir || !nested && !old.Mode.IsRegular() && old.Mode != filemode.Executable):
		err = fmt.Errorf("%s would replace %s, which is another kind of entry (file, folder or link): choose another path", f.path, strings.TrimSuffix(f.path, below)+name)
	case nested:
		entry.Hash, err = c.put(old.Hash, rest, f)
	default:
		entry.Mode = f.mode
		entry.Hash, err = c.save(f.encode)
	}
	if err != nil {
		return tree, err
	}
	entries[name] = entry
	sorted := slices.Collect(maps.Values(entries))
	sort.Sort(object.TreeEntrySorter(sorted))
	return c.save((&object.Tree{Entries: sorted}).Encode)
}

func (f file) encode(blob plumbing.EncodedObject) error {
	blob.SetType(plumbing.BlobObject)
	w, err := blob.Writer()
	if err != nil {
		return err
	}
	_, err = w.Write(f.content)
	return errors.Join(err, w.Close())
}

func (c *clone) save(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := c.store.NewEncodedObject()
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return c.store.SetEncodedObject(encoded)
}

// push keeps a branch that an earlier Start has left, with whatever people have added to it.
func (c *clone) push(ctx context.Context, commit plumbing.Hash, branch string) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	name := plumbing.NewBranchReferenceName(branch)
	if c.has(ctx, name) {
		return nil
	}
	err := c.store.SetReference(plumbing.NewHashReference(name, commit))
	if err == nil {
		err = c.remote.PushContext(ctx, &git.PushOptions{RefSpecs: []config.RefSpec{config.RefSpec(name + ":" + name)}, Auth: c.auth})
	}
	if err != nil && !c.has(ctx, name) {
		return c.failure("push the branch "+branch, err)
	}
	return nil
}

// has may wrongly say no, which is harmless: no push is forced.
func (c *clone) has(ctx context.Context, branch plumbing.ReferenceName) bool {
	refs, _ := c.remote.ListContext(ctx, &git.ListOptions{Auth: c.auth})
	return slices.ContainsFunc(refs, func(ref *plumbing.Reference) bool { return ref.Name() == branch })
}
