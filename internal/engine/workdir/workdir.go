// Package workdir is where work on one Target takes place: a private checkout, the secrets and inputs fetched for
// it, and what its programs have said. Nothing leaves it unmasked, and it never sees the ledger.
package workdir

import (
	"context"
	"os"
	"slices"

	"pinion/internal/adapter/git"
	"pinion/internal/adapter/tofu"
	"pinion/internal/adapter/vault"
	"pinion/internal/engine/source"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/mask"
	"pinion/internal/platform/process"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

// Worker is what one worker has for every Workdir.
type Worker struct {
	Projects source.Projects
	Vault    *vault.Client
	Dir      datadir.Dir
	Own      *datadir.WorkerDir
	Cache    *tofu.Cache
	// KeepsState allows state in Dir, which is then known to last.
	KeepsState bool
	// MinFree is the disk space, in bytes, without which nothing is written.
	MinFree uint64
	// Env is what every program gets.
	Env process.Env
	// Setting reads the worker's own environment, for the adapters' endpoints.
	Setting func(name string) string

	Confinement Confinement
	downloads   downloadList
	spares      spareList
	unpinned    downloadList
}

// Workdir serves one activity, or one saved plan.
type Workdir struct {
	gate.Case
	// Target is as declared, and then as its checkout shows it.
	Target  *registry.Target
	Worker  *Worker
	Project *source.Project

	// Dir is the private folder, with the checkout in it.
	Dir string
	// reusable is nil unless the checkout can serve other work afterwards.
	reusable *git.Reusable
	// Box confines every program, and the worker's own work on their files. It is nil unless this is a confined Plan.
	Box *sandbox.Box
	// downloads is nil unless this is the Plan of a branch.
	downloads *downloads
	// unpinned is nil until InstalledForRun is called.
	unpinned *downloads
	// Access is for a program that fetches from Git for the Target, and for no other.
	Access *git.Access
	Env    process.Env
	Inputs target.Values
	// Forced are the objects whose Replace the plan is asked for.
	Forced []change.Address
	// Secrets are all that must be masked, and handed those that Pinion fetched for the Target.
	Secrets, handed *mask.Set
	Log             *Transcript
	warnings        []string
	// leases are shared with the Workdirs beside this one, and revoked by the one that opened them.
	leases     *vault.Leases
	ownsLeases bool
}

// Open makes no folder yet.
func (worker *Worker) Open(c gate.Case) *Workdir {
	w := &Workdir{Case: c, Target: c.Target(), Worker: worker, Project: worker.Projects[c.Run.Project], Secrets: &mask.Set{}, handed: &mask.Set{}, Log: &Transcript{}}
	w.Secrets.Add(slices.Concat(worker.Env.Secrets(), w.Project.Repo.Secrets())...)
	w.openLeases()
	return w
}

// Beside is a second Workdir that shares this one's secrets, leases and log.
func (w *Workdir) Beside(name target.Name) *Workdir {
	other := &Workdir{Case: w.Case, Worker: w.Worker, Project: w.Project, Secrets: w.Secrets, handed: w.handed, Log: w.Log, leases: w.leases}
	if other.Target, _ = w.Catalog.Target(name); name == w.Item.Name {
		other.Inputs = w.Inputs
	}
	return other
}

// Close revokes what was minted, and removes the folder.
func (w *Workdir) Close() {
	w.closeLeases()
	w.Access.Close()
	w.Box.Close()
	w.Worker.downloads.release(w.downloads)
	w.Worker.unpinned.release(w.unpinned)
	w.downloads, w.unpinned = nil, nil
	if w.Dir != "" {
		w.keepSpare()
		datadir.Remove(w.Dir)
	}
}

// Prepare checks out the pinned commit, fetches the Target's secrets, and runs its before commands.
func (w *Workdir) Prepare(ctx context.Context) error {
	if err := w.checkOut(ctx); err != nil {
		return err
	}
	if err := w.fetchSecrets(ctx); err != nil {
		return err
	}
	return w.runBefore(ctx)
}

// PrepareToWrite is prepare with the inputs, all of which must be known.
func (w *Workdir) PrepareToWrite(ctx context.Context) error {
	if err := w.Prepare(ctx); err != nil {
		return err
	}
	_, err := w.ResolveInputs(ctx, nil)
	return err
}

// PrepareToPoll leaves the checkout empty, since a provider's Look reads no file. It fetches every secret and input,
// and not just the token: an output that repeats one of them must not be recorded.
func (w *Workdir) PrepareToPoll(ctx context.Context) (err error) {
	if w.Dir, err = w.Worker.Own.Scratch(); err != nil {
		return err
	}
	if err := os.Mkdir(w.Checkout(), 0o700); err != nil {
		return err
	}
	if err := w.fetchSecrets(ctx); err != nil {
		return err
	}
	_, err = w.ResolveInputs(ctx, nil)
	return err
}
