package forges

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

func TestOnlyADemandForALoginMeansPrivate(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusFound, http.StatusForbidden, http.StatusNotFound, http.StatusBadGateway} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.WriteHeader(status); r.Header.Get("Authorization") != "" {
				t.Error("a credential was sent")
			}
		}))
		s, location := got(fromLine("=gitea _TOKEN=t _URL="+server.URL)), "http://user:token@"+server.Listener.Addr().String()+"/team/shop"
		if private := s.IsPrivate(t.Context(), location); private != (status == http.StatusUnauthorized) {
			t.Errorf("after %d, private is %t", status, private)
		}
		if server.Close(); s.IsPrivate(t.Context(), location) {
			t.Errorf("after %d and then no answer, it is private", status)
		}
	}
}

func TestTheAddressOfARepositoryOverHTTP(t *testing.T) {
	for _, c := range [][3]string{
		{"=gitea _URL=https://example.com", "https://bot:token@git.example.com:8443/below/team/shop/", "https://git.example.com:8443/below/team/shop.git"},
		{"=github", "git@github.com:team/shop.git", "https://github.com/team/shop.git"},
		{"=github _URL=https://api.github.com", "git@github.com:team/shop.git", "https://github.com/team/shop.git"},
		{"=gitlab _URL=https://example.com/lab/api/v4/", "ssh://git@ssh.example.com:2222/a/b/shop", "https://example.com/lab/a/b/shop.git"},
	} {
		if address := got(fromLine(c[0] + " _TOKEN=t")).cloneAddress(*got(transport.NewEndpoint(c[1]))); address != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], address, c[2])
		}
	}
}
