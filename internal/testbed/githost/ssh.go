package githost

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os/exec"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH serves a bare repository or a checkout through `git upload-pack`, to one key that has a passphrase.
// That also works as a password.
func SSH(t testing.TB, repoDir string) Remote {
	t.Helper()
	program, h, passphrase := gitProgram(t), newHost(t, repoDir), "passphrase-"+rand.Text()
	_, hostKey := newKey(t)
	private, clientKey := newKey(t)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	check(t, err)

	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	server := &sshserver.Server{
		HostSigners: []sshserver.Signer{hostKey},
		PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
			h.note(ssh.FingerprintSHA256(key))
			return sshserver.KeysEqual(key, clientKey.PublicKey())
		},
		PasswordHandler: func(_ sshserver.Context, password string) bool { return password == passphrase },
		Handler: func(session sshserver.Session) {
			status := 0
			if err := answer(session, program, h); err != nil {
				_, _ = fmt.Fprintln(session.Stderr(), "fatal:", err)
				status = 1
			}
			_ = session.Exit(status)
		},
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _ = server.Close(), listener.Close() })

	address := listener.Addr().String()
	return Remote{
		URL: "ssh://git@" + address + served,
		Env: []string{
			"PINION_GIT_SSH_KEY=" + writeFile(t, "id_ed25519", pem.EncodeToMemory(locked)),
			"PINION_GIT_SSH_PASSPHRASE=" + passphrase,
			"SSH_KNOWN_HOSTS=" + writeFile(t, "known_hosts", []byte(knownhosts.Line([]string{address}, hostKey.PublicKey())+"\n")),
		},
		Token: passphrase,
		host:  h,
	}
}

func newKey(t testing.TB) (ed25519.PrivateKey, ssh.Signer) {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	return private, signer
}

func answer(session sshserver.Session, program string, h *host) error {
	words := session.Command()
	if len(words) == 3 && words[0] == "git-lfs-authenticate" {
		return h.authenticateLFS(session)
	}
	if len(words) != 2 || words[0] != "git-upload-pack" || h.dir(words[1]) == "" {
		return fmt.Errorf("%s does not appear to be a git repository", session.RawCommand())
	}
	cmd := exec.CommandContext(session.Context(), program, "upload-pack", h.dir(words[1]))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(serverEnv(), session.Environ()...), session, session.Stderr()
	// With the session as its Stdin, Run would wait for the client to hang up.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, session)
		_ = stdin.Close()
	}()
	return cmd.Run()
}
