package sshhost

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var groupedTerminals = regexp.MustCompile(` /dev/pts devpts \S*gid=`)

// account runs the server. An sshd that is not root can log in only its own user, and needs nothing set up.
type account struct {
	name string
	// credential is nil for the user who runs the test.
	credential *syscall.Credential
}

// unprivileged is the test's own user or, under root, an existing one with a shell: sshd runs commands through it.
func unprivileged(t testing.TB) account {
	t.Helper()
	if os.Geteuid() != 0 {
		me, err := user.Current()
		must(t, err)
		return account{name: me.Username}
	}
	passwd, err := os.ReadFile("/etc/passwd")
	must(t, err)
	for line := range strings.Lines(string(passwd)) {
		field := strings.Split(strings.TrimSpace(line), ":")
		if len(field) != 7 || !slices.Contains([]string{"sh", "bash", "dash"}, filepath.Base(field[6])) {
			continue
		}
		uid, uidErr := strconv.ParseUint(field[2], 10, 32)
		gid, gidErr := strconv.ParseUint(field[3], 10, 32)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return account{name: field[0], credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid), Groups: terminalGroup()}}
		}
	}
	t.Fatal("only root has a login shell here, and playbooks under test never log in as root: " +
		"run the tests as an ordinary user, or add one")
	return account{}
}

// terminalGroup is the group that sshd gives each terminal to. Only root or a member can do that.
func terminalGroup() []uint32 {
	group, err := user.LookupGroup("tty")
	if err != nil {
		return nil
	}
	gid, err := strconv.ParseUint(group.Gid, 10, 32)
	if err != nil {
		return nil
	}
	return []uint32{uint32(gid)}
}

// ownsTerminals is true as well where terminals are born in terminalGroup, as on most systems.
func (a account) ownsTerminals() bool {
	mounts, err := os.ReadFile("/proc/mounts")
	return a.credential != nil || err != nil || groupedTerminals.Match(mounts)
}

func (a account) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

// tempDir ignores TMPDIR, which the account may be unable to enter, and which may need quoting.
func (a account) tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "sshhost-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	a.own(t, dir)
	return dir
}

func (a account) own(t testing.TB, name string) {
	t.Helper()
	if a.credential != nil {
		must(t, os.Chown(name, int(a.credential.Uid), int(a.credential.Gid)))
	}
}

func (a account) python(t testing.TB) string {
	t.Helper()
	const supported = "import sys; sys.exit(sys.version_info < (3, 9))"
	for _, dir := range append([]string{"/usr/bin"}, filepath.SplitList(os.Getenv("PATH"))...) {
		if python := filepath.Join(dir, "python3"); a.command(python, "-Bc", supported).Run() == nil {
			return python
		}
	}
	t.Fatalf("the user %s can run no Python 3.9 or later: install the system's python3", a.name)
	return ""
}
