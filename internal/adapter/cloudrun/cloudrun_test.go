package cloudrun

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/release"
	"pinion/internal/testbed/fakerun"
)

func TestRemoval(t *testing.T) {
	b, _ := upgrading(t)
	identify := func() string {
		identity, err := b.open().Identify(t.Context())
		b.ok(err)
		return identity
	}
	first := identify()
	b.cloud.Refuse("DeleteService", codes.Aborted, 1)
	b.cloud.LoseReply(fakerun.DeleteService)
	b.ok(b.open().Remove(t.Context(), first))
	b.ok(b.open().Remove(t.Context(), first))
	if b.wrote("delete service api"); first == "" || identify() != "" {
		t.Fatalf("the identity went from %q to %q", first, identify())
	}

	b.release("create service api", "create revision $1")
	b.fails(b.open().Remove(t.Context(), first), "deleted and created again")
	b.wrote()
}

func TestCredentials(t *testing.T) {
	b, _ := upgrading(t)
	b.env[accessTokenVariable] = b.cloud.ReadToken
	_, err := b.write()
	b.fails(err, "PermissionDenied", "roles/run.developer")
	b.env[accessTokenVariable] = "expired"
	b.fails(b.previewError(), "Unauthenticated", "renew")
	clear(b.env)
	b.fails(b.previewError(), "there is no Google credential")
	for _, key := range []string{`{"private_key": hunter2`, `{"type": "authorized_user", "refresh_token": "hunter2"}`} {
		b.env[keyVariable] = key
		_, err := b.open().google.find()
		if b.fails(err, "not a service account's key"); strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("the error holds the key: %v", err)
		}
	}
	b.wrote()
}

func (b *bench) key(tokenURI string) string {
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	b.ok(err)
	key, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "pinion@shop", "token_uri": tokenURI,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	b.ok(err)
	return string(key)
}

func TestNoGoogleCredentialIsSentInTheClear(t *testing.T) {
	const refused = " would send a credential over plain http"
	b := newBench(t)
	google := identity{site: release.Site{Env: map[string]string{keyVariable: b.key("http://tokens.invalid")}, Setting: func(string) string { return "" }}}
	_, err := google.accessToken(t.Context())
	b.fails(err, "(token_uri)"+refused)
	_, err = google.idToken(t.Context(), "audience")
	b.fails(err, "(token_uri)"+refused)
	_, err = (&service{spec: b.spec}).fetch(t.Context(), "http://api.invalid/health", "planted")
	b.fails(err, "the service's URL"+refused)
}

func TestServiceAccountKeyGivesMaskedTokens(t *testing.T) {
	b := newBench(t)
	b.cloud.IDToken = "e30.e30.c2ln"
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token": %q, "id_token": %q, "expires_in": 3600}`, b.cloud.WriteToken, b.cloud.IDToken)
	}))
	defer tokens.Close()
	b.env = map[string]string{keyVariable: b.key(tokens.URL)}
	b.cloud.Private()
	b.release("create service api", "create revision $1")
	if !slices.Contains(b.masked, b.cloud.WriteToken) || !slices.Contains(b.masked, b.cloud.IDToken) {
		t.Fatalf("masked only %q", b.masked)
	}
}

func TestPrivateAndPublic(t *testing.T) {
	b, _ := upgrading(t)
	b.cloud.Private()
	_, err := b.write()
	b.fails(err, "nothing was changed", "there is no ID token")
	b.wrote()
	b.env[idTokenVariable] = "another's"
	_, err = b.write()
	b.fails(err, "roles/run.invoker")
	b.wrote("create revision $2", tagging, tagging)
	b.env[idTokenVariable] = b.cloud.IDToken
	b.release("update service api", "shift traffic $2=100")

	delete(b.env, idTokenVariable)
	b.spec.Public = new(true)
	b.differs("public: false > true")
	b.stands(b.release("update service api"), 1, "revision $2 serves all traffic, and public is set as declared")

	b.spec.Public = new(false)
	_, err = b.write()
	b.fails(err, "nothing was changed", "there is no ID token")
	b.wrote()
}

func TestRedirectIsNotHealth(t *testing.T) {
	b := newBench(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/sign-in" {
			http.Redirect(w, r, "/sign-in", http.StatusFound)
		}
	}))
	defer site.Close()
	b.fails(b.open().probe(t.Context(), site.URL, nil), "answered 302")
}

func TestImageIsCheckedBeforeAnyWrite(t *testing.T) {
	b := newBench(t)
	good := b.spec.Image
	b.spec.Image = good[:len(good)-64] + strings.Repeat("0", 64)
	b.fails(b.previewError(), "the registry has no image", "correct the digest")
	_, err := b.open().Write(t.Context(), release.Preview{})
	b.fails(err, "the registry has no image")

	b.spec.Image = b.cloud.Index(t, "api", "arm64")
	b.fails(b.previewError(), "build it for linux/amd64")

	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer liar.Close()
	b.spec.Image = strings.TrimPrefix(liar.URL, "http://") + "/" + path.Base(good)
	b.fails(b.previewError(), "does not match")

	b.spec.Image = good
	b.cloud.ThrottleRegistry(backoff.Tries)
	b.fails(b.previewError(), "429")
	b.cloud.RegistryLogin("robot", "hunter2")
	b.env["REGISTRY_USERNAME"], b.env["REGISTRY_PASSWORD"] = "robot", "hunter2"
	b.blocked("it is not public", "remote repository")
}

func TestOnlyRegistriesThatCloudRunPullsFrom(t *testing.T) {
	b := newBench(t)
	s := b.open()
	s.api.standIn = false
	_, err := s.Preview(t.Context())
	b.fails(err, "cannot have an image from 127.0.0.1:")
	for image, want := range map[string]bool{
		"gcr.io/a/b": true, "mirror.gcr.io/a/b": true, "europe-west1-docker.pkg.dev/a/b/c": true, "docker.io/a/b": true, "library/nginx": true,
		"ghcr.io/a/b": true, "quay.io/a/b": false, "europe-npm.pkg.dev/a/b": false, "gcr.io.example.com/a": false, "ghcr.io:5000/a/b": false,
	} {
		repository, err := name.NewRepository(image)
		if b.ok(err); s.api.pullsFrom(repository.RegistryStr()) != want {
			t.Errorf("%s: want %t", image, want)
		}
	}
}

func TestOnlyGoogleGetsTheGoogleToken(t *testing.T) {
	b := newBench(t)
	for host, google := range map[string]bool{
		"gcr.io": true, "eu.gcr.io": true, "europe-docker.pkg.dev": true,
		"notgcr.io": false, "gcr.io.example.com": false, "mypkg.dev": false, "registry.example.com": false,
	} {
		login, err := b.open().registryLogin(t.Context(), host)
		b.ok(err)
		if config, _ := login.Authorization(); (config.Password == b.cloud.WriteToken) != google {
			t.Errorf("%s gets %+v", host, config)
		}
	}
}

func TestUnknownOutputs(t *testing.T) {
	b, old := upgrading(t)
	b.spec.Image = release.Hole("repository") + "/" + path.Base(old)
	b.spec.Health.Path, b.env[idTokenVariable] = "/healthz", b.cloud.IDToken
	b.differs(`image: "` + old + `" > "` + b.spec.Image + `"`)
	if w := b.preview().Warnings; len(w) != 2 || !strings.Contains(w[0], "waits for an output") || !strings.Contains(w[1], "end in z") {
		t.Errorf("warned %q", w)
	}
	b.spec.Image, b.spec.Env = old, map[string]string{"HOST": release.Hole("host")}
	_, err := b.write()
	b.fails(err, "an output that has no value")
	b.wrote()
}

func TestEndpointIsAHostAndPort(t *testing.T) {
	b := newBench(t)
	b.settings[endpointSetting] = "http://" + b.settings[endpointSetting]
	_, err := b.tryOpen()
	b.fails(err, "not a host and port")
}

func TestDelay(t *testing.T) {
	for err, want := range map[error]time.Duration{
		busy{retryAfter: "7"}:               7 * time.Second,
		busy{retryAfter: "7000"}:            endpoint.LongestPause,
		status.Error(codes.Unavailable, ""): 4 * backoff.First,
	} {
		if got := delay(err, 2); got != want {
			t.Errorf("%#v waits %s, want %s", err, got, want)
		}
	}
}
