// Package tofu runs OpenTofu on one root in a private checkout.
package tofu

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"pinion/internal/datadir"
	"pinion/internal/process"
	"pinion/internal/rootscan"
	"pinion/internal/target"
)

// Setup is all that OpenTofu gets for one root. Nothing in it is masked, and neither are errors and Log.
type Setup struct {
	Checkout string
	// Dir is the root, from the top of Checkout.
	Dir string
	// Scratch is a private folder outside Checkout, for the saved plan and the variables.
	Scratch string
	Env     process.Env
	Keys    *Keys

	Backend target.Backend
	// Location is the value of the backend's key setting, if Pinion gives it.
	Location string

	// VarFiles count from the top of Checkout. Variables beat them, and hold only what the root declares.
	VarFiles  []string
	Variables target.Values

	Cache *Cache
	// Scan hints at what init does, and Objects at the size of the state.
	Scan    rootscan.Root
	Objects int
	// Log must be safe for concurrent use.
	Log io.Writer
}

// Root is not safe for concurrent use.
type Root struct {
	Setup
	program string
	// settled is known after Init, and version after Plan.
	settled settled
	version string
}

// Open prepares a root, and runs nothing yet.
func Open(s Setup) (*Root, error) {
	program, err := process.Find("tofu", "opentofu")
	if err != nil {
		return nil, err
	}
	r := &Root{Setup: s, program: program}
	r.Env = s.Env.With(s.Keys.env()).With(process.Env{"TF_IN_AUTOMATION": "1", "CHECKPOINT_DISABLE": "1"})
	// What a commit holds of another run would be taken for this one's.
	for _, leftover := range []string{initDir, "terraform.tfstate", datadir.UnsavedState} {
		err = errors.Join(err, os.RemoveAll(r.path(leftover)))
	}
	if !s.Backend.Declared {
		err = errors.Join(err, replace(r.path("zz_pinion_override.tf"), []byte("terraform {\n  backend \"local\" {}\n}\n")))
	}
	return r, err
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

// varFiles writes the variables, which may hold an upstream's secret, and gives every file as an option, in rising
// precedence.
func (r *Root) varFiles() ([]string, error) {
	var files []string
	for _, name := range r.VarFiles {
		files = append(files, "-var-file="+filepath.Join(r.Checkout, name))
	}
	content, err := json.Marshal(r.Variables)
	if err != nil || len(r.Variables) == 0 {
		return files, err
	}
	own := filepath.Join(r.Scratch, "pinion.tfvars.json")
	return append(files, "-var-file="+own), os.WriteFile(own, content, 0o600)
}
