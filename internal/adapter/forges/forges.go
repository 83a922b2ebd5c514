// Package forges reads a worker's settings for its forge, and chooses the adapter.
package forges

import (
	"context"
	"net/http"

	"pinion/internal/adapter/forges/gitea"
	"pinion/internal/adapter/forges/github"
	"pinion/internal/adapter/forges/gitlab"
	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

type adapter interface {
	forge.Forge
	forge.Repository
	Rights(context.Context) (forge.Rights, error)
	Hooks(context.Context) ([]forge.Hook, error)
}

func connect(kind forge.Kind, access rest.Access, app *github.App) (adapter, error) {
	switch kind {
	case forge.GitLab:
		return gitlab.Open(access)
	case forge.Gitea:
		return gitea.Open(access)
	}
	return github.Open(access, app)
}

// OpenRepository is for the gitops provider, which brings its own address and token. It makes no request.
func OpenRepository(kind forge.Kind, access rest.Access) (forge.Repository, error) {
	return connect(kind, access, nil)
}

// Open finds the repository at the forge from the worker's --repo. It makes no request. Keep the result: it remembers
// what it has read, and how long the forge has asked it to wait.
func (s *Settings) Open(location string) (forge.Forge, error) { return s.open(location) }

func (s *Settings) open(location string) (_ adapter, err error) {
	access := s.access
	if access.Repo, err = s.repoAt(location); err != nil {
		return nil, err
	}
	return connect(s.Kind, access, s.app)
}

// ReadEvent checks a webhook's signature, and says what to poll. Its only error is forge.ErrUnsigned.
func (s *Settings) ReadEvent(header http.Header, body []byte) (forge.Hint, error) {
	switch {
	case s.HookSecret == "":
		return forge.Hint{}, forge.ErrUnsigned
	case s.Kind == forge.GitLab:
		return gitlab.ReadEvent(s.HookSecret, header, body)
	case s.Kind == forge.Gitea:
		return gitea.ReadEvent(s.HookSecret, header, body)
	}
	return github.ReadEvent(s.HookSecret, header, body)
}
