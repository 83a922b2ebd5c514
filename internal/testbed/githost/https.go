package githost

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"
)

// HTTPS serves a bare repository or a checkout through `git http-backend`, and a checkout's Git LFS files.
// Any user name goes with the token.
func HTTPS(t testing.TB, repoDir string) Remote {
	t.Helper()
	h, program, quiet := newHost(t, repoDir), gitProgram(t), log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		name, rest, _ := strings.Cut(r.URL.Path[1:], "/")
		object, isLFS := strings.CutPrefix(rest, "info/lfs/objects/")
		switch dir := h.dir("/" + name); {
		case !h.admits(password):
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "wrong credentials", http.StatusUnauthorized)
		case dir == "":
			http.NotFound(w, r)
		case isLFS:
			serveLFS(w, r, dir, object)
		default:
			(&cgi.Handler{
				Path: program, Args: []string{"http-backend"}, Root: "/" + name, Logger: quiet, Stderr: io.Discard,
				Env: append(serverEnv(), "GIT_PROJECT_ROOT="+dir, "GIT_HTTP_EXPORT_ALL=1"),
			}).ServeHTTP(w, r)
		}
	}))
	token := Remote{host: h}.Renew()
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := writeFile(t, "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return Remote{
		URL:   server.URL + served,
		Env:   []string{"PINION_GIT_TOKEN=" + token, "GIT_SSL_CAINFO=" + authority},
		Token: token,
		host:  h,
	}
}

func (h *host) admits(password string) bool {
	h.note(password)
	h.mu.Lock()
	defer h.mu.Unlock()
	return password == h.token
}

// Renew lets the token for HTTPS expire, and returns the next.
func (r Remote) Renew() string {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.host.token = "token-" + rand.Text()
	return r.host.token
}
