package worker

import (
	"testing"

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
