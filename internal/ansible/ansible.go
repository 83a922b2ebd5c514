// Package ansible runs playbooks with ansible-playbook, and reports what each task did on each host.
package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pinion/internal/mask"
	"pinion/internal/process"
)

// grace is how long Ansible gets to stop its tasks after an interrupt. It has no state to save.
const grace = 10 * time.Second

// Run is one playbook on one Target's hosts.
type Run struct {
	// Checkout is a private checkout of the repository. It is the working directory, so its ansible.cfg applies.
	Checkout string
	// Scratch is a private folder outside Checkout. The caller removes it: it holds Vars in clear.
	Scratch string
	// Playbook is relative to Checkout.
	Playbook string
	// Group is the Target's name, and an inventory group of all Hosts.
	Group string
	// Hosts may be empty: then only plays on localhost can match.
	Hosts []Host
	// Vars beat the playbook's own variables, and are never evaluated as Jinja.
	Vars map[string]json.RawMessage
	Env  process.Env
	// PrivateKey is never written to disk. Without one, ssh uses its own keys and agent.
	PrivateKey string
	// Check runs in check mode, in which a task with `check_mode: false` still writes.
	Check bool
	// AddsHosts is playscan's finding. With it, CheckSyntax requires a matching host of the first play only.
	AddsHosts bool
	Secrets   *mask.Set
	// Log gets masked output. It may be nil.
	Log  io.Writer
	Hold []*os.File
}

// Play runs the playbook. An error means that it could not start.
func Play(ctx context.Context, r Run) (Report, error) {
	var flags []string
	if r.Check {
		flags = append(flags, "--check")
	}
	ended, err := r.execute(ctx, flags...)
	if err != nil {
		return Report{}, err
	}
	return r.judge(ended), nil
}

// CheckSyntax loads the playbook and matches its plays against the hosts. It connects to nothing and runs no task.
// What a playbook includes dynamically is not loaded.
func CheckSyntax(ctx context.Context, r Run) (Report, error) {
	ended, err := r.execute(ctx, "--list-hosts")
	if err != nil {
		return Report{}, err
	}
	return r.judgeListing(ended), nil
}

// ending is the evidence that ansible-playbook leaves.
type ending struct {
	exit   process.Exit
	events []event
	// output is masked.
	output string
}

func (r Run) execute(ctx context.Context, flags ...string) (ending, error) {
	if err := r.validate(); err != nil {
		return ending{}, err
	}
	program, err := process.Find("ansible-playbook", "ansible-core")
	if err != nil {
		return ending{}, err
	}
	w, err := openWorkspace(r)
	if err != nil {
		return ending{}, err
	}
	defer w.close(context.WithoutCancel(ctx))

	said := &transcript{log: r.Log}
	output := r.secrets().Writer(said)
	exit, err := process.Run(ctx, process.Command{
		Path: program,
		Args: append(flags, "--inventory", w.file(inventoryFile), "--extra-vars", "@"+w.file(variablesFile), "./"+r.Playbook),
		Dir:  r.Checkout, Env: r.Env.With(w.settings()), Output: output, Hold: r.Hold, Grace: grace,
	})
	_ = output.Close() // A transcript takes every write.
	if err != nil {
		return ending{}, err
	}
	return ending{exit: exit, events: r.readEvents(w.file(eventsFile)), output: said.String()}, nil
}

func (r Run) validate() error {
	if r.Checkout == "" || r.Scratch == "" {
		return errors.New("a playbook needs a checkout and a scratch folder, and one of them is not set")
	}
	if strings.Contains(r.Checkout+r.Scratch, "$") {
		return errors.New("Ansible reads a '$' in a path as a variable: move the worker's data to a folder without one")
	}
	if !filepath.IsLocal(r.Playbook) {
		return fmt.Errorf("the playbook %q is not inside the repository: give its path from the top", r.Playbook)
	}
	if !groupName.MatchString(r.Group) {
		return fmt.Errorf("%q cannot name an inventory group: use letters, digits, '.', '_' and '-'", r.Group)
	}
	return validateHosts(r.Hosts)
}

func (r Run) secrets() *mask.Set {
	if r.Secrets == nil {
		return &mask.Set{}
	}
	return r.Secrets
}
