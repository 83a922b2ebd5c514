package git

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// tokenUser goes with a token that has no user name. GitHub asks for this one, and GitLab takes any.
const tokenUser = "x-access-token"

var (
	// scpLike is Git's rule: a colon before the first slash.
	scpLike  = regexp.MustCompile(`^(?:([^/:]+)@)?(\[[^/\]]+\]|[^/:@]+):(.*)$`)
	userInfo = regexp.MustCompile(`://[^/\s]*@`)

	// errBadURL does not quote the URL, since there is no telling which part of a malformed one is secret.
	errBadURL = errors.New("the repository's location is not valid: give a path, https://host/path, ssh://host/path " +
		"or user@host:path, and percent-encode a token in it or set PINION_GIT_TOKEN instead")
)

// location is a Source with its credentials taken out of the URL.
type location struct {
	shown string
	// A local repository has a path, and a remote one an endpoint.
	path     string
	endpoint *transport.Endpoint

	credentials    Credentials
	user, password string
	secrets        []string
}

func parseLocation(text string, credentials Credentials) (location, error) {
	l := location{credentials: credentials}
	var err error
	switch scp := scpLike.FindStringSubmatch(text); {
	case text == "":
		err = errors.New("no repository was given: name a path or a URL")
	case strings.Contains(text, "://"):
		err = l.setURL(text)
	case scp == nil:
		err = l.setPath(text)
	case scp[3] == "" || strings.Contains(scp[3], "@"):
		err = errBadURL
	default:
		l.shown, l.user = text, scp[1]
		l.endpoint = &transport.Endpoint{Protocol: "ssh", Host: strings.Trim(scp[2], "[]"), Path: scp[3]}
	}
	l.secrets = append(l.secrets, l.password, credentials.Token, credentials.SSHKeyPassphrase)
	// Longest first, so that masking one secret never leaves the rest of another that contains it.
	slices.SortFunc(l.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	l.secrets = slices.DeleteFunc(slices.Compact(l.secrets), func(s string) bool { return s == "" })
	return l, err
}

func (l *location) setPath(path string) (err error) {
	l.path, err = filepath.Abs(path)
	l.shown = l.path
	return err
}

func (l *location) setURL(text string) error {
	u, err := url.Parse(text)
	if err != nil {
		return errBadURL
	}
	if u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "" {
		return l.setPath(u.Path)
	}
	// An @ after the host is what is left of a token with a slash in it.
	if !slices.Contains([]string{"http", "https", "ssh"}, u.Scheme) || u.Hostname() == "" ||
		strings.ContainsAny(text, "?#") || strings.Contains(u.EscapedPath(), "@") {
		return errBadURL
	}
	l.user = u.User.Username()
	l.password, _ = u.User.Password()
	_, asTyped, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(userInfo.FindString(text), "://"), "@"), ":")
	l.secrets = append(l.secrets, asTyped)

	u.User, u.Path, u.RawPath = nil, strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	if l.endpoint, err = transport.NewEndpoint(u.String()); err != nil {
		return errBadURL
	}
	switch {
	case u.Scheme != "ssh":
		l.setBasicAuth()
	case l.user != "":
		u.User = url.User(l.user)
	}
	l.shown = u.String()
	return nil
}

func (l *location) setBasicAuth() {
	l.password = cmp.Or(l.password, l.credentials.Token)
	switch {
	case l.user == "" && l.password == "":
		return
	case l.password == "" || l.password == "x-oauth-basic":
		// These are the two ways of giving a token as the user name.
		l.secrets = append(l.secrets, l.user)
	}
	l.user = cmp.Or(l.user, l.credentials.Username, tokenUser)
	l.secrets = append(l.secrets, base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password)))
}

// redact cleans text that came from a server or from git.
func (l *location) redact(text string) string {
	for _, secret := range l.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return strings.TrimSpace(userInfo.ReplaceAllString(text, "://"))
}

func errSHA256(repository string) error {
	return fmt.Errorf("%s uses SHA-256 object ids, which Pinion cannot read: keep the project in a SHA-1 repository",
		repository)
}
