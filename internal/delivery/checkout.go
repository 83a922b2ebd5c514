package delivery

import (
	"context"
	"errors"
	"path/filepath"

	"pinion/internal/datadir"
	"pinion/internal/git"
	"pinion/internal/problem"
	"pinion/internal/process"
	"pinion/internal/result"
)

// workdir is a private folder, with a checkout in it.
type workdir struct {
	dir string
	// whole asks for a checkout of everything.
	whole  bool
	shelve func()
	// fetchEnv goes over the environment of a program that fetches from Git for the Target, and of no other.
	fetchEnv process.Env
}

func (b *bench) close() {
	if b.shelve != nil {
		b.shelve()
	}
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
	snapshot, err := b.Projects[b.Run.Project].repo.Snapshot(ctx, b.Run.Revision)
	if err != nil {
		return err
	}
	b.fetchEnv = process.Env{"GIT_TERMINAL_PROMPT": "0"}
	t, coverage := b.target, b.Catalog.Coverage[b.target.Name]
	// Only a program can open a file that the scan did not see.
	everything := b.whole || t.Scan.RunsPrograms || coverage.Unresolved != "" || len(t.Playbooks)+len(t.Verify) > 0
	b.shelve, err = b.shelves[b.Run.Project].Checkout(ctx, snapshot, b.checkout(), git.CheckoutSpec{Paths: coverage.Needs, Everything: everything})
	if unsupported := new(git.UnsupportedError); errors.As(err, &unsupported) {
		return refuse(result.Blocked.Because("%s", problem.Sentence(err)))
	}
	return err
}
