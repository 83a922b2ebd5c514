package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"pinion/internal/datadir"
	"pinion/internal/process"
	"pinion/internal/state"
)

// earlyVariables gives the variables to commands for which terraform-exec has no such option. Each of them
// loads the configuration, whose module sources and backend may use one.
func (r *Root) earlyVariables() process.Env {
	files, _ := r.varFiles() // If they cannot be written, OpenTofu says which file is missing.
	for i, file := range files {
		files[i] = "'-var-file=" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	}
	args := strings.Join(files, " ")
	return process.Env{"TF_CLI_ARGS_init": args, "TF_CLI_ARGS_show": args, "TF_CLI_ARGS_state_pull": args, "TF_CLI_ARGS_state_push": args}
}

// PullState returns the stored state, decrypted. It is empty if there is none.
func (r *Root) PullState(ctx context.Context) ([]byte, error) {
	if r.Backend.InDataDir() {
		data, err := os.ReadFile(r.Location)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil || !encrypted(data) && r.Keys == nil {
			return data, err
		}
	}
	var pulled string
	err := r.run(ctx, nil, r.earlyVariables(), func() (err error) {
		pulled, err = r.tf.StatePull(ctx)
		return err
	})
	return []byte(pulled), failed("state pull", err)
}

func encrypted(data []byte) bool {
	var envelope struct {
		Version string `json:"encryption_version"`
	}
	return json.Unmarshal(data, &envelope) == nil && envelope.Version != ""
}

// PushState stores a state. OpenTofu refuses one that would replace a newer or an unrelated one.
func (r *Root) PushState(ctx context.Context, content []byte) error {
	file := filepath.Join(r.Scratch, "pushed.tfstate")
	defer os.Remove(file)
	if err := errors.Join(os.WriteFile(file, content, 0o600), r.makeRoom()); err != nil {
		return err
	}
	return failed("state push", r.run(ctx, r.Log, r.earlyVariables(), func() error {
		return r.tf.StatePush(ctx, file, tfexec.Lock(true), tfexec.LockTimeout(lockTimeout))
	}))
}

// makeRoom makes a local state's folder, which only its owner may enter.
func (r *Root) makeRoom() error {
	if !r.Backend.InDataDir() {
		return nil
	}
	return os.MkdirAll(filepath.Dir(r.Location), 0o700)
}

// Unsaved finds the state that the backend refused during Apply. File is "" if there is none.
func (r *Root) Unsaved() (file string, mark state.Mark) {
	file = r.path(datadir.UnsavedState)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", mark
	}
	_ = json.Unmarshal(data, &mark) // Both fields stand outside the encryption. A torn file is still kept.
	return file, mark
}
