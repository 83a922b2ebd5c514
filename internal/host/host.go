// Package host puts a worker together from its settings, runs it on Temporal, and stops it in good order.
package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.temporal.io/sdk/worker"

	"pinion/activities"
	"pinion/internal/datadir"
	"pinion/internal/delivery"
	"pinion/internal/git"
	"pinion/internal/inventory"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/metrics"
	"pinion/internal/process"
	"pinion/internal/runs"
	"pinion/internal/target"
	"pinion/internal/vault"
	"pinion/workflows"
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
	// Release is "" for a build that is none.
	Release Release
	// Log may be nil.
	Log *slog.Logger
}

// Host is one worker process.
type Host struct {
	Metrics *metrics.Metrics

	role   Role
	config delivery.Config
	engine *delivery.Engine
	// deciding runs workflows, and working the activities that run programs.
	deciding worker.Worker
	working  []worker.Worker
}

// Open reaches the repositories and the ledger, and clears up after dead workers. It needs no Temporal.
func Open(ctx context.Context, s Settings) (_ *Host, err error) {
	// Histories name the build that took each decision. Given no name, the SDK waits for a checksum of this program.
	worker.SetBinaryChecksum(string(s.Release))
	h := &Host{role: s.Role, config: delivery.Config{
		Projects: map[target.Project]*delivery.Project{}, Dir: s.Dir, KeepsState: s.KeepsState, MinFree: s.MinFreeMiB << 20,
		Env: s.Env, Setting: os.Getenv, Capacity: s.Capacity, Limits: s.Limits, Log: s.Log,
	}}
	defer func() {
		if err != nil {
			h.Close()
		}
	}()
	c := &h.config
	for _, location := range s.Repos {
		p, err := delivery.OpenProject(ctx, git.Source{
			Location: location, MirrorDir: s.Dir.Mirrors(), Credentials: git.CredentialsFromEnv(os.Getenv), Env: s.Env,
		})
		if err != nil {
			return nil, err
		}
		if c.Projects[p.Name] != nil {
			return nil, fmt.Errorf("two repositories name the project %s: give --repo once for each project", p.Name)
		}
		c.Projects[p.Name] = p
	}
	if c.Vault, err = vault.FromEnv(os.Getenv); err != nil {
		return nil, err
	}
	if c.Ledger, err = OpenLedger(ctx, s.Dir, s.Ledger); err != nil {
		return nil, err
	}
	h.Metrics = metrics.New(func(ctx context.Context) ([]inventory.Resource, error) {
		return delivery.Reader{Ledger: c.Ledger}.Resources(ctx, inventory.Filter{})
	})
	c.Meter = h.Metrics
	c.Desk, err = s.Dir.NewDesk()
	return h, err
}

// OpenLedger opens the given ledger or the data directory's own, and enters in it the workers that died there.
func OpenLedger(ctx context.Context, dir datadir.Dir, dsn string) (*ledger.Ledger, error) {
	l, err := ledger.Open(ctx, cmp.Or(dsn, dir.Ledger()))
	if err != nil {
		return nil, err
	}
	if err := delivery.Sweep(ctx, dir, l); err != nil {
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
func (h *Host) Projects() (names []target.Project) {
	for name := range h.config.Projects {
		names = append(names, name)
	}
	return names
}

// UseSearchAttributes has runs labelled, if the server allows that. Call it before Serve.
func (h *Host) UseSearchAttributes(ctx context.Context, c *runs.Client) bool {
	h.config.Limits.Searchable = c.Searchable(ctx)
	return h.config.Limits.Searchable
}

// readTimeout bounds an answer from the ledger.
const readTimeout = 7 * time.Second

// Serve starts taking work.
func (h *Host) Serve(c *runs.Client) error {
	// A file's mode can end up in an archive, and so in a plan: it must not depend on who started the worker. The ledger
	// and the development server's database exist by now, and all else that is private lies in a folder closed to others.
	syscall.Umask(0o022)
	room := newSeats(h.config.Capacity)
	tuner, err := room.tuner()
	if err != nil {
		return err
	}
	h.config.Scheduler, h.config.HoldSeat = c, room.hold
	h.engine = delivery.New(h.config)
	options := worker.Options{Identity: string(h.config.Desk.Worker), MaxHeartbeatThrottleInterval: h.config.Limits.Beat()}
	listen := func(queue job.Queue, slots int, tuner worker.WorkerTuner) {
		options := options
		options.MaxConcurrentActivityExecutionSize, options.Tuner = slots, tuner
		// Stop waits for activities, which Stop's caller bounds by interrupting them.
		options.DisableWorkflowWorker, options.WorkerStopTimeout = true, 24*time.Hour
		w := worker.New(c.Client, string(queue), options)
		activities.Register(w, h.engine)
		h.working = append(h.working, w)
	}
	if h.role != ApplyRole {
		listen(job.PlanQueue, h.config.Capacity, nil)
	}
	if h.role != PlanRole {
		listen(job.MainQueue, 0, tuner)
		// A saved plan's apply is taken at once, or the worker would seem gone. It then waits for its turn.
		listen(h.engine.Queue(), 0, nil)

		options.LocalActivityWorkerOnly, options.WorkerStopTimeout = true, 5*time.Second
		// A worker that is short of CPU is slow, not deadlocked.
		options.DeadlockDetectionTimeout = 8 * time.Second
		h.deciding = worker.New(c.Client, string(job.MainQueue), options)
		activities.Register(h.deciding, h.engine)
		reader := delivery.Reader{Ledger: h.config.Ledger, Running: c.Running, Long: &delivery.LongAnswer{}}
		workflows.Register(h.deciding, func(q job.Question) (job.Page, error) {
			ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
			defer cancel()
			return reader.Read(ctx, q)
		})
		if err := h.deciding.Start(); err != nil {
			return fmt.Errorf("the worker could not start: %w", err)
		}
	}
	for _, w := range h.working {
		if err := w.Start(); err != nil {
			return fmt.Errorf("the worker could not start: %w", err)
		}
	}
	return nil
}

// Close frees what Open took. No program may be running.
func (h *Host) Close() {
	h.config.Vault.Close()
	if h.config.Desk != nil {
		h.config.Desk.Close()
	}
	if h.config.Ledger != nil {
		h.config.Ledger.Close()
	}
}
