package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"pinion/internal/datadir"
	"pinion/internal/state"
	"pinion/internal/target"
)

// PullState returns the stored state, decrypted. It is empty if there is none.
func (r *Root) PullState(ctx context.Context) ([]byte, error) {
	if file := r.settledLocation(); r.Backend.Type == target.LocalBackend && filepath.IsAbs(file) {
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil || r.Keys == nil && !encrypted(data) {
			return data, err
		}
	}
	var pulled bytes.Buffer
	err := failed("state pull", r.run(ctx, command{name: "state pull", variables: true, output: &pulled}))
	return pulled.Bytes(), err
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
	return failed("state push", r.run(ctx, command{
		name: "state push", options: []string{"-lock-timeout=" + lockTimeout}, variables: true, operands: []string{file}, output: r.Log,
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
