package state_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"pinion/internal/process"
)

// root is a folder in which the real OpenTofu runs. Its built-in resources need no init.
type root struct {
	t   *testing.T
	dir string
}

func (r root) write(name, content string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r root) tofu(status int, args ...string) []byte {
	r.t.Helper()
	program, err := process.Find("tofu", "opentofu")
	must(r.t, err)
	var output bytes.Buffer
	exit, err := process.Run(r.t.Context(), process.Command{
		Path: program, Args: args, Dir: r.dir, Output: &output, Env: process.Env{"PATH": os.Getenv("PATH"), "HOME": r.dir},
	})
	must(r.t, err)
	if exit.Code != status {
		r.t.Fatalf("tofu %v: %+v\n%.4000s", args, exit, &output)
	}
	return output.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
