package tofu

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/parse/events"
	"pinion/internal/platform/process"
	"pinion/internal/rules/target"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// traced puts a shim on PATH that notes each command, and whether the lock file was there for it.
func traced(t *testing.T) (calls func() string) {
	program, err := exec.LookPath("tofu")
	must(t, err)
	bin := t.TempDir()
	file := filepath.Join(bin, "calls")
	must(t, os.WriteFile(filepath.Join(bin, "tofu"), fmt.Appendf(nil, "#!/bin/sh\n[ -e %s ] && locked=+\necho $1$locked >>%q\nexec %q \"$@\"\n", lockFile, file, program), 0o700))
	t.Setenv("PATH", bin)
	return func() string {
		noted, _ := os.ReadFile(file)
		_ = os.Remove(file)
		return strings.Join(strings.Fields(string(noted)), " ")
	}
}

func opened(t *testing.T, cache *Cache, config string) (*Root, *bytes.Buffer) {
	log := &bytes.Buffer{}
	s := Setup{Checkout: t.TempDir(), Scratch: t.TempDir(), Cache: cache, Log: log, Env: process.Env{"HOME": t.TempDir()}}
	s.Backend = Backend{Backend: target.Backend{Type: target.LocalBackend, Keyed: true}, KeySetting: "path", Key: new(filepath.Join(t.TempDir(), "state"))}
	must(t, os.WriteFile(filepath.Join(s.Checkout, "main.tf"), []byte(config), 0o600))
	root, err := Open(t.Context(), s)
	must(t, err)
	return root, log
}

func TestOnlyAnEngineItselfIsAskedForItsVersionOnce(t *testing.T) {
	for _, engine := range []string{"tofu", "terraform"} {
		if program, _ := exec.LookPath(engine); !isEngine(program) {
			t.Errorf("%s is not taken for an engine", engine)
		}
	}
	if self, _ := os.Executable(); isEngine(self) {
		t.Error("another Go program is taken for an engine")
	}
	calls, cache := traced(t), NewCache(t.TempDir())
	for range 3 {
		opened(t, cache, "")
	}
	if got := calls(); got != "version version version" {
		t.Errorf("a shim was asked %q", got)
	}
}

func TestAPlanIsShownUnlessItHasNothingToTell(t *testing.T) {
	calls := traced(t)
	const object = "resource \"terraform_data\" \"a\" {}\n"
	root, log := opened(t, NewCache(t.TempDir()), object)
	must(t, root.Init(t.Context()))
	plan := func(config string, request Request) string {
		must(t, os.WriteFile(root.path("main.tf"), []byte(config), 0o600))
		calls()
		log.Reset()
		_, err := root.Plan(t.Context(), request)
		must(t, err)
		return calls()
	}
	if got := plan(object, Request{JSONIfChanged: true}); got != "plan show" {
		t.Fatalf("a Create ran %q", got)
	}
	_, err := root.Apply(t.Context(), nil, nil, func(*events.Log) {})
	must(t, err)
	if got := plan(object, Request{JSONIfChanged: true}); got != "plan" || strings.Contains(log.String(), "id=") {
		t.Errorf("an empty plan ran %q, and logged %q", got, log)
	}
	if got := plan(object, Request{}); got != "plan show" {
		t.Errorf("an empty plan whose JSON is needed ran %q", got)
	}
	for name, config := range map[string]string{
		"an output": object + `output "o" { value = 1 }`,
		"a move":    "resource \"terraform_data\" \"b\" {}\nmoved {\nfrom = terraform_data.a\nto = terraform_data.b\n}",
		"a forget":  "removed {\nfrom = terraform_data.a\nlifecycle { destroy = false }\n}",
		"an import": object + "resource \"terraform_data\" \"b\" {}\nimport {\nto = terraform_data.b\nid = \"b\"\n}",
		"a warning": object + "check \"c\" {\nassert {\ncondition = terraform_data.a.id == \"\"\nerror_message = \"No.\"\n}\n}",
	} {
		if got := plan(config, Request{JSONIfChanged: true}); got != "plan show" {
			t.Errorf("%s ran %q", name, got)
		}
	}
}

func TestTheLockFileIsThereForEveryCommandThatStartsAProvider(t *testing.T) {
	calls := traced(t)
	root, _ := opened(t, NewCache(t.TempDir()), `resource "terraform_data" "a" {}`)
	must(t, root.Init(t.Context()))
	must(t, os.WriteFile(root.path(lockFile), nil, 0o600))
	root.stateFile = ""
	calls()
	_, err := root.PullState(t.Context())
	must(t, err)
	_, err = root.OtherWorkspaces(t.Context())
	must(t, err)
	_, err = root.Plan(t.Context(), Request{})
	must(t, err)
	if got := calls(); got != "state workspace plan+ show+" {
		t.Errorf("it ran %q", got)
	}
}

func TestAWrapperThatLosesTheExitStatusHidesNoChange(t *testing.T) {
	program, err := exec.LookPath("tofu")
	must(t, err)
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "tofu"), fmt.Appendf(nil, "#!/bin/sh\n%q \"$@\" || [ $? = 2 ]\n", program), 0o700))
	t.Setenv("PATH", bin)
	root, _ := opened(t, NewCache(t.TempDir()), `resource "terraform_data" "a" {}`)
	must(t, root.Init(t.Context()))
	if planned, err := root.Plan(t.Context(), Request{JSONIfChanged: true}); err != nil || len(planned.ResourceChanges) != 1 {
		t.Errorf("got %+v and %v", planned.Plan, err)
	}
}

func TestWorkspacesAreFoundBesideWarnings(t *testing.T) {
	const warning = "\nWarning: Deprecated Parameter\n\n  on main.tf line 5, in terraform:\n   5:     dynamodb_table = \"locks\"\n\nUse another.\n"
	if got := strings.Join(workspacesIn(warning+"* default\n  prod\n  pr-1\n\n"+warning), " "); got != "prod pr-1" {
		t.Errorf("got %q", got)
	}
}

func TestInitNeverAsksForAWorkspace(t *testing.T) {
	root, _ := opened(t, NewCache(t.TempDir()), "")
	for _, dir := range []string{initDir, "terraform.tfstate.d/a", "terraform.tfstate.d/b"} {
		must(t, os.MkdirAll(root.path(dir), 0o700))
	}
	must(t, os.WriteFile(root.path(initDir, "environment"), []byte("gone"), 0o600))
	if err := root.init(t.Context()); !says(err, noWorkspace) {
		t.Errorf("got %v", err)
	}
}
