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
	"slices"
	"strings"
	"time"

	"pinion/internal/platform/mask"
	"pinion/internal/platform/process"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/problem"
)

// grace is how long Ansible gets to stop its tasks after an interrupt. It has no state to save.
const grace = 10 * time.Second

// Run is one playbook on one Target's hosts.
type Run struct {
	// Checkout is a private checkout of the repository.
	Checkout string
	// Dir is the working folder, whose ansible.cfg applies. Like Playbook and Inventory, it is relative to Checkout.
	Dir string
	// Scratch is a private folder outside Checkout. The caller removes it: it holds Vars in clear.
	Scratch  string
	Playbook string
	// Inventory replaces the sources that ansible.cfg names.
	Inventory []string
	// Installed is the absolute path of a folder that Install has filled, or "".
	Installed string
	// Group is the Target's name, a pattern for all Hosts, and a group of those that the inventory does not list.
	Group string
	// Hosts are the only ones that plays reach, apart from localhost and those that a play adds. They get the groups
	// and variables of the inventory's host with their name or address.
	Hosts []Host
	// Inventoried lets plays reach all the inventory's hosts instead.
	Inventoried *Inventoried
	// Vars beat the repository's variables, and Facts rank below them. Neither are ever evaluated as Jinja.
	Vars, Facts map[string]json.RawMessage
	// FactsBeatDefaults makes an exception of the defaults of roles.
	FactsBeatDefaults bool
	Env               process.Env
	// PrivateKey is never written to disk. Without one, ssh uses its own keys and agent.
	PrivateKey string
	// Check runs in check mode, in which a task with `check_mode: false` still writes.
	Check bool
	// AddsHosts is playscan's finding. With it, CheckSyntax only warns of the plays after the first that matches a host.
	AddsHosts bool
	// Secrets does not gain what ansible-vault decrypts. That is masked in this run alone, since an encrypted file may
	// also hold a host's address, which must not make an output sensitive.
	Secrets *mask.Set
	// Log gets masked output. It may be nil.
	Log  io.Writer
	Hold []*os.File
	// Box confines the programs, if it is set. It must own Checkout, and not Scratch.
	Box *sandbox.Box
}

// Play runs the playbook. An error means that it could not start.
func Play(ctx context.Context, r Run) (Report, error) {
	var flags []string
	if r.Check {
		flags = append(flags, "--check")
	}
	r.Secrets = r.secrets().Clone()
	before := stamps(r.Checkout)
	ended, err := r.execute(ctx, flags...)
	if err != nil {
		return Report{}, err
	}
	report := r.judge(ended)
	if written := writtenSince(before, r.Checkout); len(written) > 0 {
		report.Warnings = append(report.Warnings, r.secrets().String(fmt.Sprintf(
			"%s wrote %s into its checkout, which is deleted after each playbook. Store anything that you need later on a host or in a service.",
			r.Playbook, problem.Some(written, 3))))
	}
	report.HostKeys = ended.hostKeys
	return report, nil
}

// CheckSyntax loads the playbook and matches its plays against the hosts. It connects to nothing and runs no task.
// What a playbook includes dynamically is not loaded.
func CheckSyntax(ctx context.Context, r Run) (Report, error) {
	r.Secrets = r.secrets().Clone()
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
	// output is masked. listing is the same in clear, in which the names of hosts and groups can be compared.
	output, listing string
	hostKeys        HostKeys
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

	args := slices.Concat(flags, w.inventoryArgs(), []string{"--extra-vars", "@" + w.file(variablesFile), r.fromDir(r.Playbook)})
	var reports *os.File
	if err := w.run.Box.Do(func() (err error) { reports, err = os.Open(w.file(decryptedFile)); return err }); err != nil {
		return ending{}, err
	}
	defer reports.Close()
	vaulted, listing := &decrypted{file: reports, secrets: r.Secrets}, &transcript{}
	exit, output, err := w.run.start(ctx, program, r.Env.With(w.settings()), io.MultiWriter(vaulted, listing), args...)
	if err != nil {
		return ending{}, err
	}
	vaulted.learn()
	ended := ending{exit: exit, output: output, listing: listing.String()}
	err = w.run.Box.Do(func() error {
		ended.events, ended.hostKeys = r.readEvents(w.file(eventsFile)), w.firstUseKeys()
		return nil
	})
	return ended, err
}

// start runs one of Ansible's programs in the working folder, and returns the end of its masked output. Each
// piece of the output goes to first before it is masked.
func (r Run) start(ctx context.Context, program string, env process.Env, first io.Writer, args ...string) (process.Exit, string, error) {
	said := &transcript{log: r.Log}
	output := r.secrets().Writer(said)
	exit, err := process.Run(ctx, process.Command{
		Path: program, Args: args, Dir: r.dir(), Env: env, Output: io.MultiWriter(first, output), Hold: r.Hold, Grace: grace, Box: r.Box,
	})
	_ = output.Close() // A transcript takes every write.
	return exit, said.String(), err
}

func (r Run) dir() string { return filepath.Join(r.Checkout, r.Dir) }

// fromDir converts a path that counts from the top of the checkout.
func (r Run) fromDir(name string) string {
	relative, _ := filepath.Rel(filepath.Clean(r.Dir), name) // Both lie in the checkout.
	return "./" + relative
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
	if r.Inventoried != nil {
		return Host{Name: "of the inventory", Port: r.Inventoried.Port, User: r.Inventoried.User}.validateLogin()
	}
	return validateHosts(r.Hosts)
}

func (r Run) secrets() *mask.Set {
	if r.Secrets == nil {
		return &mask.Set{}
	}
	return r.Secrets
}
