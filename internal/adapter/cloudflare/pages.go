package cloudflare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/change"
	"pinion/internal/rules/release"
)

const (
	codeNoProject = 8000007
	// deployTimeout is generous: a deployment of uploaded files takes seconds, but may queue behind builds.
	deployTimeout = 10 * time.Minute
)

type pages struct {
	service
	spec    release.PagesSpec
	content *content
}

// OpenPages is the release.Opener of Pages.
func OpenPages(site release.Site, unit release.Unit) (release.Service, error) {
	s, spec, err := open[release.PagesSpec](site, unit)
	if err != nil {
		return nil, err
	}
	return &pages{service: s, spec: spec}, nil
}

type project struct {
	ID, Subdomain string
	Domains       []string
	Live          deployment                         `json:"canonical_deployment"`
	Functions     bool                               `json:"uses_functions"`
	Configs       struct{ Production pagesSettings } `json:"deployment_configs"`
}

func (p project) settings() pagesSettings { return p.Configs.Production }

func (p project) url() string {
	if p.Subdomain == "" {
		return ""
	}
	return "https://" + p.Subdomain
}

type deployment struct {
	ID      string
	Stage   struct{ Name, Status string } `json:"latest_stage"`
	Trigger struct {
		Metadata struct {
			Message string `json:"commit_message"`
		}
	} `json:"deployment_trigger"`
	// Functions is nil if the API does not say.
	Functions *bool `json:"uses_functions"`
	// fields hold, among the rest, what the API shows of the settings that the deployment got.
	fields pagesSettings
}

func (d *deployment) UnmarshalJSON(data []byte) error {
	type plain deployment
	return errors.Join(json.Unmarshal(data, (*plain)(d)), json.Unmarshal(data, &d.fields))
}

// tag is kept as the commit message, since the documented API does not give the manifest back.
func (d deployment) tag() string {
	if word, _, _ := strings.Cut(d.Trigger.Metadata.Message, " "); d.ID == "" || strings.HasPrefix(word, tagPrefix) {
		return word
	}
	return foreign
}

func (d deployment) succeeded() bool { return d.Stage.Name == "deploy" && d.Stage.Status == "success" }

func (d deployment) failed() bool {
	return d.Stage.Status == "failure" || d.Stage.Status == "canceled" || d.Stage.Status == "skipped"
}

func (p *pages) projects() string { return accountPath(p.spec.Account) + "/pages/projects" }
func (p *pages) path() string     { return p.projects() + "/" + url.PathEscape(p.spec.Project) }

// find gives the zero project if there is none.
func (p *pages) find(ctx context.Context) (found project, err error) {
	if err = p.get(ctx, "read the project", p.path(), &found); hasCode(err, codeNoProject) {
		return project{}, nil
	}
	return found, err
}

func (p *pages) look(ctx context.Context) (found project, d differences, err error) {
	if found, err = p.find(ctx); err == nil {
		err = p.load(ctx)
	}
	var recent []deployment
	if err == nil && found.ID != "" && p.content.functions {
		recent, err = p.recent(ctx)
	}
	if err == nil {
		err = cmp.Or(p.refuseLoss(found), p.refuseUnreleased(found, recent))
	}
	if err != nil {
		return found, nil, err
	}
	d.compare("content", shown(found.Live.tag()), shown(p.content.tag))
	if live := found.Live.Functions; live != nil {
		d.compare("functions", strconv.FormatBool(*live), strconv.FormatBool(p.content.functions))
	} else if found.Live.ID == "" && p.content.functions {
		d.compare("functions", "", "true")
	}
	return found, slices.Concat(d, p.compatibility(found.settings()), pagesLost(found, recent)), nil
}

func (p *pages) Preview(ctx context.Context) (release.Preview, error) {
	found, d, err := p.look(ctx)
	if err != nil {
		return release.Preview{}, err
	}
	return p.preview(found.ID != "", d, found.url()), nil
}

func (p *pages) Write(ctx context.Context, previewed release.Preview) (written release.Written, err error) {
	found, d, err := p.look(ctx)
	before := found.settings()
	if err == nil && found.ID == "" {
		if found, err = p.create(ctx); err == nil {
			written.Summary = "the project is created"
		}
	}
	written.Facts = facts(found.url())
	if err != nil || len(d) == 0 && len(previewed.Changes) == 0 {
		return written, err
	}
	if len(p.compatibility(found.settings())) > 0 {
		if err := p.configure(ctx, found.settings()); err != nil {
			return written, err
		}
		written.Summary = cmp.Or(written.Summary, "the compatibility settings are changed for the next deployment")
	}
	live := found.Live
	if len(d) > 0 {
		if live, err = p.deploy(ctx, found.Live); err == nil {
			err = p.await(ctx, live)
		}
		if err != nil {
			return written, err
		}
	}
	written.Done, written.Summary = []change.Address{p.unit.Address()}, fmt.Sprintf("deployment %.8s is live", live.ID)
	if len(before) == 0 {
		return written, nil
	}
	return written, p.checkKept(ctx, before)
}

func (p *pages) create(ctx context.Context) (made project, err error) {
	p.logf("creating the project")
	body := jsonPayload(map[string]string{"name": p.spec.Project, "production_branch": "main"})
	err = p.write(ctx, request{action: "create the project", method: http.MethodPost, path: p.projects(), body: body}, &made,
		func(ctx context.Context) (_ bool, err error) {
			made, err = p.find(ctx)
			return made.ID != "", err
		})
	return made, err
}

// recent are the newest production deployments, the newest first.
func (p *pages) recent(ctx context.Context) (list []deployment, err error) {
	err = p.get(ctx, "list its deployments", p.path()+"/deployments?env=production", &list)
	return list, err
}

// deploy gives a deployment of the content that is live or under way, starting one only if there is none but the one to replace.
func (p *pages) deploy(ctx context.Context, replaced deployment) (made deployment, err error) {
	var last deployment
	if list, err := p.recent(ctx); err != nil {
		return made, err
	} else if len(list) > 0 {
		last = list[0]
	}
	if last.tag() == p.content.tag && !last.failed() && last.ID != replaced.ID {
		if !last.succeeded() {
			return last, nil
		}
		// Either it has only just finished, or somebody has rolled it back.
		if live, err := settle(ctx, p.serves(last)); live || err != nil {
			return last, err
		}
	}
	manifest := p.content.manifest()
	if err := p.uploadAssets(ctx, manifest); err != nil {
		return made, err
	}
	p.logf("deploying %s", p.content.tag)
	r := request{action: "start a deployment", method: http.MethodPost, path: p.path() + "/deployments", body: p.form(manifest)}
	err = p.write(ctx, r, &made, func(ctx context.Context) (bool, error) {
		list, err := p.recent(ctx)
		for _, made = range list {
			if made.ID == last.ID || made.tag() == p.content.tag {
				return made.ID != last.ID, err
			}
		}
		return false, err
	})
	return made, err
}

func (p *pages) serves(d deployment) evidence {
	return func(ctx context.Context) (bool, error) {
		found, err := p.find(ctx)
		return found.Live.ID == d.ID, err
	}
}

func (p *pages) await(ctx context.Context, d deployment) (err error) {
	ctx, cancel := context.WithTimeout(ctx, deployTimeout)
	defer cancel()
	for try := 0; err == nil && !d.succeeded(); try++ {
		if d.failed() {
			return fmt.Errorf("the deployment %.8s ended in %s at its %s stage, and the site is as before: read its log in Cloudflare's dashboard", d.ID, d.Stage.Status, d.Stage.Name)
		}
		_ = endpoint.Sleep(ctx, backoff.Delay(min(try, 4), 0)) // The read reports a cancellation.
		err = p.get(ctx, "read the deployment", p.path()+"/deployments/"+d.ID, &d)
	}
	var live bool
	if err == nil {
		live, err = settle(ctx, p.serves(d))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w: deployment %.8s has started and may go live (%w): apply again, which waits for it", release.ErrUnknown, d.ID, err)
	case !live:
		return errors.New("its deployment succeeded, but another one is live: find out who else deploys it, and apply again")
	}
	return nil
}

func (p *pages) Verify(ctx context.Context) error {
	_, d, err := p.look(ctx)
	if err != nil {
		return err
	}
	return p.verify(ctx, d, p.spec.Health)
}
