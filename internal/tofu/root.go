// Package tofu runs OpenTofu on one root in a private checkout.
package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"pinion/internal/datadir"
	"pinion/internal/process"
	"pinion/internal/target"
)

// stopDelay is how long a command that only reads gets to end after its interrupt.
const stopDelay = 10 * time.Second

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
	// Providers hints at what init installs.
	Providers []string
	Log       io.Writer
}

// Root is not safe for concurrent use.
type Root struct {
	Setup
	program string
	tf      *tfexec.Terraform
}

// Open prepares a root, and runs nothing yet.
func Open(s Setup) (*Root, error) {
	program, err := process.Find("tofu", "opentofu")
	if err != nil {
		return nil, err
	}
	r := &Root{Setup: s, program: program}
	r.Env = s.Env.With(s.Keys.env()).With(process.Env{"TF_IN_AUTOMATION": "1", "CHECKPOINT_DISABLE": "1"})
	if r.tf, err = tfexec.NewTerraform(r.path(), program); err != nil {
		return nil, err
	}
	// What a commit holds of another run would be taken for this one's.
	for _, leftover := range []string{".terraform", "terraform.tfstate", datadir.UnsavedState} {
		err = errors.Join(err, os.RemoveAll(r.path(leftover)))
	}
	if !s.Backend.Declared {
		err = errors.Join(err, replace(r.path("zz_pinion_override.tf"), []byte("terraform {\n  backend \"local\" {}\n}\n")))
	}
	r.tf.SetStderr(s.Log)
	return r, errors.Join(err, r.tf.SetWaitDelay(stopDelay))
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

// varFiles writes the variables, which may hold an upstream's secret, and lists every file in rising precedence.
func (r *Root) varFiles() ([]string, error) {
	var files []string
	for _, name := range r.VarFiles {
		files = append(files, filepath.Join(r.Checkout, name))
	}
	content, err := json.Marshal(r.Variables)
	if err != nil || len(r.Variables) == 0 {
		return files, err
	}
	own := filepath.Join(r.Scratch, "pinion.tfvars.json")
	return append(files, own), os.WriteFile(own, content, 0o600)
}

// run makes one call through terraform-exec, with more in the environment and standard output going to stdout.
func (r *Root) run(ctx context.Context, stdout io.Writer, more process.Env, call func() error) error {
	// The child is killed when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// SetEnv refuses TF_VAR_ names, but keeps the map that it is given.
	env := map[string]string{}
	if err := r.tf.SetEnv(env); err != nil {
		return err
	}
	maps.Copy(env, r.Env.With(more))
	r.tf.SetStdout(stdout)
	defer r.tf.SetStdout(nil)
	err := call()
	if err == nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), err)
	}
	return errors.New(diagnostics(err.Error()))
}

var (
	// quotedSource is a line of configuration or a value in a diagnostic. Either may be a secret.
	quotedSource = regexp.MustCompile(`(?m)^\s*(\d+:|[│├]).*$`)
	exitStatus   = regexp.MustCompile(`^exit status \d+\s+(\S)`)
)

// diagnostics boils OpenTofu's text output down to its errors, on one line.
func diagnostics(text string) string {
	if _, after, found := strings.Cut(text, "Error: "); found {
		text = strings.Replace(after, "\n", ": ", 1)
	}
	text = exitStatus.ReplaceAllString(quotedSource.ReplaceAllString(text, ""), "$1")
	return strings.Join(strings.Fields(text), " ")
}

func failed(command string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tofu %s failed: %w", command, err)
}
