package worker

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"

	"pinion/internal/rules/target"
	"pinion/internal/testbed/giteahost"
)

func TestARepositoryIsPrivateUntilItIsMadePublic(t *testing.T) {
	host := giteahost.Start(t)
	repo := host.Repo(t, "shop")
	for name, value := range repo.WorkerSettings() {
		t.Setenv(name, value)
	}
	f, err := openForge(nil, map[target.Project]string{"http": repo.PushURL(giteahost.Owner), "ssh": "git@127.0.0.1:" + repo.Name()})
	if err != nil {
		t.Fatal(err)
	}
	if !f.private(t.Context(), "http") || !f.private(t.Context(), "ssh") || f.private(t.Context(), "unknown") {
		t.Fatal("just the two projects should be private")
	}
	if _, _, err := host.As(t, giteahost.Owner).EditRepo(string(giteahost.Owner), "shop", gitea.EditRepoOption{Private: new(false)}); err != nil {
		t.Fatal(err)
	}
	for project, v := range f.visibilities {
		if !v.private(t.Context(), v.asked) || v.private(t.Context(), v.asked.Add(visibilityLife)) {
			t.Errorf("%s: the answer should be kept for a while, and then be public", project)
		}
	}
}

func TestOnlyADemandForALoginMeansPrivate(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusFound, http.StatusForbidden, http.StatusNotFound, http.StatusBadGateway} {
		forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.WriteHeader(status); r.Header.Get("Authorization") != "" {
				t.Error("a credential was sent")
			}
		}))
		v := &visibility{address: cloneAddress("http://user:token@"+forge.Listener.Addr().String()+"/team/shop", "")}
		if got := v.private(t.Context(), time.Now()); got != (status == http.StatusUnauthorized) {
			t.Errorf("after %d, private is %t", status, got)
		}
		if forge.Close(); v.private(t.Context(), v.asked.Add(visibilityLife)) {
			t.Errorf("after %d and then no answer, it is private", status)
		}
	}
}

func TestTheAddressOfARepositoryOverHTTP(t *testing.T) {
	for _, c := range [][3]string{
		{"https://bot:token@git.example.com:8443/below/team/shop/", "", "https://git.example.com:8443/below/team/shop.git"},
		{"git@github.com:team/shop.git", "https://api.github.com", "https://github.com/team/shop.git"},
		{"ssh://git@ssh.example.com:2222/a/b/shop", "https://example.com/lab/api/v4/", "https://example.com/lab/a/b/shop.git"},
	} {
		if got := cloneAddress(c[0], c[1]); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}
