package git

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const knownHostsAdvice = "check the host's key, then add it to ~/.ssh/known_hosts or the file that SSH_KNOWN_HOSTS " +
	"names (ssh-keyscan prints it)"

// sshAuth hands go-git a finished configuration.
type sshAuth struct{ config *ssh.ClientConfig }

func (sshAuth) Name() string                               { return "ssh" }
func (sshAuth) String() string                             { return "ssh" }
func (a sshAuth) ClientConfig() (*ssh.ClientConfig, error) { return a.config, nil }

// openSSH waits apart from the handshake, which go-git gives no way to interrupt.
func openSSH(ctx context.Context, l location) (transport.UploadPackSession, error) {
	type outcome struct {
		session transport.UploadPackSession
		err     error
	}
	opened := make(chan outcome)
	go func() {
		session, err := handshake(ctx, l)
		select {
		case opened <- outcome{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case o := <-opened:
		if o.err != nil {
			return nil, o.err
		}
		return o.session, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func handshake(ctx context.Context, l location) (transport.UploadPackSession, error) {
	endpoint := *l.endpoint
	endpoint.Host = strings.Trim(endpoint.Host, "[]")
	hosts, err := gitssh.NewKnownHostsDb(knownHostsFiles(l.credentials)...)
	if err != nil {
		return nil, advised{errors.New("unknown host key: " + err.Error()), knownHostsAdvice}
	}
	keys, err := keysOnDisk(l.credentials)
	if err != nil {
		return nil, err
	}
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" && l.credentials.SSHKeyFile == "" {
		// As with ssh, an agent that is gone only means fewer keys.
		if conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket); err == nil {
			defer conn.Close()
			held, _ := agent.NewClient(conn).Signers()
			keys = append(held, keys...)
		}
	}
	config := &ssh.ClientConfig{
		User:            cmp.Or(l.user, gitssh.DefaultSSHConfig.Get(endpoint.Host, "User"), loginName()),
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback: hosts.HostKeyCallback(),
		// Otherwise the server may show a kind of key that is not on file, which looks like a changed key.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(dialledAddress(&endpoint)),
		Timeout:           dialTimeout,
	}
	if l.password != "" {
		config.Auth = append(config.Auth, ssh.Password(l.password))
	}
	return gitssh.DefaultClient.NewUploadPackSession(&endpoint, sshAuth{config})
}

// dialledAddress applies ~/.ssh/config as go-git will: a Port counts only beside a Hostname.
func dialledAddress(e *transport.Endpoint) string {
	host, port := e.Host, strconv.Itoa(cmp.Or(e.Port, gitssh.DefaultPort))
	if configured := gitssh.DefaultSSHConfig.Get(e.Host, "Hostname"); configured != "" {
		host, port = configured, cmp.Or(gitssh.DefaultSSHConfig.Get(e.Host, "Port"), port)
	}
	return net.JoinHostPort(host, port)
}

func knownHostsFiles(c Credentials) []string {
	if c.KnownHostsFile != "" {
		return filepath.SplitList(c.KnownHostsFile)
	}
	return append(inSSHDir("known_hosts"), "/etc/ssh/ssh_known_hosts")
}

// keysOnDisk insists on a key that was named, and passes over default ones that it cannot use.
func keysOnDisk(c Credentials) ([]ssh.Signer, error) {
	if c.SSHKeyFile != "" {
		// The value is not quoted, since it is easy to set it to the key itself.
		key, err := readKey(c.SSHKeyFile, c.SSHKeyPassphrase)
		var unreadable *os.PathError
		if errors.As(err, &unreadable) {
			return nil, advised{errors.New("cannot read the SSH key: " + unreadable.Err.Error()),
				"set PINION_GIT_SSH_KEY to the path of a private key"}
		} else if err != nil {
			return nil, advised{errors.New("cannot use the SSH key: " + err.Error()),
				"check PINION_GIT_SSH_KEY and PINION_GIT_SSH_PASSPHRASE"}
		}
		return []ssh.Signer{key}, nil
	}
	var keys []ssh.Signer
	for _, file := range inSSHDir("id_*") {
		if key, err := readKey(file, c.SSHKeyPassphrase); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func readKey(file, passphrase string) (ssh.Signer, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(content)
	var locked *ssh.PassphraseMissingError
	if errors.As(err, &locked) && passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase(content, []byte(passphrase))
	}
	return key, err
}

func inSSHDir(pattern string) []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	files, _ := filepath.Glob(filepath.Join(home, ".ssh", pattern))
	return slices.DeleteFunc(files, func(file string) bool { return filepath.Ext(file) == ".pub" })
}

func loginName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "git"
}
