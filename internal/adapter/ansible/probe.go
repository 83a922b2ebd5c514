package ansible

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// probeTimeout ends a connection that a booting host or a load balancer accepts and never answers.
	probeTimeout = 10 * time.Second
	probePause   = 500 * time.Millisecond
	// maxGreeting bounds the lines that a server may send before its banner.
	maxGreeting = 8 << 10
)

// hostKeyAlgorithms has one algorithm for each type of key.
var hostKeyAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA256,
}

// AwaitSSH waits until each host answers with an SSH banner, or ctx ends. It connects directly, through no jump host.
func AwaitSSH(ctx context.Context, hosts []Host) error {
	if err := validateHosts(hosts); err != nil {
		return err
	}
	for _, h := range hosts {
		if err := await(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

func await(ctx context.Context, h Host) error {
	var last error
	for {
		err := connect(ctx, h, readBanner)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(probePause):
		case <-ctx.Done():
			return fmt.Errorf("the host %s did not answer SSH at %s (%w; %w): check that it is running "+
				"and that the worker may reach that port", h.Name, h.endpoint(), last, ctx.Err())
		}
	}
}

func readBanner(conn net.Conn) error {
	for lines := bufio.NewScanner(io.LimitReader(conn, maxGreeting)); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "SSH-") {
			return nil
		}
	}
	return errors.New("the port is open but sent no SSH banner")
}

// ScanHostKeys returns the keys that a host proves to hold. Nothing shows that it is the right host.
func ScanHostKeys(ctx context.Context, h Host) ([]string, error) {
	if err := h.Validate(); err != nil {
		return nil, err
	}
	var keys []string
	for wanted := slices.Clone(hostKeyAlgorithms); len(wanted) > 0; {
		key, err := hostKey(ctx, h, wanted)
		if _, noMore := errors.AsType[*ssh.AlgorithmNegotiationError](err); noMore && len(keys) > 0 {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the keys of host %s at %s: %w: check that SSH runs there, "+
				"or declare the host's keys", h.Name, h.endpoint(), err)
		}
		keys = append(keys, keyLine(key))
		// The server takes the first that it has, so it has none of the earlier ones. RSA, named otherwise, is last.
		found := slices.Index(wanted, key.Type())
		if found < 0 {
			break
		}
		wanted = wanted[found+1:]
	}
	return keys, nil
}

func hostKey(ctx context.Context, h Host, algorithms []string) (ssh.PublicKey, error) {
	shown := make(chan ssh.PublicKey, 1)
	err := connect(ctx, h, func(conn net.Conn) error {
		_, _, _, err := ssh.NewClientConn(conn, h.endpoint(), &ssh.ClientConfig{
			HostKeyAlgorithms: algorithms,
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				shown <- key
				return errors.New("only the key was wanted")
			},
		})
		return err
	})
	select {
	case key := <-shown:
		return key, nil
	default:
		return nil, err
	}
}

func connect(ctx context.Context, h Host, talk func(net.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.endpoint())
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return talk(conn)
}
