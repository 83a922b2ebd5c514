package delivery

import (
	"context"
	"errors"
	"path/filepath"

	"pinion/internal/datadir"
	"pinion/internal/git"
	"pinion/internal/problem"
	"pinion/internal/result"
)

// addedFiles matches the files that Pinion itself puts in a root.
const addedFiles = "zz_pinion_*"

// workdir is a private folder, with a checkout in it.
type workdir struct {
	dir string
	// access is for a program that fetches from Git for the Target, and for no other.
	access *git.Access
}

func (b *bench) close() {
	b.access.Close()
	if b.dir != "" {
		datadir.Remove(b.dir)
	}
}

func (b *bench) checkout() string { return filepath.Join(b.dir, "checkout") }

// checkOut makes the private folder, and checks out the pinned commit.
func (b *bench) checkOut(ctx context.Context) (err error) {
	if b.dir, err = b.Desk.Scratch(); err != nil {
		return err
	}
	p := b.Projects[b.Run.Project]
	if b.access, err = p.repo.Access(); err != nil {
		return err
	}
	b.secrets.Add(b.access.Secrets...)
	snapshot, err := p.repo.Snapshot(ctx, b.Run.Revision)
	if err != nil {
		return err
	}
	coverage := b.Catalog.Coverage[b.target.Name]
	spec := git.CheckoutSpec{Needs: coverage.Needs, MainBranch: p.main, Ignore: []string{addedFiles}}
	anything := coverage.Unresolved != "" && len(b.target.Watch) == 0
	if anything {
		spec.Needs = []string{"."}
	}
	err = snapshot.Checkout(ctx, b.checkout(), spec)
	if !errors.As(err, new(*git.UnavailableError)) {
		return err
	}
	v := result.Blocked.Because("%s", problem.Sentence(err))
	if anything {
		v = v.Then("%s may read any file. Make this one available or, if it is not needed, list what is under watch.", coverage.Unresolved)
	}
	return refuse(v)
}
