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

// HTTPS serves a bare repository or a checkout through `git http-backend`. Any user name goes with the token.
func HTTPS(t testing.TB, repoDir string) Remote {
	t.Helper()
	token, quiet := "token-"+rand.Text(), log.New(io.Discard, "", 0)
	backend := &cgi.Handler{
		Path: gitProgram(t), Args: []string{"http-backend"}, Root: served, Logger: quiet, Stderr: io.Discard,
		Env: append(serverEnv(), "GIT_PROJECT_ROOT="+absolute(t, repoDir), "GIT_HTTP_EXPORT_ALL=1"),
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != token:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "wrong credentials", http.StatusUnauthorized)
		case !strings.HasPrefix(r.URL.Path, served+"/"):
			http.NotFound(w, r)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := writeFile(t, "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return Remote{
		URL:   server.URL + served,
		Env:   []string{"PINION_GIT_TOKEN=" + token, "GIT_SSL_CAINFO=" + authority},
		Token: token,
	}
}
