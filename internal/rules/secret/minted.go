package secret

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// The text of a minted Ref is /<path>#<field>, with asFile after it for a file, or else /<path> in <URL>. No path in
// the KV engine starts with a slash.
const (
	mintedMark = "/"
	asFile     = " as a file"
	inURL      = " in "
)

var (
	enginePath = regexp.MustCompile(`^[\w@-][\w.@-]*(/[\w@-][\w.@-]*)+$`)
	// vaultsOwn paths would give away the worker's own token, or what only it may see.
	vaultsOwn = regexp.MustCompile(`(?i)^(auth|sys|cubbyhole)/`)
	fieldName = regexp.MustCompile(`^[\w.-]+$`)
)

// checkMinted never repeats the Ref, which may hold a pasted secret.
func (r Ref) checkMinted() error {
	switch address, err := url.Parse(r.URL); {
	case !enginePath.MatchString(r.Path):
		return errors.New("vault is not the path of a role in Vault, with letters, digits, ., _, @ and - between its slashes")
	case vaultsOwn.MatchString(r.Path):
		return errors.New("vault names one of Vault's own paths, and not a secret engine's")
	case r.URL == "" && !fieldName.MatchString(r.Field):
		return errors.New("field is missing, or has more than letters, digits, ., _ and -")
	case r.URL == "":
		return nil
	case r.Field != "" || r.File:
		return errors.New("url cannot be used with field or file")
	case err != nil || address.Scheme == "" || address.Host == "" || address.User != nil || strings.ContainsFunc(r.URL, invisible):
		return errors.New("url must be a whole URL with no user or password, such as postgres://db.example.com/app")
	}
	return nil
}

// WithLogin is the Ref's URL with a user and a password in it.
func (r Ref) WithLogin(user, password string) string {
	scheme, rest, _ := strings.Cut(r.URL, "://")
	return scheme + "://" + url.UserPassword(user, password).String() + "@" + rest
}

func (r Ref) mintedText() string {
	switch {
	case r.URL != "":
		return mintedMark + r.Path + inURL + r.URL
	case r.File:
		return mintedMark + r.Path + "#" + r.Field + asFile
	}
	return mintedMark + r.Path + "#" + r.Field
}

func parseMinted(text string) (Ref, error) {
	r := Ref{Minted: true}
	text, r.URL, _ = strings.Cut(strings.TrimPrefix(text, mintedMark), inURL)
	text, r.File = strings.CutSuffix(text, asFile)
	r.Path, r.Field, _ = strings.Cut(text, "#")
	return r, r.Check()
}
