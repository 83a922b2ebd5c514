// Package githost serves Git repositories to tests on the loopback interface, read-only and behind real
// authentication. It needs the git program.
package githost

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Remote is a served repository. It stops when the test ends.
type Remote struct {
	// URL holds no credentials.
	URL string
	// Env has the NAME=value settings that a worker needs to read it.
	Env []string
	// Token is the secret in Env that must never show: the password for HTTPS, the key's passphrase for SSH.
	Token string

	host *host
}

// host is what a server knows.
type host struct {
	mu sync.Mutex
	// repositories holds the folder for each path.
	repositories map[string]string
	token        string
	offered      []string
	// lfs is the server to which an SSH host sends git-lfs.
	lfs Remote
}

func newHost(t testing.TB, repoDir string) *host {
	return &host{repositories: map[string]string{served: absolute(t, repoDir)}}
}

func (h *host) dir(path string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.repositories[path]
}

func (h *host) note(credential string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.offered = append(h.offered, credential)
}

// Add serves another repository as NAME.git beside the first, and returns its URL. dir is absolute.
func (r Remote) Add(name, dir string) string {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.host.repositories["/"+name+".git"] = dir
	return strings.TrimSuffix(r.URL, served) + "/" + name + ".git"
}

// Offered lists the password of each HTTPS request, "" for none, and the fingerprint of each SSH key that was tried.
func (r Remote) Offered() []string {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	return slices.Clone(r.host.offered)
}

// Getenv looks a name up in Env.
func (r Remote) Getenv(name string) string {
	for _, setting := range r.Env {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// served is the path at which the first repository is offered.
const served = "/repo.git"

func serverEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
}

func gitProgram(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("git")
	check(t, err)
	return path
}

func absolute(t testing.TB, dir string) string {
	t.Helper()
	dir, err := filepath.Abs(dir)
	check(t, err)
	return dir
}

func writeFile(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("githost: %v", err)
	}
}
