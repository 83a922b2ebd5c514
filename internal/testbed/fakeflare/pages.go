package fakeflare

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Site is one deployment of a Pages project.
type Site struct {
	Deployment, Commit, Message string
	// Files and Types go by the path, such as /index.html.
	Files, Types map[string]string
	// Control holds _headers, _redirects and their like.
	Control map[string]string
}

type asset struct {
	Key      string
	Value    []byte
	Base64   bool
	Metadata struct{ ContentType string }
}

type stage struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

type deployment struct {
	Site
	// stages are the present one and those to come. Each look at the deployment moves it on by one.
	stages []stage
}

type project struct {
	id, name    string
	assets      map[string]asset
	deployments []*deployment
	live        *deployment
}

func (p *project) token() string { return "fakeflare-upload-" + p.id }

// Site is the deployment that is live, if there is one.
func (s *Server) Site(name string) (Site, bool) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	if p := s.projects[name]; p != nil && p.live != nil {
		return p.live.Site, true
	}
	return Site{}, false
}

// RollBack makes a project's first deployment live again, as its dashboard would.
func (s *Server) RollBack(name string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.projects[name].live = s.projects[name].deployments[0]
}

// FailDeployment makes the next Pages deployment start, and end in failure.
func (s *Server) FailDeployment() {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.doomed = true
}

func (s *Server) uploadingTo(r *http.Request) *project {
	for _, p := range s.projects {
		if bearer(r) == p.token() {
			return p
		}
	}
	return nil
}

func (s *Server) pagesEndpoints() []endpoint {
	const all, one = " /accounts/{account}/pages/projects", " /accounts/{account}/pages/projects/{name}"
	existing := func(handle func(*http.Request, *project) reply) func(*http.Request) reply {
		return func(r *http.Request) reply {
			if p := s.projects[r.PathValue("name")]; p != nil {
				return handle(r, p)
			}
			return refuse(http.StatusNotFound, 8000007, "Project not found.")
		}
	}
	return []endpoint{
		{"POST" + all, CreateProject, s.postProject},
		{"GET" + one, Read, existing(func(_ *http.Request, p *project) reply { return ok(p.shown()) })},
		{"DELETE" + one, DeleteProject, existing(s.deleteProject)},
		{"GET" + one + "/upload-token", Read, existing(func(_ *http.Request, p *project) reply { return ok(object{"jwt": p.token()}) })},
		{"GET" + one + "/deployments", Read, existing(func(r *http.Request, p *project) reply { return ok(page(r, p.deployments, (*deployment).shown)) })},
		{"GET" + one + "/deployments/{id}", Read, existing(s.getDeployment)},
		{"POST" + one + "/deployments", DeployPages, existing(s.postSite)},
		{"POST /pages/assets/check-missing", Read, s.checkMissing},
		{"POST /pages/assets/upload", UploadAssets, s.postAssets},
		{"POST /pages/assets/upsert-hashes", Read, func(*http.Request) reply { return ok(nil) }},
	}
}

func (p *project) shown() object {
	shown := object{"id": p.id, "name": p.name, "subdomain": p.name + ".pages.dev", "canonical_deployment": nil}
	if p.live != nil {
		shown["canonical_deployment"] = p.live.shown()
	}
	return shown
}

func (d *deployment) shown() object {
	return object{
		"id": d.Deployment, "environment": "production", "latest_stage": d.stages[0],
		"deployment_trigger": object{"type": "ad_hoc", "metadata": object{"commit_hash": d.Commit, "commit_message": d.Message}},
	}
}

func invalid(what string) reply { return refuse(http.StatusBadRequest, 8000006, "Invalid "+what) }

func (s *Server) postProject(r *http.Request) reply {
	var body map[string]string
	if json.NewDecoder(r.Body).Decode(&body) != nil || body["name"] == "" || body["production_branch"] == "" {
		return invalid("project")
	}
	if s.projects[body["name"]] != nil {
		return refuse(http.StatusConflict, 8000002, "A project with this name exists")
	}
	p := &project{id: s.newID(), name: body["name"], assets: map[string]asset{}}
	s.projects[p.name] = p
	return s.wrote(CreateProject, p.name, p.shown())
}

func (s *Server) deleteProject(_ *http.Request, p *project) reply {
	delete(s.projects, p.name)
	return s.wrote(DeleteProject, p.name, nil)
}

func (s *Server) checkMissing(r *http.Request) reply {
	var body struct{ Hashes []string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Hashes == nil {
		return invalid("hashes")
	}
	assets := s.uploadingTo(r).assets
	return ok(slices.DeleteFunc(body.Hashes, func(key string) bool { return assets[key].Key != "" }))
}

func (s *Server) postAssets(r *http.Request) reply {
	var batch []asset
	if json.NewDecoder(r.Body).Decode(&batch) != nil || slices.ContainsFunc(batch, func(a asset) bool { return !a.Base64 || len(a.Key) != 32 }) {
		return invalid("assets")
	}
	p := s.uploadingTo(r)
	for _, a := range batch {
		p.assets[a.Key] = a
	}
	return s.wrote(UploadAssets, fmt.Sprint(p.name, " ", len(batch)), nil)
}

func (s *Server) postSite(r *http.Request, p *project) reply {
	parts, _, err := readForm(r)
	var manifest map[string]string
	if err != nil || json.Unmarshal([]byte(parts["manifest"]), &manifest) != nil {
		return invalid("manifest")
	}
	d := &deployment{
		Site: Site{
			Deployment: s.newID(), Commit: parts["commit_hash"], Message: parts["commit_message"],
			Files: map[string]string{}, Types: map[string]string{}, Control: map[string]string{},
		},
		stages: []stage{{"queued", "active"}, {"build", "success"}, {"deploy", "success"}},
	}
	for name, key := range manifest {
		a, uploaded := p.assets[key]
		if !uploaded || !strings.HasPrefix(name, "/") {
			return invalid("asset " + name)
		}
		d.Files[name], d.Types[name] = string(a.Value), a.Metadata.ContentType
	}
	for name, text := range parts {
		if strings.HasPrefix(name, "_") {
			d.Control[name] = text
		}
	}
	if s.doomed {
		d.stages[2].Status, s.doomed = "failure", false
	}
	p.deployments = append(p.deployments, d)
	return s.wrote(DeployPages, p.name, d.shown())
}

func (s *Server) getDeployment(r *http.Request, p *project) reply {
	i := slices.IndexFunc(p.deployments, func(d *deployment) bool { return d.Deployment == r.PathValue("id") })
	if i < 0 {
		return refuse(http.StatusNotFound, 8000009, "No such deployment")
	}
	d := p.deployments[i]
	if len(d.stages) > 1 {
		if d.stages = d.stages[1:]; d.stages[0] == (stage{"deploy", "success"}) {
			p.live = d
		}
	}
	return ok(d.shown())
}
