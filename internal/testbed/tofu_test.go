package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// root is an OpenTofu configuration in a folder of its own.
type root struct {
	t   *testing.T
	dir string
	env []string
}

func newRoot(t *testing.T, env map[string]string) root {
	t.Helper()
	r := root{t: t, dir: t.TempDir()}
	r.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "TF_CLI_ARGS=-no-color"}
	for name, value := range env {
		r.env = append(r.env, name+"="+value)
	}
	return r
}

func (r root) write(name, content string) {
	r.t.Helper()
	check(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o644))
}

func (r root) read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	check(r.t, err)
	return string(content)
}

func (r root) remove(name string) {
	r.t.Helper()
	check(r.t, os.Remove(filepath.Join(r.dir, name)))
}

// awaitText waits until the file holds text.
func (r root) awaitText(name, text string) {
	r.t.Helper()
	check(r.t, await(r.t.Context(), func(context.Context) error {
		content, err := os.ReadFile(filepath.Join(r.dir, name))
		if err == nil && !strings.Contains(string(content), text) {
			return os.ErrNotExist
		}
		return err
	}))
}

// start leaves tofu running, with its output in the file "output".
func (r root) start(args ...string) *exec.Cmd {
	r.t.Helper()
	output, err := os.Create(filepath.Join(r.dir, "output"))
	check(r.t, err)
	defer output.Close()
	cmd := exec.CommandContext(r.t.Context(), program(r.t, "tofu"), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, r.env, output, output
	check(r.t, cmd.Start())
	return cmd
}

func (r root) finish(cmd *exec.Cmd, status int, text string) {
	r.t.Helper()
	_ = cmd.Wait()
	if output := r.read("output"); cmd.ProcessState.ExitCode() != status || !strings.Contains(output, text) {
		r.t.Fatalf("%v: %s, want status %d and %q in:\n%s", cmd.Args, cmd.ProcessState, status, text, output)
	}
}

func (r root) tofu(status int, text string, args ...string) {
	r.t.Helper()
	r.finish(r.start(args...), status, text)
}
