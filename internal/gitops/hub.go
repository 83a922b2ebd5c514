package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"pinion/internal/delegation"
	"pinion/internal/problem"
	"pinion/internal/release"
)

const (
	tokenVariable = "GITHUB_TOKEN"
	apiSetting    = "PINION_GITHUB_API"
	webSetting    = "PINION_GITHUB_URL"
	defaultAPI    = "https://api.github.com"
	defaultWeb    = "https://github.com"

	requestTimeout = 30 * time.Second
	tries          = 4
)

// firstPause doubles with each try.
var firstPause = 250 * time.Millisecond

// hub is the GitHub that the worker's settings name. No link leads a request anywhere else.
type hub struct {
	api        *github.Client
	web, token string
}

type repository struct{ owner, name string }

func repositoryOf(fullName string) repository {
	owner, name, _ := strings.Cut(fullName, "/")
	return repository{owner, name}
}

func (r repository) String() string { return r.owner + "/" + r.name }

func newHub(site release.Site) (*hub, error) {
	web, err := address(site, webSetting, defaultWeb)
	if err != nil {
		return nil, err
	}
	// An Enterprise Server's token must not go to github.com because one of the two settings was left out.
	api := web + "/api/v3"
	if web == defaultWeb {
		api = defaultAPI
	}
	if api, err = address(site, apiSetting, api); err != nil {
		return nil, err
	}
	if site.Setting(webSetting) == "" && api != defaultAPI {
		return nil, fmt.Errorf("the worker has %s without %s: set that too, as in https://github.example.com", apiSetting, webSetting)
	}
	h := &hub{web: web, token: strings.TrimSpace(site.Env[tokenVariable])}
	options := []github.ClientOptionsFunc{github.WithURLs(&api, nil), github.WithHTTPClient(&http.Client{
		Timeout: requestTimeout,
		// To follow a redirect would be to send a write again, and the token with it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})}
	if h.token != "" {
		options = append(options, github.WithAuthToken(h.token))
	}
	h.api, err = github.NewClient(options...)
	return h, err
}

func address(site release.Site, setting, otherwise string) (string, error) {
	text := strings.TrimSuffix(cmp.Or(site.Setting(setting), otherwise), "/")
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("the worker's %s is not a plain HTTP address: unset it, or write it as in %s", setting, otherwise)
	}
	return text, nil
}

func (h *hub) credential() error {
	if h.token == "" {
		return fmt.Errorf("%s is not set: add it to the Target's secrets, or name it with --pass-env", tokenVariable)
	}
	return nil
}

func (h *hub) pullLink(repo repository, pull *github.PullRequest) string {
	return fmt.Sprintf("%s/%s/pull/%d", h.web, repo, pull.GetNumber())
}

func (h *hub) commitLink(repo repository, sha string) string {
	return fmt.Sprintf("%s/%s/commit/%s", h.web, repo, sha)
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (h *hub) commitOf(repo repository, link string) (sha string, ok bool) {
	sha, ok = strings.CutPrefix(link, h.commitLink(repo, ""))
	return sha, ok && commitID.MatchString(sha)
}

func (h *hub) pull(ctx context.Context, link string) (repository, *github.PullRequest, error) {
	named, ok := delegation.ParsePullRequest(link)
	repo := repositoryOf(named.Repo)
	if !ok || !strings.HasPrefix(strings.ToLower(link), strings.ToLower(h.web+"/"+named.Repo+"/pull/")) {
		return repo, nil, fmt.Errorf("%q is not a pull request on %s: correct the reference, or the worker's %s", link, h.web, webSetting)
	}
	pull, _, err := read(ctx, h, fmt.Sprintf("read the pull request %s#%d", repo, named.Number), func() (*github.PullRequest, *github.Response, error) {
		return h.api.PullRequests.Get(ctx, repo.owner, repo.name, named.Number)
	})
	return repo, pull, err
}

func (h *hub) defaultBranch(ctx context.Context, repo repository) (string, error) {
	found, _, err := read(ctx, h, "read the repository "+repo.String(), func() (*github.Repository, *github.Response, error) {
		return h.api.Repositories.Get(ctx, repo.owner, repo.name)
	})
	return found.GetDefaultBranch(), err
}

// read makes a request that changes nothing. The action completes "cannot …".
func read[T any](ctx context.Context, h *hub, action string, call func() (T, *github.Response, error)) (T, *github.Response, error) {
	var none T
	if err := h.credential(); err != nil {
		return none, nil, err
	}
	for try := 0; ; try++ {
		value, response, err := call()
		if err == nil {
			return value, response, nil
		}
		if failure := explain(err); !failure.passing() || !pause(ctx, try) {
			return none, nil, fmt.Errorf("cannot %s: %w", action, cmp.Or[error](ctx.Err(), failure))
		}
	}
}

// all reads every page of a list.
func all[T any](ctx context.Context, h *hub, action string, list func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var items []T
	for page := 1; ; page++ {
		more, response, err := read(ctx, h, action, func() ([]T, *github.Response, error) {
			return list(github.ListOptions{Page: page, PerPage: 100})
		})
		if err != nil {
			return nil, err
		}
		if items = append(items, more...); response.NextPage == 0 {
			return items, nil
		}
	}
}

// pause reports whether there is a try left, and it has waited for it.
func pause(ctx context.Context, try int) bool {
	if try >= tries-1 {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(firstPause << try):
		return true
	}
}

// apiError is an answer other than success. Status 0 is no answer.
type apiError struct {
	status  int
	message string
}

func explain(err error) *apiError {
	if answer, ok := errors.AsType[*github.ErrorResponse](err); ok {
		message := cmp.Or(answer.Message, http.StatusText(answer.Response.StatusCode))
		for _, detail := range answer.Errors {
			message += ", " + cmp.Or(detail.Message, detail.Field+" is "+detail.Code)
		}
		return &apiError{answer.Response.StatusCode, problem.Clip(message, 500)}
	}
	if moved, ok := errors.AsType[*github.RedirectionError](err); ok {
		return &apiError{moved.StatusCode, "it has moved"}
	}
	_, primary := errors.AsType[*github.RateLimitError](err)
	if _, secondary := errors.AsType[*github.AbuseRateLimitError](err); primary || secondary {
		return &apiError{http.StatusTooManyRequests, "the token's rate limit is spent"}
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return &apiError{message: err.Error()}
}

func (e *apiError) Error() string {
	remedy := "correct what it names"
	switch {
	case e.status == 0:
		return fmt.Sprintf("no answer came from GitHub (%s): check the worker's network and %s", e.message, apiSetting)
	case e.passing():
		remedy = "run again later"
	case e.status < http.StatusBadRequest:
		remedy = "use the repository's present name"
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden, e.status == http.StatusNotFound:
		remedy = "check the name, and that " + tokenVariable + " has the permission for this"
	}
	return fmt.Sprintf("GitHub answered %d (%s): %s", e.status, e.message, remedy)
}

// refused means that the request has had no effect.
func (e *apiError) refused() bool { return e.status != 0 && e.status < http.StatusInternalServerError }

func (e *apiError) passing() bool { return !e.refused() || e.status == http.StatusTooManyRequests }
