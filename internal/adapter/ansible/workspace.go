package ansible

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"pinion/internal/parse/playscan"
)

const (
	callbackName  = "pinion_results"
	hostsFile     = "hosts.json"
	factsFile     = "facts.json"
	variablesFile = "variables.json"
	eventsFile    = "events.jsonl"
	agentSocket   = "agent"
	filesLink     = "files"
	installedLink = "installed"
)

//go:embed plugins/callback/*.py plugins/inventory/*.py
var plugins embed.FS

// plainTempDir leaves room for ssh's socket names within the 104 bytes that a socket's path may take.
var plainTempDir = regexp.MustCompile(`^/[\w./-]{0,15}$`)

// workspace is the files and sockets of one run of ansible-playbook.
type workspace struct {
	run       Run
	config    playscan.Config
	hasConfig bool
	// short holds only sockets, and links to Scratch and Installed. Ansible and ssh see both through them, since
	// between them they give a meaning to spaces, quotes, '%' and ':' in a path.
	short     string
	stopAgent func()
}

func openWorkspace(r Run) (*workspace, error) {
	tempDir := os.TempDir()
	if !plainTempDir.MatchString(tempDir) {
		tempDir = "/tmp"
	}
	short, err := os.MkdirTemp(tempDir, "pinion-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for SSH's sockets: %w", err)
	}
	// Ansible itself reports a file that it cannot read.
	config, missing := r.Box.ReadFile(filepath.Join(r.dir(), playscan.ConfigFile))
	w := &workspace{run: r, config: playscan.ParseConfig(config), hasConfig: missing == nil, short: short, stopAgent: func() {}}
	if err := w.prepare(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(short))
	}
	return w, nil
}

func (w *workspace) prepare() error {
	files, err := w.files()
	if err != nil {
		return err
	}
	if err := cmp.Or(w.write(files), w.linkInstalled()); err != nil {
		return fmt.Errorf("cannot prepare Ansible's files: %w", err)
	}
	if w.run.PrivateKey != "" {
		w.stopAgent, err = serveKey(w.run.PrivateKey, w.socket(agentSocket))
	}
	return err
}

func (w *workspace) files() (map[string][]byte, error) {
	hosts, hostsErr := w.targetHosts()
	variables, variablesErr := w.variables()
	facts, factsErr := w.facts()
	if err := cmp.Or(hostsErr, variablesErr, factsErr); err != nil {
		return nil, err
	}
	files := map[string][]byte{hostsFile: hosts, variablesFile: variables, factsFile: facts, eventsFile: nil, decryptedFile: nil}
	if w.run.trustsFirstUse() {
		files[firstUseFile] = w.run.Inventoried.Trusted.knownHosts()
	}
	for i, h := range w.run.Hosts {
		keys, err := h.knownHosts()
		if err != nil {
			return nil, err
		}
		files[knownHostsFile(i)] = []byte(keys)
	}
	return files, nil
}

func (w *workspace) write(files map[string][]byte) error {
	scratch, err := filepath.Abs(w.run.Scratch)
	if err != nil {
		return err
	}
	// A folder of its own lets one Scratch serve several runs.
	own, err := os.MkdirTemp(scratch, "ansible-")
	if err != nil {
		return err
	}
	w.run.Box = w.run.Box.Owning(own, w.short).Reading(w.run.Installed).WithSemaphores()
	errs := []error{os.Symlink(own, filepath.Join(w.short, filesLink)), os.CopyFS(own, plugins)}
	for _, folder := range []string{"home", "tmp"} {
		errs = append(errs, os.Mkdir(filepath.Join(own, folder), 0o700))
	}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(own, name), content, 0o600))
	}
	// Ansible's home moves into Scratch, and what the worker has installed must still be found there.
	if home := w.workerHome(); home != "" {
		for _, folder := range []string{"collections", "roles", "plugins"} {
			errs = append(errs, os.Symlink(filepath.Join(home, folder), filepath.Join(own, "home", folder)))
		}
	}
	return cmp.Or(errs...)
}

func (w *workspace) workerHome() string {
	home := w.run.Env["HOME"]
	dir := cmp.Or(w.run.Env["ANSIBLE_HOME"], "~/.ansible")
	if rest, inHome := strings.CutPrefix(dir, "~/"); inHome {
		if home == "" {
			return ""
		}
		return filepath.Join(home, rest)
	}
	return dir
}

func (w *workspace) file(name string) string { return filepath.Join(w.short, filesLink, name) }

func (w *workspace) socket(name string) string { return filepath.Join(w.short, name) }

// close ends what has left Ansible's process group: its workers start sessions of their own, and so does ssh.
func (w *workspace) close(ctx context.Context) {
	killMarked(eventsVariable + "=" + w.file(eventsFile))
	w.closeConnections(ctx)
	w.stopAgent()
	_ = os.RemoveAll(w.short) // What may remain is dead sockets.
}
