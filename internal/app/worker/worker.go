// Package worker puts a worker together from its settings, runs it on Temporal, and stops it in good order.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"go.temporal.io/sdk/worker"

	"pinion/activities"
	"pinion/internal/adapter/git"
	"pinion/internal/adapter/ledger"
	"pinion/internal/adapter/opa"
	"pinion/internal/adapter/tofu"
	"pinion/internal/adapter/vault"
	"pinion/internal/app/server"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/source"
	"pinion/internal/engine/workdir"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/job"
	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Role says which work a worker takes.
type Role string

// The roles.
const (
	PlanRole  Role = "plan"
	ApplyRole Role = "apply"
	AllRoles  Role = "all"
)

// Release is a version that make dist has built.
type Release string

// Settings are a worker's flags.
type Settings struct {
	Repos  []string
	Role   Role
	Dir    datadir.Dir
	Ledger string
	// KeepsState allows state in Dir.
	KeepsState bool
	Env        process.Env
	Capacity   int
	MinFreeMiB uint64
	Limits     job.Limits
	Trust      approval.Trust
	// Confinement is for the Plan of a branch.
	Confinement workdir.Confinement
	// WatchesForge has the worker follow the forge that its environment names, if any.
	WatchesForge bool
	// Release is "" for a build that is none.
	Release Release
	// Log may be nil.
	Log *slog.Logger
}

// Worker is one worker process.
type Worker struct {
	Metrics *server.Metrics

	settings  Settings
	ledger    *ledger.Ledger
	equipment *workdir.Worker
	limiter   *process.Limiter
	engine    activities.Engine
	// forge may be nil.
	forge *atForge
	// deciding run workflows and their short calls, and working the activities that run programs.
	deciding, working []worker.Worker
}

// Open reaches the repositories and the ledger, and clears up after dead workers. It needs no Temporal.
func Open(ctx context.Context, s Settings) (_ *Worker, err error) {
	// Histories name the build that took each decision. Given no name, the SDK waits for a checksum of this program.
	worker.SetBinaryChecksum(string(s.Release))
	s.Log = cmp.Or(s.Log, slog.New(slog.DiscardHandler))
	has := &workdir.Worker{
		Projects: source.Projects{}, Dir: s.Dir, Cache: tofu.NewCache(s.Dir.Providers()), KeepsState: s.KeepsState, MinFree: s.MinFreeMiB << 20,
		Env: s.Env, Setting: os.Getenv, Confinement: s.Confinement,
	}
	w := &Worker{settings: s, equipment: has, limiter: process.NewLimiter(s.Capacity)}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	locations := map[target.Project]string{}
	for _, location := range s.Repos {
		p, err := OpenProject(ctx, location, s.Dir, s.Env)
		if err != nil {
			return nil, err
		}
		if has.Projects[p.Name] != nil {
			return nil, fmt.Errorf("two repositories name the project %s: give --repo once for each project", p.Name)
		}
		has.Projects[p.Name], locations[p.Name] = p, location
	}
	if s.WatchesForge {
		if w.forge, err = openForge(has.Projects, locations); err != nil {
			return nil, err
		}
	}
	if has.Vault, err = vault.FromEnv(os.Getenv); err != nil {
		return nil, err
	} else if has.Vault != nil {
		has.Vault.Log = s.Log
	}
	if w.ledger, err = OpenLedger(ctx, s.Dir, s.Ledger); err != nil {
		return nil, err
	}
	w.Metrics = server.NewMetrics(w.ledger.CountResources)
	has.Own, err = s.Dir.NewWorkerDir()
	return w, err
}

// OpenProject opens a repository with this process's credentials.
func OpenProject(ctx context.Context, location string, dir datadir.Dir, env process.Env) (*source.Project, error) {
	p, err := source.Open(ctx, git.Source{Location: location, MirrorDir: dir.Mirrors(), Credentials: git.CredentialsFromEnv(os.Getenv), Env: env})
	if err == nil {
		p.Compile = CompilePolicies
	}
	return p, err
}

// CompilePolicies is a policy.Compiler.
func CompilePolicies(files tree.Tree) (policy.Judge, problem.List, error) {
	policies, problems, err := opa.Compile(files)
	if policies == nil || len(problems) > 0 {
		return nil, problems, err
	}
	return policies.Judge, nil, err
}

// OpenLedger opens the given ledger or the data directory's own, and enters in it the workers that died there.
func OpenLedger(ctx context.Context, dir datadir.Dir, dsn string) (*ledger.Ledger, error) {
	l, err := ledger.Open(ctx, cmp.Or(dsn, dir.Ledger()))
	if err != nil {
		return nil, err
	}
	if err := (&attempt.Attempts{Ledger: l, Dir: dir}).Sweep(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// DefaultDir is inside a local repository's .git folder, and otherwise in the user's folder for state.
func DefaultDir(ctx context.Context, repo string) (string, error) {
	if info, err := os.Stat(repo); err == nil && info.IsDir() {
		local, err := git.Open(ctx, git.Source{Location: repo})
		if err != nil {
			return "", err
		}
		return filepath.Join(local.CommonDir(), "pinion"), nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "pinion"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: give --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "pinion"), nil
}

// Projects names those that the worker serves.
func (w *Worker) Projects() []target.Project { return w.equipment.Projects.Names() }

// Close frees what Open took. No program may be running.
func (w *Worker) Close() {
	w.equipment.Vault.Close()
	if w.equipment.Own != nil {
		w.equipment.Own.Close()
	}
	if w.ledger != nil {
		w.ledger.Close()
	}
}
