package tofu

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/terraform-exec/tfexec"

	"pinion/internal/digest"
)

// Cache is a provider cache that roots and workers share.
type Cache struct {
	Dir string
	// warm holds each set of providers that an init has installed.
	warm sync.Map
}

// use runs an init. OpenTofu does not guard its cache well, so the first init of a set of providers runs alone.
func (c *Cache) use(ctx context.Context, providers digest.Digest, init func() error) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.Dir, ".pinion.lock"))
	defer lock.Close()
	for {
		try := lock.TryLock
		if _, warm := c.warm.Load(providers); warm {
			try = lock.TryRLock
		}
		if locked, err := try(); err != nil {
			return err
		} else if locked {
			break
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	err := init()
	if err == nil {
		c.warm.Store(providers, true)
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// pgRace matches the errors of first inits that meet in one database, where they share a sequence and a lock.
var pgRace = regexp.MustCompile(`(?i)duplicate key|already exists|already locked|concurrently updated`)

const pgTries = 8

// Init installs providers and modules, connects the backend, and checks that it is the one intended.
func (r *Root) Init(ctx context.Context) error {
	options := []tfexec.InitOption{tfexec.Reconfigure(true)}
	if r.Backend.Keyed {
		options = append(options, tfexec.BackendConfig(r.Backend.KeySetting()+"="+r.Location))
	}
	err := r.init(ctx, options...)
	for try := 1; err != nil && r.Backend.Type == "pg" && try < pgTries && pgRace.MatchString(err.Error()); try++ {
		if err = pause(ctx, time.Duration(try)*50*time.Millisecond); err == nil {
			err = r.init(ctx, options...)
		}
	}
	if err != nil {
		return err
	}
	return r.checkBackend()
}

func (r *Root) init(ctx context.Context, options ...tfexec.InitOption) error {
	// terraform-exec would otherwise ask for the version in the middle of init, and write the answer to the log.
	if err := r.run(ctx, nil, nil, func() error { _, _, err := r.tf.Version(ctx, false); return err }); err != nil {
		return failed("version", err)
	}
	env := r.earlyVariables()
	run := func() error {
		return failed("init", r.run(ctx, r.Log, env, func() error { return r.tf.Init(ctx, options...) }))
	}
	if len(r.Providers) == 0 {
		return run()
	}
	env["TF_PLUGIN_CACHE_DIR"] = r.Cache.Dir
	lockFile, err := os.ReadFile(r.path(".terraform.lock.hcl"))
	if err != nil {
		// With no checksum to compare, OpenTofu would install again over files that others are running.
		env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	}
	return r.Cache.use(ctx, digest.Of(append([]string{string(lockFile)}, r.Providers...)), run)
}

// checkBackend reads what init settled on, since a later override file beats an earlier one.
func (r *Root) checkBackend() error {
	var settled struct {
		Backend struct {
			Type   string
			Config map[string]json.RawMessage
		}
	}
	data, err := os.ReadFile(r.path(".terraform", "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(data, &settled)
	}
	if err != nil {
		return fmt.Errorf("init left no record of the backend, so the state's place is not known: %w", err)
	}
	var location string
	_ = json.Unmarshal(settled.Backend.Config[r.Backend.KeySetting()], &location) // Anything else differs below.
	if settled.Backend.Type != r.Backend.Type || r.Backend.Keyed && location != r.Location {
		return fmt.Errorf("init chose the %s backend at %q, not %s at %q: remove the override file that changes it",
			settled.Backend.Type, location, r.Backend.Type, r.Location)
	}
	return nil
}

// Validate checks the configuration with no backend and no input.
func (r *Root) Validate(ctx context.Context) error {
	if err := r.init(ctx, tfexec.Backend(false)); err != nil {
		return err
	}
	log := r.events()
	err := r.run(ctx, nil, nil, func() error {
		report, err := r.tf.Validate(ctx)
		if err != nil {
			return err
		}
		for _, d := range report.Diagnostics {
			event, _ := json.Marshal(d) // It has just been decoded.
			_, _ = fmt.Fprintf(log, "{\"type\":\"diagnostic\",\"diagnostic\":%s}\n", event)
		}
		return nil
	})
	return failed("validate", explained(log, err))
}
