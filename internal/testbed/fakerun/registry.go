package fakerun

import (
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Image pushes a random image, and returns its reference by digest.
func (s *Server) Image(t testing.TB, repository string) string {
	t.Helper()
	image := randomImage(t)
	return s.push(t, repository, image, image)
}

// Index pushes an index with one random Linux image for an architecture, and returns its reference by digest.
func (s *Server) Index(t testing.TB, repository, architecture string) string {
	t.Helper()
	image := randomImage(t)
	platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
	return s.push(t, repository, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: platform}), image)
}

func randomImage(t testing.TB) v1.Image {
	t.Helper()
	image, err := random.Image(64, 1)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

type manifest interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

// push notes the image that a revision made from the manifest runs, and reports.
func (s *Server) push(t testing.TB, repository string, pushed, runs manifest) string {
	t.Helper()
	reference := func(m manifest) name.Digest {
		hash, err := m.Digest()
		if err != nil {
			t.Fatal(err)
		}
		ref, err := name.NewDigest(strings.TrimPrefix(s.registry.URL, "http://") + "/" + repository + "@" + hash.String())
		if err != nil {
			t.Fatal(err)
		}
		return ref
	}
	ref, member := reference(pushed), reference(runs)
	if err := remote.Push(ref, pushed); err != nil {
		t.Fatal(err)
	}
	defer s.lock()()
	s.resolved[ref.String()] = member.String()
	return ref.String()
}

// RegistryLogin makes the registry demand a login. Push the images first.
func (s *Server) RegistryLogin(username, password string) {
	defer s.lock()()
	s.login = username + ":" + password
}

// ThrottleRegistry answers the next n requests for a manifest with 429.
func (s *Server) ThrottleRegistry(n int) {
	defer s.lock()()
	s.registryBusy = n
}

func (s *Server) registryHandler() http.Handler {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		username, password, _ := r.BasicAuth()
		switch {
		case s.login != "" && s.login != username+":"+password:
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		case s.registryBusy > 0 && strings.Contains(r.URL.Path, "/manifests/"):
			s.registryBusy--
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			inner.ServeHTTP(w, r)
		}
	})
}
