package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProbeProviderUnderOpenTofu(t *testing.T) {
	t.Parallel()
	config, err := Mirror(t.TempDir())
	check(t, err)
	r := newRoot(t, map[string]string{"TF_CLI_CONFIG_FILE": config})
	r.write("providers.tf", fmt.Sprintf(`terraform {
		required_providers {
			probe = { source = %q }
			local = { source = "hashicorp/local" }
		}
	}`, ProbeSource))
	declare := func(generation, value string) {
		r.write("main.tf", fmt.Sprintf(`resource "probe_object" "a" {
			dir        = %q
			name       = "a"
			generation = %q
			value      = %q
			secret     = "hunter2"
		}`, r.dir, generation, value))
	}
	apply := []string{"apply", "-auto-approve"}
	latestID := func() string {
		words := strings.Fields(r.read("journal"))
		return words[len(words)-1]
	}

	declare("1", "one")
	r.tofu(0, "Installed hashicorp/local", "init")
	r.tofu(0, "1 added", apply...)
	first := latestID()
	stored := r.read("objects/" + first)
	if strings.Contains(stored, "hunter2") || !strings.Contains(stored, fmt.Sprintf("%x", sha256.Sum256([]byte("hunter2")))) {
		t.Errorf("want the secret's digest alone in %s", stored)
	}

	t.Log("An outside edit is undone in place, once an injected failure is out of the way.")
	r.write("objects/"+first, strings.Replace(stored, `"one"`, `"edited"`, 1))
	r.write("fail-before-update-a", "")
	r.tofu(1, "injected failure", apply...)
	r.remove("fail-before-update-a")
	r.tofu(0, `"edited" -> "one"`, apply...)

	t.Log("An interrupt ends a hold, and the delete that OpenTofu did not record is repeated.")
	declare("2", "one")
	r.write("hold-after-delete-a", "")
	running := r.start(apply...)
	r.awaitText("reached-after-delete-a", fmt.Sprintf("%d ", running.Process.Pid))
	check(t, running.Process.Signal(os.Interrupt))
	r.finish(running, 1, "cancelled while waiting")
	r.remove("hold-after-delete-a")

	t.Log("A stubborn hold outlasts an interrupt.")
	r.write("hold-before-create-a", "stubborn")
	running = r.start(append(apply, "-refresh=false")...)
	r.awaitText("reached-before-create-a", " ")
	check(t, running.Process.Signal(os.Interrupt))
	r.awaitText("output", "Stopping operation")
	r.remove("hold-before-create-a")
	r.awaitText("output", "Creation complete")
	_ = running.Wait()
	second := latestID()

	want := fmt.Sprintf("create a %[1]s\nupdate a %[1]s\ndelete a %[1]s\ndelete a %[1]s\ncreate a %[2]s\n", first, second)
	if got := r.read("journal"); got != want || first == second {
		t.Errorf("journal:\n%swant:\n%s", got, want)
	}

	t.Log("An object is imported by its path, and its deletion from outside is noticed.")
	r.remove("terraform.tfstate")
	r.write("import.tf", fmt.Sprintf("import {\nto = probe_object.a\nid = %q\n}", filepath.Join(r.dir, "objects", second)))
	r.tofu(0, "1 imported, 0 added, 1 changed, 0 destroyed", apply...)
	r.remove("import.tf")
	r.remove("objects/" + second)
	r.tofu(2, "1 to add, 0 to change, 0 to destroy", "plan", "-detailed-exitcode")
}

func TestMirrorSaysHowToGetTheLocalProvider(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Mirror(t.TempDir()); err == nil || !strings.Contains(err.Error(), "run make test") {
		t.Errorf("got %v", err)
	}
}
