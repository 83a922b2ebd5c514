package forges

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/golang-jwt/jwt/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pinion/internal/adapter/forges/github"
	"pinion/internal/adapter/forges/rest"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/forge"
)

const (
	kindVariable   = "PINION_FORGE"
	urlVariable    = "PINION_FORGE_URL"
	tokenVariable  = "PINION_FORGE_TOKEN"
	appVariable    = "PINION_FORGE_APP_ID"
	keyVariable    = "PINION_FORGE_APP_KEY_FILE"
	secretVariable = "PINION_HOOK_SECRET"
)

// Settings say which forge a worker serves, and as whom.
type Settings struct {
	Kind forge.Kind
	// HookSecret is "" if the worker takes no events.
	HookSecret string

	web *url.URL
	// assumed means that no address was given, and web is the public service.
	assumed bool
	access  rest.Access
	app     *github.App
}

var (
	kinds     = map[string]forge.Kind{"github": forge.GitHub, "gitlab": forge.GitLab, "gitea": forge.Gitea, "forgejo": forge.Gitea}
	apiPath   = regexp.MustCompile(`/api/v[134]$`)
	tokenForm = regexp.MustCompile(`^[!-~]*$`)
	repoForm  = regexp.MustCompile(`^\.*[\w-][\w.-]*(/\.*[\w-][\w.-]*)+$`)
)

// FromEnv gives nil if PINION_FORGE is not set. No error repeats a value, which may be a secret in the wrong place.
func FromEnv(getenv func(string) string) (*Settings, error) {
	read := func(name string) string { return strings.TrimSpace(getenv(name)) }
	if read(kindVariable) == "" {
		return nil, nil
	}
	s := &Settings{Kind: kinds[strings.ToLower(read(kindVariable))], HookSecret: read(secretVariable), assumed: read(urlVariable) == ""}
	switch {
	case s.Kind == "":
		return nil, errors.New(kindVariable + " names no forge that Pinion knows: set it to github, gitlab, gitea or forgejo")
	case s.assumed && s.Kind.Home() == "":
		return nil, errors.New(urlVariable + " is not set: give the forge's address, as in https://git.example.com")
	}
	web, err := endpoint.ShownAddress(read, urlVariable, cmp.Or(s.Kind.Home(), "https://git.example.com"))
	if err != nil {
		return nil, err
	}
	// People also give the address of the API.
	if web = apiPath.ReplaceAllString(web, ""); strings.EqualFold(web, s.Kind.Home()) || s.Kind == forge.GitHub && web == github.API(s.Kind.Home()) {
		web = s.Kind.Home()
	}
	if s.web, err = url.Parse(web); err != nil || strings.ContainsAny(web, "?#") {
		return nil, errors.New(urlVariable + " has more than a host and a path: write it as in https://git.example.com")
	}
	s.access = rest.Access{
		Service: endpoint.Service{Name: s.Kind.Name(), Setting: urlVariable, Token: tokenVariable},
		URL:     web, Token: read(tokenVariable), Backoff: endpoint.Usual(),
	}
	if s.Kind == forge.GitHub {
		s.access.URL = github.API(web)
	}
	if err := s.readCredential(read(appVariable), read(keyVariable)); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) readCredential(id, keyFile string) (err error) {
	switch asApp := id+keyFile != ""; {
	case asApp && s.Kind != forge.GitHub:
		err = fmt.Errorf("%s and %s are for GitHub alone: unset them, and set %s", appVariable, keyVariable, tokenVariable)
	case asApp && s.access.Token != "":
		err = fmt.Errorf("%s is set together with %s or %s: use either the token or the App", tokenVariable, appVariable, keyVariable)
	case asApp:
		s.access.Service.Token = "the App"
		s.app, err = readApp(id, keyFile)
	case s.access.Token == "" && s.Kind == forge.GitHub:
		err = fmt.Errorf("%s is not set: set it, or else %s and %s", tokenVariable, appVariable, keyVariable)
	case s.access.Token == "":
		err = errors.New(tokenVariable + " is not set: give it the token of the account that is to comment")
	case !tokenForm.MatchString(s.access.Token):
		err = errors.New(tokenVariable + " holds a space or a character that no token has: give it the token and nothing else")
	}
	return err
}

func readApp(id, keyFile string) (*github.App, error) {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil || number < 1 {
		return nil, errors.New(appVariable + " is not a number: give it the App ID from the App's settings, not the client ID")
	}
	saved, err := os.ReadFile(keyFile)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the App's key (%w): set %s to the path of its .pem file", unreadable.Err, keyVariable)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved) // What is no text is no key.
	key, err := jwt.ParseRSAPrivateKeyFromPEM(text)
	if err != nil {
		return nil, errors.New("the file that " + keyVariable + " names holds no RSA private key: use the .pem file that GitHub gave for the App")
	}
	return &github.App{ID: number, Key: key}, nil
}

// repoAt gives the full name. The host may differ from the forge's, as one for SSH often does. No error repeats the
// location, which may hold a password.
func (s *Settings) repoAt(location string) (string, error) {
	example := fmt.Sprintf("give --repo the repository's clone URL, as in %s/platform/shop.git", s.web)
	at, err := transport.NewEndpoint(location)
	if err != nil || at.Protocol == "file" || at.Host == "" {
		return "", fmt.Errorf("%s is set, and the repository is a local path or no URL: %s", kindVariable, example)
	}
	if home := s.web.Host; s.assumed && !slices.Contains([]string{home, "www." + home, "ssh." + home, "altssh." + home}, strings.ToLower(at.Host)) {
		return "", fmt.Errorf("the repository is not on %s, where the token would go: set %s to the address of its forge", home, urlVariable)
	}
	repo := repoPath(at)
	// A forge installed below a path has that in its HTTP addresses only.
	if below, ok := strings.CutPrefix("/"+repo, s.web.Path+"/"); ok && overHTTP(at) {
		repo = below
	}
	if !repoForm.MatchString(repo) || !s.Kind.Fits(repo) {
		return "", fmt.Errorf("the repository's URL names no owner and repository at %s: %s, or correct %s", s.web, example, urlVariable)
	}
	return repo, nil
}

func repoPath(at *transport.Endpoint) string {
	return strings.TrimSuffix(strings.Trim(at.Path, "/"), ".git")
}

func overHTTP(at *transport.Endpoint) bool { return strings.HasPrefix(at.Protocol, "http") }
