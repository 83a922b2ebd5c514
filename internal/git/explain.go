package git

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh/knownhosts"
)

// maxQuoted keeps a server's error page out of results.
const maxQuoted = 300

// advised is a failure whose next move is known where it happens.
type advised struct {
	cause  error
	advice string
}

func (a advised) Error() string { return a.cause.Error() + ": " + a.advice }

// explain wraps nothing: the errors below it may hold whatever a server sent, credentials included.
func explain(l location, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if strings.Contains(err.Error(), "object-format=sha256") {
		return errSHA256(l.shown)
	}
	var unexpected *plumbing.UnexpectedError
	if errors.As(err, &unexpected) {
		err = unexpected.Err
	}
	return fmt.Errorf("fetch %s: %s", l.shown, diagnose(l, err))
}

func diagnose(l location, err error) string {
	var (
		known       advised
		hostKey     *knownhosts.KeyError
		certificate *tls.CertificateVerificationError
		disk        *fs.PathError
		network     net.Error
	)
	text := l.redact(err.Error())
	quoted := fmt.Sprintf("%.*s", maxQuoted, strings.Join(strings.Fields(text), " "))
	switch {
	case errors.As(err, &known):
		return text
	case errors.As(err, &hostKey) && len(hostKey.Want) == 0:
		return "unknown host key: " + knownHostsAdvice
	case errors.As(err, &hostKey):
		return fmt.Sprintf("the host key differs from the one at %s:%d: find out why it changed before you replace it",
			hostKey.Want[0].Filename, hostKey.Want[0].Line)
	case strings.Contains(text, "ssh: unable to authenticate"):
		return "authentication failed: set PINION_GIT_SSH_KEY to a key that may read the repository, or add one to ssh-agent"
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return "authentication failed: set PINION_GIT_TOKEN to a token that may read the repository, " +
			"and PINION_GIT_USERNAME if the host needs one"
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return "it is not a Git repository, or these credentials may not see it: check the URL and the access rights"
	case errors.As(err, &certificate):
		return fmt.Sprintf("the server's certificate is not trusted (%s): set GIT_SSL_CAINFO to its authority's file", quoted)
	case errors.As(err, &disk):
		return fmt.Sprintf("cannot keep the mirror (%s): check the folder's permissions and free space", quoted)
	case errors.As(err, &network), errors.Is(err, errSilent):
		return fmt.Sprintf("the host is unreachable (%s): check the URL and the network, then try again", quoted)
	}
	return quoted + ": check that `git ls-remote` works with this URL, then try again"
}
