package tofu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/target"
)

// Backend says which state a root works on.
type Backend struct {
	target.Backend
	Workspace target.Workspace
	Config    []target.BackendSetting
	// Key is the value of KeySetting: the one to give if the backend is Keyed, and otherwise the one to expect. It is
	// nil if Pinion cannot tell.
	KeySetting string
	Key        *string
	// CreateNothing keeps the root from making its schema or its workspace. A state that does not exist yet is then taken as empty.
	CreateNothing bool
}

// missingState is what was learnt of a backend before an empty state stood in for its own.
type missingState struct{ workspaces []string }

var (
	// pgRace matches the errors of first inits and new workspaces that meet in one database, where they share a sequence and a lock.
	pgRace = regexp.MustCompile(`(?i)duplicate key|already exists|already locked|concurrently updated`)
	// noState matches what a backend says to one who may only read, when there is no state. pg then has no table. gcs
	// and azurerm would write an empty state, and that is the only reason for which init takes their lock.
	noState = map[string]*regexp.Regexp{
		target.PGBackend: regexp.MustCompile(`relation ".*" does not exist`),
		"gcs":            regexp.MustCompile(`writing "gs://.*\.tflock" failed: googleapi: Error 403`),
		"azurerm":        regexp.MustCompile(`(?i)failed to lock azure state.*\b403\b`),
	}
	noWorkspace   = regexp.MustCompile(`(?i)workspace "[^"]*" (doesn't|does not) exist`)
	noWorkspaces  = regexp.MustCompile(`(?i)not supported|does not support`)
	uninitialised = regexp.MustCompile(`(?i)backend initialization required`)
	denied        = regexp.MustCompile(`(?i)permission denied|access ?denied|\b403\b`)
)

const pgTries = 8

func says(err error, pattern *regexp.Regexp) bool {
	return err != nil && pattern != nil && pattern.MatchString(err.Error())
}

// Init installs providers and modules, connects the backend, selects the workspace, and checks that the state is the
// one intended.
func (r *Root) Init(ctx context.Context) error {
	b := r.Backend
	absent := func(err error) bool { return b.CreateNothing && says(err, noState[b.Type]) }
	err := r.connect(ctx, b)
	// The default workspace need not exist for another to be selected. The second init then sees that one's state,
	// which may need a provider that the configuration no longer names. On pg, a missing table holds no workspace at all.
	if !b.Workspace.IsDefault() && (err == nil || absent(err) && b.Type != target.PGBackend || says(err, noWorkspace)) {
		err = r.despiteRaces(ctx, func() error { return r.enterWorkspace(ctx) })
		if err == nil {
			err = r.connect(ctx, b)
		}
	}
	if absent(err) || b.CreateNothing && !b.Workspace.IsDefault() && says(err, noWorkspace) {
		err = r.detach(ctx)
	}
	if err == nil {
		r.noteResolved(ctx)
	}
	return err
}

func (r *Root) connect(ctx context.Context, b Backend) error {
	options := []string{"-reconfigure"}
	for _, s := range b.Config {
		option := s.Option()
		if s.File != "" {
			// The engine would take a path with an = in it for a setting, and the checkout's own may have one.
			root, err := filepath.EvalSymlinks(r.path())
			top, unresolved := filepath.EvalSymlinks(r.Checkout)
			if err != nil || unresolved != nil {
				return errors.Join(err, unresolved)
			}
			option, _ = filepath.Rel(root, filepath.Join(top, s.File)) // Both are absolute.
		}
		options = append(options, "-backend-config="+option)
	}
	if b.Keyed {
		options = append(options, "-backend-config="+b.KeySetting+"="+*b.Key)
	}
	if b.Type == target.PGBackend && b.CreateNothing {
		for _, what := range []string{"schema", "table", "index"} {
			options = append(options, "-backend-config=skip_"+what+"_creation=true")
		}
	}
	if err := r.despiteRaces(ctx, func() error { return r.init(ctx, options...) }); err != nil {
		return err
	}
	return r.checkBackend(b)
}

func (r *Root) despiteRaces(ctx context.Context, do func() error) error {
	err := do()
	for try := 1; r.Backend.Type == target.PGBackend && try < pgTries && says(err, pgRace); try++ {
		if err = endpoint.Sleep(ctx, time.Duration(try)*50*time.Millisecond); err == nil {
			err = do()
		}
	}
	return err
}

func (r *Root) enterWorkspace(ctx context.Context) error {
	err := r.failed("workspace select", r.runOnBackend(ctx, command{name: "workspace select", args: []string{r.Backend.Workspace.Name()}, output: r.Log}))
	if !says(err, noWorkspace) || r.Backend.CreateNothing {
		return err
	}
	if err := r.makeRoom(); err != nil {
		return err
	}
	return r.newWorkspace(ctx)
}

func (r *Root) newWorkspace(ctx context.Context) error {
	return r.failed("workspace new", r.runOnBackend(ctx, command{name: "workspace new", args: []string{r.Backend.Workspace.Name()}, locks: true, output: r.Log}))
}

// OtherWorkspaces lists those beside the default one. A backend without workspaces has none.
func (r *Root) OtherWorkspaces(ctx context.Context) ([]string, error) {
	if r.missing != nil {
		return r.missing.workspaces, nil
	}
	var printed strings.Builder
	err := r.runOnBackend(ctx, command{name: "workspace list", output: &printed})
	if says(err, noWorkspaces) {
		return nil, nil
	}
	return workspacesIn(printed.String()), r.failed("workspace list", err)
}

// listedWorkspace passes over the warnings, which Terraform prints above the list. No name holds a space.
var listedWorkspace = regexp.MustCompile(`(?m)^[* ] (\S+)$`)

func workspacesIn(printed string) (names []string) {
	for _, found := range listedWorkspace.FindAllStringSubmatch(printed, -1) {
		if !target.Workspace(found[1]).IsDefault() {
			names = append(names, found[1])
		}
	}
	return names
}

// Denied reports whether a backend has refused these credentials access, as opposed to failing to answer.
func Denied(err error) bool { return says(err, denied) }

// detach puts an empty local state, in a workspace of the right name, in the place of one that does not exist yet.
func (r *Root) detach(ctx context.Context) error {
	fmt.Fprintln(r.Log, "There is no state yet, so this starts from an empty one.")
	workspaces, err := r.OtherWorkspaces(ctx)
	// A backend that could not be initialised, for want of a state, cannot list any.
	if err != nil && !says(err, noState[r.Backend.Type]) && !says(err, uninitialised) {
		return err
	}
	r.missing = &missingState{workspaces}
	empty := Backend{
		Backend: target.Backend{Type: target.LocalBackend, Keyed: true}, KeySetting: "path", Key: new(filepath.Join(r.Scratch, "empty.tfstate")),
		Config: []target.BackendSetting{{Name: "workspace_dir", Value: json.RawMessage(change.JSON(filepath.Join(r.Scratch, "workspaces")))}},
	}
	err = r.overrideBackend()
	if err == nil {
		err = r.connect(ctx, empty)
	}
	if err == nil && !r.Backend.Workspace.IsDefault() {
		err = r.newWorkspace(ctx)
	}
	return err
}

func (r *Root) overrideBackend() error {
	return r.Box.Do(func() error {
		return replace(r.path("zz_pinion_override.tf"), []byte("terraform {\n  backend \"local\" {}\n}\n"))
	})
}

// checkBackend reads what init settled on, since a later override file beats an earlier one, and the environment may
// give a variable in the block another value than the scan did.
func (r *Root) checkBackend(b Backend) error {
	var settled struct {
		Backend struct {
			Type   string
			Config map[string]json.RawMessage
		}
	}
	data, err := r.Box.ReadFile(r.path(initDir, "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(data, &settled)
	}
	if err != nil {
		return fmt.Errorf("the init command left no record of the backend, so the state's location is not known: %w", err)
	}
	var key string
	_ = json.Unmarshal(settled.Backend.Config[b.KeySetting], &key) // A backend may have no such setting.
	if want := cmp.Or(b.Key, &key); settled.Backend.Type != b.Type || key != *want {
		return fmt.Errorf("the init command chose the %s backend at %q, not %s at %q: remove the override file or the TF_VAR_ variable that changes it",
			settled.Backend.Type, key, b.Type, *want)
	}
	if b.Type == target.LocalBackend && filepath.IsAbs(key) {
		if r.stateFile = key; !b.Workspace.IsDefault() {
			r.stateFile = filepath.Join(key, b.Workspace.Name(), "terraform.tfstate")
		}
	}
	return nil
}
