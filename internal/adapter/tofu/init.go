package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"pinion/internal/platform/process"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
)

const (
	lockFile      = ".terraform.lock.hcl"
	lockFileAside = "zz_pinion_lock"
	// initDir takes all else that init writes. Pinion reads two records there, and writes nothing.
	initDir = ".terraform"
)

// init installs modules and providers, and notes which.
func (r *Root) init(ctx context.Context, options ...string) error {
	c := command{name: "init", args: append([]string{"-input=false"}, options...), variables: true, env: process.Env{}.With(r.FetchEnv), reads: r.FetchPaths, output: r.Log}
	run := func() error { return r.failed("init", r.run(ctx, c)) }
	if r.committed == nil {
		r.committed = new(r.readLock())
	}
	if len(r.Scan.Providers) == 0 {
		return run()
	}
	// With no checksum to compare, the engine would install again over files that others are running. A branch is
	// offered nothing that a checksum in its lock file rules out.
	if len(*r.committed) == 0 || r.BranchCache != nil {
		c.env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	}
	runWith := func(cacheDir string) error {
		c.env["TF_PLUGIN_CACHE_DIR"] = cacheDir
		return run()
	}
	needs := digest.Of([]digest.Digest{digest.Of(r.Resolved.Engine), digest.Of(r.committed), digest.Of(r.Scan.Providers)})
	if r.BranchCache != nil {
		return r.initForBranch(ctx, needs, runWith)
	}
	return r.Cache.use(ctx, needs, r.Scan.Providers, r.path(lockFile), func() error { return runWith(r.Cache.Dir) })
}

// Validate checks the configuration with no backend and no input.
func (r *Root) Validate(ctx context.Context) error {
	if err := r.init(ctx, "-backend=false"); err != nil {
		return err
	}
	r.noteResolved(ctx)
	var printed bytes.Buffer
	err := r.run(ctx, command{name: "validate", args: []string{"-json"}, variables: true, output: &printed})
	var report struct{ Diagnostics []json.RawMessage }
	_ = json.Unmarshal(printed.Bytes(), &report) // Without a report, the exit status speaks.
	log := r.events()
	for _, d := range report.Diagnostics {
		fmt.Fprintf(log, "{\"type\":\"diagnostic\",\"diagnostic\":%s}\n", change.JSON(d))
	}
	r.Warnings = log.Warnings
	return r.failed("validate", explained(log, err))
}
