package ansible

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// serveKey lets ssh sign with a key that stays in this process, until stop is called.
func serveKey(privateKey, socket string) (stop func(), err error) {
	key, err := ssh.ParseRawPrivateKey([]byte(strings.TrimSpace(privateKey) + "\n"))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("the SSH private key has a passphrase: store it without one")
	}
	keyring := agent.NewKeyring()
	// The parser's own error may quote the key.
	if err != nil || keyring.Add(agent.AddedKey{PrivateKey: key}) != nil {
		return nil, errors.New("the SSH private key cannot be read: store the whole key file, line breaks included")
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, fmt.Errorf("cannot start the SSH agent: %w", err)
	}
	serving, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer context.AfterFunc(serving, func() { _ = conn.Close() })()
				_ = agent.ServeAgent(keyring, conn) // It ends when ssh hangs up.
				_ = conn.Close()
			}()
		}
	}()
	return func() {
		_ = listener.Close()
		cancel()
	}, nil
}
