package gitops

import (
	"encoding/json"
	"slices"
	"testing"
	"testing/fstest"

	"code.gitea.io/sdk/gitea"

	"pinion/internal/rules/delegation"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/inventory"
	"pinion/internal/testbed"
	"pinion/internal/testbed/fakeforge"
	"pinion/internal/testbed/fakelab"
	"pinion/internal/testbed/giteahost"
)

type otherForge interface {
	Commit(branch string, files map[string]string) string
	MergeAs(as forge.Login, number int, style testbed.MergeStyle) string
}

func rigFor(t *testing.T, kind forge.Kind, repo, token string, settings map[string]string) *rig {
	return &rig{
		T: t, settings: settings, token: token, key: "first", files: fstest.MapFS{"vpc/main.tf": {Data: []byte("name = shop")}},
		spec: delegation.GitOpsSpec{Forge: kind, Repo: repo, Template: "vpc", Path: "vpcs/shop", Check: "apply", OutputsFile: "out/shop #1.json"},
	}
}

func (r *rig) goesFromTemplateToOutputs(host otherForge, link string, setCheck func(commit string, state forge.State)) {
	if err := r.open().Check(r.Context()); err != nil {
		r.Fatal(err)
	}
	r.starts(link)
	r.starts(link)
	// This is a second worker that looked before the first had opened it.
	p := r.open().(*provider)
	repo, base, _ := p.base(r.Context())
	if got, err := p.propose(r.Context(), repo, forge.Proposal{Title: "Again", Head: p.branch, Base: base}); got != link {
		r.Errorf("proposing again gave %q, %v", got, err)
	}
	r.stands(link, inventory.WaitingExternal, "waits to be merged")
	commit := host.MergeAs(giteahost.Owner, 1, testbed.MergeCommit)
	r.stands(link, inventory.BuildingExternal, "has not started")
	setCheck(commit, forge.Pending)
	r.stands(link, inventory.BuildingExternal, "is running")
	setCheck(commit, forge.Failure)
	r.stands(link, inventory.Error, "ended as fail")
	setCheck(commit, forge.Success)
	r.stands(link, inventory.Unknown, "404")
	host.Commit("main", map[string]string{r.spec.OutputsFile: `{"id": "vpc-1"}`})
	if got, _ := json.Marshal(r.stands(link, inventory.Healthy, "has passed").Outputs); string(got) != `{"id":"vpc-1"}` {
		r.Errorf("outputs are %s", got)
	}
	if got, err := r.open().Find(r.Context()); got != link {
		r.Errorf("with its branch deleted, Find gave %q, %v", got, err)
	}
	r.key = "of a request for the same files"
	r.starts(link)

	r.spec.Base = "prod"
	r.fails(r.open().Check(r.Context()), "cannot find the branch prod")
	named, _ := delegation.ParsePullRequest(link)
	r.spec, r.reference = delegation.GitOpsSpec{Forge: named.Forge, Repo: named.Repo}, link
	r.stands("", inventory.Healthy, "is merged")
	r.token = ""
	r.stands("", inventory.Unknown, services[named.Forge].Token+" is not set")
}

func TestOnGitea(t *testing.T) {
	t.Parallel()
	host := giteahost.Start(t)
	repo := host.Repo(t, "network")
	repo.AddWriter(giteahost.Bot)
	r := rigFor(t, forge.Gitea, repo.Name(), host.Token(t, giteahost.Bot), map[string]string{"PINION_GITEA_URL": host.URL})
	r.goesFromTemplateToOutputs(repo, host.URL+"/platform/network/pulls/1", func(commit string, state forge.State) { repo.SetStatus(commit, "apply", state) })

	// This is how Forgejo, and older releases of Gitea, report a job of their Actions that was skipped.
	r.spec.Check, r.token = "apply", host.Token(t, giteahost.Bot)
	owner := host.As(t, giteahost.Owner)
	pull, _, err := owner.GetPullRequest("platform", "network", 1)
	if err == nil {
		_, _, err = owner.CreateStatus("platform", "network", *pull.MergedCommitID,
			gitea.CreateStatusOption{Context: "apply", State: gitea.StatusSuccess, Description: "Has been skipped"})
	}
	if err != nil {
		t.Fatal(err)
	}
	r.stands("", inventory.Error, "ended as skipped")

	r.settings = nil
	_, err = r.tryOpen()
	r.fails(err, "the worker has no PINION_GITEA_URL")
}

func TestOnGitLab(t *testing.T) {
	t.Parallel()
	lab := fakelab.Start(t)
	lab.LoseReply(fakeforge.OpenPull)
	r := rigFor(t, forge.GitLab, fakelab.Repo, fakelab.WriteToken, lab.Settings())
	r.goesFromTemplateToOutputs(lab, lab.URL(1), func(commit string, state forge.State) {
		lab.AddPipeline(commit, "main", map[string]string{"apply": map[forge.State]string{forge.Pending: "manual", forge.Failure: "failed", forge.Success: "success"}[state]})
		lab.AddPipeline(commit, "another-branch", map[string]string{"apply": "success"})
	})
	if got := lab.Writes(); !slices.Equal(got, []string{"push pinion/first", "open pull request pinion/first"}) {
		t.Errorf("wrote %q", got)
	}
}
