package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/rules/job"
)

func temporalFlags(f *pflag.FlagSet, s *client.Settings) {
	f.StringVar(&s.Address, "address", "", "Temporal's `host:port` (default: TEMPORAL_ADDRESS, the profile, or localhost:7233)")
	f.StringVar(&s.Namespace, "namespace", "", "Temporal's namespace (default: TEMPORAL_NAMESPACE, the profile, or default)")
	f.StringVar(&s.Profile, "profile", "", "the profile in Temporal's configuration file (default: TEMPORAL_PROFILE)")
	f.StringVar(&s.APIKey, "api-key", "", "Temporal's API key (default: TEMPORAL_API_KEY)")
	f.BoolVar(&s.TLS, "tls", false, "reach Temporal over TLS")
}

// storeFlags say where a worker keeps things.
type storeFlags struct{ dataDir, ledger string }

func (s *storeFlags) add(f *pflag.FlagSet) {
	f.StringVar(&s.dataDir, "data-dir", "", "`folder` for the ledger, local state and caches")
	f.StringVar(&s.ledger, "ledger", "", "SQLite file or postgres:// `URL` of the ledger (default: PINION_LEDGER, or in the data directory)")
}

func (s *storeFlags) dsn() string { return cmp.Or(s.ledger, os.Getenv("PINION_LEDGER")) }

// dir finds the data directory. Repo is "" for a standing worker, whose data belongs to no one repository.
func (s *storeFlags) dir(ctx context.Context, repo string) (_ datadir.Dir, err error) {
	path := s.dataDir
	if path == "" {
		if path, err = worker.DefaultDir(ctx, repo); err != nil {
			return "", err
		}
	}
	return datadir.Open(path)
}

// workFlags are those of a worker, standing or local.
type workFlags struct {
	storeFlags
	passEnv  []string
	capacity int
	minFree  uint64
	drain    time.Duration
	limits   job.Limits
}

func (w *workFlags) add(f *pflag.FlagSet) {
	w.storeFlags.add(f)
	f.StringSliceVar(&w.passEnv, "pass-env", nil, "environment variable to pass to OpenTofu, playbooks and checks, by `name`")
	f.IntVar(&w.capacity, "capacity", worker.DefaultCapacity(), "how many Targets may run programs at the same time")
	f.Lookup("capacity").DefValue = "4 for each core, but at most one for each GiB of memory after the first, and at most 16"
	f.Uint64Var(&w.minFree, "min-free-mib", 200, "the least free disk space, in MiB, with which a worker starts a write")
	f.DurationVar(&w.drain, "drain", 5*time.Minute, "time that a write gets to finish after SIGTERM or Ctrl-C, before it is interrupted")
	f.DurationVar(&w.limits.Lease, "lease", 30*time.Second, "how long a worker may go without reporting before its write is marked uncertain")
	f.DurationVar(&w.limits.Follow, "follow-every", 5*time.Minute, "how often to poll the forge, delegated resources, and the Drift schedule on main")
	f.DurationVar(&w.limits.SlotWait, "slot-timeout", time.Hour, "how long a Target waits while another run is working on it")
	f.DurationVar(&w.limits.ApprovalWait, "approval-timeout", 24*time.Hour, "how long a Target waits for an approval")
}

// programEnv is what every program gets.
func (w *workFlags) programEnv() (process.Env, error) {
	env, err := process.Allowed(os.Environ(), append(strings.Fields(os.Getenv("PINION_PASS_ENV")), w.passEnv...))
	if err != nil {
		return nil, wrongCall{err}
	}
	return env, nil
}

func (w *workFlags) settings(ctx context.Context, repos []string, ownRepo string) (worker.Settings, error) {
	env, err := w.programEnv()
	switch {
	case err != nil:
		return worker.Settings{}, err
	case w.capacity < 1 || w.capacity > 1000:
		return worker.Settings{}, wrongCallf("--capacity must be between 1 and 1000")
	case min(w.limits.Lease, w.limits.Follow) < time.Second:
		return worker.Settings{}, wrongCallf("--lease and --follow-every must be at least 1s")
	case w.limits.SlotWait <= 0 || w.limits.ApprovalWait <= 0 || w.drain < 0:
		return worker.Settings{}, wrongCallf("--slot-timeout and --approval-timeout must be more than 0, and --drain must be 0 or more")
	}
	dir, err := w.dir(ctx, ownRepo)
	return worker.Settings{
		Repos: repos, Role: worker.AllRoles, Dir: dir, Ledger: w.dsn(), KeepsState: ownRepo != "" || w.dataDir != "",
		Env: env, Capacity: w.capacity, MinFreeMiB: w.minFree, Limits: w.limits, Release: worker.Release(stamped),
	}, err
}
