package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxQuoted keeps a server's error page out of results.
const maxQuoted = 300

// causes are the usual failures, by what git, curl and ssh print. The first that matches counts.
var causes = []struct {
	said          *regexp.Regexp
	cause, advice string
}{
	{regexp.MustCompile(`HOST IDENTIFICATION HAS CHANGED`), "the host key differs from the known one", "find out why it changed before you replace it"},
	{regexp.MustCompile(`Host key verification failed`), "unknown host key",
		"check the host's key, then add it to ~/.ssh/known_hosts or the file that SSH_KNOWN_HOSTS names (ssh-keyscan prints it)"},
	{regexp.MustCompile(`Permission denied \(`), "authentication failed",
		"set PINION_GIT_SSH_KEY to a key that may read the repository, or add one to ssh-agent"},
	{regexp.MustCompile(`Authentication failed|could not read (Username|Password)|returned error: 40[13]|Git credentials for|Authorization error`),
		"authentication failed", "set PINION_GIT_TOKEN to a token that may read the repository, and PINION_GIT_USERNAME if the host needs one. " +
			"Any other host than the project's needs a credential helper"},
	{regexp.MustCompile(`transport '.*' not allowed`), "git takes no submodule from such a URL", "give it an https, ssh or relative URL"},
	{regexp.MustCompile(`'lfs' is not a git command`), "the program git-lfs is not on PATH", "install it (conda-forge has it as git-lfs)"},
	{regexp.MustCompile(`not our ref|unadvertised object|Object does not exist`), "the server does not have it", "push it"},
	{regexp.MustCompile(`(?i)repository.* not found|not appear to be a git repository|is this a git repository`),
		"it is not a Git repository, or these credentials may not see it", "check the URL and the access rights"},
	{regexp.MustCompile(`(?i)certificate|CA cert|trust anchors`), "the server's certificate is not trusted", "set GIT_SSL_CAINFO to its authority's PEM file"},
	{regexp.MustCompile(`No space left|Read-only file system|: Permission denied`), "cannot keep the mirror", "check the folder's permissions and free space"},
	{regexp.MustCompile(`(?i)resolve host|connect|timed out|handshake|broken pipe|empty reply|stopped answering`), "the host is unreachable",
		"check the URL and the network, then try again"},
}

// explain wraps nothing: the errors below it may hold whatever a server sent, credentials included.
func (a *Access) explain(from location, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	text := a.redact(strings.TrimPrefix(err.Error(), errGitFailed.Error()+": "))
	if strings.Contains(text, "mismatched algorithms") {
		return errSHA256(from.shown)
	}
	if !errors.Is(err, errGitFailed) && !errors.Is(err, errSilent) {
		return fmt.Errorf("cannot fetch %s: %s", from.shown, text)
	}
	for _, c := range causes {
		if c.said.MatchString(text) {
			return fmt.Errorf("cannot fetch %s: %s (%.*s): %s", from.shown, c.cause, maxQuoted, text, c.advice)
		}
	}
	return fmt.Errorf("cannot fetch %s: %.*s: check that `git ls-remote` works with this URL, then try again", from.shown, maxQuoted, text)
}
