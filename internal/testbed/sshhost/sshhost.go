// Package sshhost starts OpenSSH's own server on loopback for a test. The login is never root, and its home is a
// temporary folder.
package sshhost

import (
	"bufio"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pinion/internal/testbed"
)

const (
	loopback = "127.0.0.1"
	// untilInputEnds stops the server when the test's end of a pipe closes, which a crash does too.
	untilInputEnds = `"$@" & exec 2>&-; read -r _; kill $!; wait`
)

// Server is a host that playbooks can log in to.
type Server struct {
	Address string
	Port    int
	User    string
	// PrivateKey is the only key that may log in, in OpenSSH's format.
	PrivateKey string
	// HostKey has the form "ssh-ed25519 AAAA...".
	HostKey string
	// Prefix is an empty folder that User can write.
	Prefix string
	// Python is an interpreter that User can run. Ansible finds one without being told.
	Python string
	// Terminals is false where this server cannot give a session one. Plays then need `ansible_ssh_use_tty: false`.
	Terminals bool

	account  account
	programs programs
	dir      string
}

// Start returns a server that is ready, and stops it when the test ends.
func Start(t testing.TB) Server {
	t.Helper()
	s := Prepare(t)
	s.Serve(t)
	return s
}

// Prepare chooses the port and the keys. Nothing answers until Serve is called.
func Prepare(t testing.TB) Server {
	t.Helper()
	login := unprivileged(t)
	dir := login.tempDir(t)
	s := Server{
		Address: loopback, Port: testbed.FreePort(t), User: login.name, Prefix: filepath.Join(dir, "prefix"),
		Python: login.python(t), Terminals: login.ownsTerminals(),
		account: login, programs: findPrograms(t, login, dir), dir: dir,
	}
	var authorized, hostPrivate string
	s.PrivateKey, authorized = NewKey(t)
	hostPrivate, s.HostKey = NewKey(t)
	for _, folder := range []string{s.Prefix, filepath.Join(dir, "home")} {
		must(t, os.Mkdir(folder, 0o700))
		login.own(t, folder)
	}
	for name, content := range map[string]string{
		"authorized_keys": authorized, "host_key": hostPrivate, "session.sh": s.session(), "sshd_config": s.config(t),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		login.own(t, filepath.Join(dir, name))
	}
	return s
}

// Serve starts a prepared server and waits until it listens.
func (s Server) Serve(t testing.TB) {
	t.Helper()
	cmd := s.account.command("/bin/sh", "-c", untilInputEnds, "sh",
		s.programs.sshd, "-D", "-e", "-f", filepath.Join(s.dir, "sshd_config"))
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // It ends by a signal.
	})
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Server listening on") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return
		}
	}
	t.Fatalf("sshd did not start as %s:\n%s", s.User, said.String())
}

// NewKey makes a key pair: the private key in OpenSSH's format, and "ssh-ed25519 AAAA...".
func NewKey(t testing.TB) (private, public string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	publicKey, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(publicKey)))
}

func (s Server) config(t testing.TB) string {
	t.Helper()
	config := fmt.Sprintf(`ListenAddress %[1]s:%[2]d
HostKey %[3]s/host_key
AuthorizedKeysFile %[3]s/authorized_keys
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
DisableForwarding yes
SetEnv HOME=%[3]s/home TMPDIR=%[3]s/home PATH=%[4]s:/usr/bin:/bin
ForceCommand /bin/sh %[3]s/session.sh
Subsystem sftp %[5]s
`, s.Address, s.Port, s.dir, filepath.Dir(s.Python), s.programs.sftpServer)
	// The OpenSSH that has helper programs also shuts out a client that probes it often.
	if s.programs.session != "" {
		config += "PerSourcePenalties no\nSshdSessionPath " + s.programs.session + "\n"
	}
	if s.programs.auth != "" {
		config += "SshdAuthPath " + s.programs.auth + "\n"
	}
	return config
}

// session turns ~user into ~, because Ansible asks for the former, which would be the account's real home.
func (s Server) session() string {
	return `cd && exec /bin/sh -c "$(printf '%s\n' "$SSH_ORIGINAL_COMMAND" | sed 's/~` + s.User + `/~/g')"` + "\n"
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
