// Package tofu runs OpenTofu or Terraform on one root in a private checkout.
package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-version"

	"pinion/internal/parse/rootscan"
	"pinion/internal/platform/datadir"
	"pinion/internal/platform/process"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Setup is all that the engine gets for one root. Nothing in it is masked, and neither are errors, warnings and Log.
type Setup struct {
	Checkout string
	// Dir is the root, from the top of Checkout.
	Dir string
	// Scratch is a private folder outside Checkout, for the saved plan and the variables.
	Scratch string
	// FetchEnv goes over Env for init alone, which downloads modules.
	Env, FetchEnv process.Env
	Keys          *Keys

	Engine target.Engine
	// Version is a demand on the engine beside those in Scan.
	Version rootscan.Constraint
	Backend Backend

	// VarFiles count from the top of Checkout. Variables beat them, and hold only what the root declares.
	VarFiles  []string
	Variables target.Values

	Cache *Cache
	// BranchCache is set for a branch, which only reads Cache. It takes what the branch downloads.
	BranchCache *Cache
	// Box confines the engine, and must own Checkout and Scratch. Init may also read FetchPaths.
	Box        *sandbox.Box
	FetchPaths []string

	// Scan hints at what init does, and Objects at the size of the state.
	Scan    rootscan.Root
	Objects int
	// Log must be safe for concurrent use.
	Log io.Writer
}

// Root is not safe for concurrent use.
type Root struct {
	Setup
	// Resolved is whole after Init or Validate.
	Resolved result.Resolved
	// Warnings are those of the plan, or of the validation.
	Warnings []string

	program string
	version *version.Version
	// committed is the lock file as it was before the first init.
	committed *lock
	// stateFile is set by Init, if the state is a file.
	stateFile string
	// missing is set by Init, if a root that may create nothing has found no state.
	missing *missingState
}

// Open prepares a root, and chooses its program.
func Open(ctx context.Context, s Setup) (_ *Root, err error) {
	r := &Root{Setup: s}
	r.Env = s.Env.With(s.Keys.env()).With(process.Env{"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", noCheckpoint: "1"})
	// What a commit holds of another run would be taken for this one's.
	for _, leftover := range []string{initDir, "terraform.tfstate", datadir.UnsavedState} {
		err = errors.Join(err, r.Box.Do(func() error { return os.RemoveAll(r.path(leftover)) }))
	}
	if !s.Backend.Declared {
		err = errors.Join(err, r.overrideBackend())
	}
	if err != nil {
		return nil, err
	}
	return r, r.chooseProgram(ctx)
}

func (r *Root) path(name ...string) string {
	return filepath.Join(r.Checkout, r.Dir, filepath.Join(name...))
}

// replace writes a new file, and never through a committed link.
func replace(path string, content []byte) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// varOptions writes the variables, which may hold an upstream's secret, and gives every file in rising precedence.
func (r *Root) varOptions() (options []string, _ error) {
	for _, name := range r.VarFiles {
		options = append(options, "-var-file="+filepath.Join(r.Checkout, name))
	}
	content, err := json.Marshal(r.Variables)
	if err != nil || len(r.Variables) == 0 {
		return options, err
	}
	own := filepath.Join(r.Scratch, "pinion.tfvars.json")
	return append(options, "-var-file="+own), r.Box.Do(func() error { return os.WriteFile(own, content, 0o600) })
}
