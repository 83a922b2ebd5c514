package tofu

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"time"

	"pinion/internal/digest"
	"pinion/internal/endpoint"
	"pinion/internal/process"
)

const (
	lockFile = ".terraform.lock.hcl"
	// initDir takes all else that init writes, with backendFile in it.
	initDir     = ".terraform"
	backendFile = "terraform.tfstate"
)

// pgRace matches the errors of first inits that meet in one database, where they share a sequence and a lock.
var pgRace = regexp.MustCompile(`(?i)duplicate key|already exists|already locked|concurrently updated`)

const pgTries = 8

// Init installs providers and modules, connects the backend, and checks that it is the one intended.
func (r *Root) Init(ctx context.Context) error {
	if err := os.RemoveAll(r.path(initDir)); err != nil {
		return err
	}
	options := []string{"-reconfigure"}
	if r.Backend.Keyed {
		options = append(options, "-backend-config="+r.Backend.KeySetting()+"="+r.Location)
	}
	err := r.init(ctx, options...)
	for try := 1; err != nil && r.Backend.Type == "pg" && try < pgTries && pgRace.MatchString(err.Error()); try++ {
		if err = endpoint.Sleep(ctx, time.Duration(try)*50*time.Millisecond); err == nil {
			err = r.init(ctx, options...)
		}
	}
	if err == nil {
		err = r.checkBackend()
	}
	return err
}

func (r *Root) init(ctx context.Context, options ...string) error {
	c := command{name: "init", options: append([]string{"-no-color", "-input=false"}, options...), variables: true, output: r.Log}
	run := func() error { return failed("init", r.run(ctx, c)) }
	if len(r.Scan.Providers) == 0 {
		return run()
	}
	c.env = process.Env{"TF_PLUGIN_CACHE_DIR": r.Cache.Dir}
	locks, err := os.ReadFile(r.path(lockFile))
	if err != nil {
		// With no checksum to compare, OpenTofu would install again over files that others are running.
		c.env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	}
	return r.Cache.use(ctx, digest.Of(append([]string{string(locks)}, r.Scan.Providers...)), run)
}

// settled is what init records of the backend.
type settled struct {
	Version int    `json:"version"`
	Serial  int    `json:"serial"`
	Lineage string `json:"lineage"`
	Backend struct {
		Type   string                     `json:"type"`
		Config map[string]json.RawMessage `json:"config"`
		// Hash is of the backend block alone. If it still fits, OpenTofu takes Config as it stands.
		Hash uint64 `json:"hash"`
	} `json:"backend"`
}

// checkBackend reads what init settled on, since a later override file beats an earlier one.
func (r *Root) checkBackend() error {
	r.settled = settled{}
	data, err := os.ReadFile(r.path(initDir, backendFile))
	if err == nil {
		err = json.Unmarshal(data, &r.settled)
	}
	if err != nil {
		return fmt.Errorf("init left no record of the backend, so the state's place is not known: %w", err)
	}
	if chosen := r.settled.Backend.Type; chosen != r.Backend.Type || r.Backend.Keyed && r.settledLocation() != r.Location {
		return fmt.Errorf("init chose the %s backend at %q, not %s at %q: remove the override file that changes it",
			chosen, r.settledLocation(), r.Backend.Type, r.Location)
	}
	return nil
}

// settledLocation is "" if the backend's key setting holds no text.
func (r *Root) settledLocation() (location string) {
	_ = json.Unmarshal(r.settled.Backend.Config[r.Backend.KeySetting()], &location)
	return location
}

// Validate checks the configuration with no backend and no input.
func (r *Root) Validate(ctx context.Context) error {
	if err := r.init(ctx, "-backend=false"); err != nil {
		return err
	}
	printed := &capped{limit: math.MaxInt}
	err := r.run(ctx, command{name: "validate", options: []string{"-json", "-no-color"}, output: printed})
	var report struct{ Diagnostics []json.RawMessage }
	_ = json.Unmarshal(printed.kept.Bytes(), &report) // Without a report, the exit status decides.
	log := r.events()
	for _, d := range report.Diagnostics {
		event, _ := json.Marshal(d) // It has just been decoded, and now lies on one line.
		_, _ = fmt.Fprintf(log, "{\"type\":\"diagnostic\",\"diagnostic\":%s}\n", event)
	}
	return failed("validate", explained(log, err))
}
