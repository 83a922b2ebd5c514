package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"pinion/internal/platform/datadir"
	"pinion/internal/rules/target"
)

// PullState returns the stored state, decrypted. It is empty if there is none.
func (r *Root) PullState(ctx context.Context) ([]byte, error) {
	if r.missing != nil {
		return nil, nil
	}
	if r.stateFile != "" {
		data, err := r.Box.ReadFile(r.stateFile)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		// A confined engine may read more than the worker does on its behalf.
		if err != nil && r.Box == nil || err == nil && r.Keys == nil && !encrypted(data) {
			return data, err
		}
	}
	var pulled bytes.Buffer
	if err := r.runOnBackend(ctx, command{name: "state pull", output: &pulled}); err != nil {
		return nil, r.failed("state pull", err)
	}
	return pulled.Bytes(), nil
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
	return r.failed("state push", r.run(ctx, command{name: "state push", args: []string{"-lock-timeout=" + lockTimeout, file}, variables: true, locks: true, output: r.Log}))
}

// makeRoom comes before every write. It makes the folder of a state in the data directory, which only its owner may
// enter.
func (r *Root) makeRoom() error {
	switch {
	case r.missing != nil:
		return errors.New("the plan was made with no state, and cannot be applied")
	case r.Backend.Type != target.LocalBackend || !r.Backend.Keyed:
		return nil
	}
	return os.MkdirAll(filepath.Dir(*r.Backend.Key), 0o700)
}

// Unsaved is the file in which Apply leaves a state that the backend refuses.
func (r *Root) Unsaved() string { return r.path(datadir.UnsavedState) }
