package fakeflare

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
)

// Worker is one version of a Worker.
type Worker struct {
	Version, Tag, Main, CompatibilityDate string
	CompatibilityFlags                    []string
	// Modules and ModuleTypes go by the module's name.
	Modules, ModuleTypes map[string]string
	Bindings             map[string]Binding
}

// Binding is a var (of the type plain_text), a secret (secret_text) or anything else that a Worker is given.
type Binding struct{ Type, Text string }

type share struct {
	Version    string  `json:"version_id"`
	Percentage float64 `json:"percentage"`
}

type script struct {
	identity string
	versions []Worker
	traffic  []share
}

func (sc *script) version(id string) (Worker, bool) {
	i := slices.IndexFunc(sc.versions, func(v Worker) bool { return v.Version == id })
	if i < 0 {
		return Worker{}, false
	}
	return sc.versions[i], true
}

// Worker is the version that is live, if the Worker exists.
func (s *Server) Worker(name string) (Worker, bool) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	if sc := s.scripts[name]; sc != nil {
		return sc.version(sc.traffic[0].Version)
	}
	return Worker{}, false
}

// Edit changes a Worker as its dashboard would: an untagged copy of the newest version takes this percentage of
// the traffic.
func (s *Server) Edit(name string, percentage float64, edit func(*Worker)) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	sc := s.scripts[name]
	v := sc.versions[len(sc.versions)-1]
	v.Version, v.Tag, v.Modules, v.Bindings = s.newID(), "", maps.Clone(v.Modules), maps.Clone(v.Bindings)
	edit(&v)
	sc.versions = append(sc.versions, v)
	sc.traffic = slices.DeleteFunc([]share{{sc.traffic[0].Version, 100 - percentage}, {v.Version, percentage}},
		func(s share) bool { return s.Percentage == 0 })
}

func (s *Server) workerEndpoints() []endpoint {
	const all, one = " /accounts/{account}/workers/scripts", " /accounts/{account}/workers/scripts/{name}"
	existing := func(handle func(*http.Request, *script) reply) func(*http.Request) reply {
		return func(r *http.Request) reply {
			if sc := s.scripts[r.PathValue("name")]; sc != nil {
				return handle(r, sc)
			}
			return refuse(http.StatusNotFound, 10007, "This Worker does not exist on your account.")
		}
	}
	return []endpoint{
		{"GET" + all, Read, s.listScripts},
		{"PUT" + one, CreateWorker, s.putScript},
		{"DELETE" + one, DeleteWorker, existing(s.deleteScript)},
		{"GET" + one + "/versions", Read, existing(listVersions)},
		{"GET" + one + "/versions/{id}", Read, existing(getVersion)},
		{"POST" + one + "/versions", UploadVersion, existing(s.postVersion)},
		{"GET" + one + "/deployments", Read, existing(listDeployments)},
		{"POST" + one + "/deployments", DeployVersion, existing(s.postDeployment)},
	}
}

func (s *Server) listScripts(*http.Request) reply {
	list := []object{}
	for name, sc := range s.scripts {
		list = append(list, object{"id": name, "tag": sc.identity, "routes": s.routesWhere(func(r route) bool { return r.Script == name })})
	}
	return ok(list)
}

func (s *Server) putScript(r *http.Request) reply {
	name, op := r.PathValue("name"), ReplaceWorker
	sc := s.scripts[name]
	if sc == nil {
		sc, op = &script{identity: s.newID()}, CreateWorker
	}
	v, err := s.addVersion(r, sc)
	if err != nil {
		return refuse(http.StatusBadRequest, 10021, err.Error())
	}
	s.scripts[name], sc.traffic = sc, []share{{v.Version, 100}}
	return s.wrote(op, name, object{"id": name, "tag": sc.identity})
}

// deleteScript leaves the routes, which is the less helpful of the things that the reference allows.
func (s *Server) deleteScript(r *http.Request, _ *script) reply {
	delete(s.scripts, r.PathValue("name"))
	return s.wrote(DeleteWorker, r.PathValue("name"), nil)
}

func (s *Server) postVersion(r *http.Request, sc *script) reply {
	v, err := s.addVersion(r, sc)
	if err != nil {
		return refuse(http.StatusBadRequest, 10021, err.Error())
	}
	return s.wrote(UploadVersion, r.PathValue("name"), v.detail())
}

func (s *Server) addVersion(r *http.Request, sc *script) (Worker, error) {
	parts, types, err := readForm(r)
	if err != nil {
		return Worker{}, err
	}
	var metadata struct {
		Main        string   `json:"main_module"`
		Date        string   `json:"compatibility_date"`
		Flags       []string `json:"compatibility_flags"`
		Keep        []string `json:"keep_bindings"`
		Bindings    []struct{ Type, Name, Text string }
		Annotations map[string]string
	}
	if err := json.Unmarshal([]byte(parts["metadata"]), &metadata); err != nil {
		return Worker{}, err
	}
	delete(parts, "metadata")
	delete(types, "metadata")
	v := Worker{
		Version: s.newID(), Tag: metadata.Annotations["workers/tag"], Main: metadata.Main, CompatibilityDate: metadata.Date,
		CompatibilityFlags: metadata.Flags, Modules: parts, ModuleTypes: types, Bindings: map[string]Binding{},
	}
	if types[v.Main] != "application/javascript+module" || len(v.Tag) > 100 {
		return v, fmt.Errorf("the main module %q is no ES module, or the tag is too long", v.Main)
	}
	if len(sc.versions) > 0 {
		maps.Copy(v.Bindings, sc.versions[len(sc.versions)-1].Bindings)
		maps.DeleteFunc(v.Bindings, func(_ string, b Binding) bool { return !slices.Contains(metadata.Keep, b.Type) })
	}
	for _, b := range metadata.Bindings {
		v.Bindings[b.Name] = Binding{b.Type, b.Text}
	}
	sc.versions = append(sc.versions, v)
	return v, nil
}

func readForm(r *http.Request) (parts, types map[string]string, err error) {
	form, err := r.MultipartReader()
	if err != nil {
		return nil, nil, err
	}
	parts, types = map[string]string{}, map[string]string{}
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, types, nil
		}
		var data []byte
		if err == nil {
			data, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, nil, err
		}
		parts[part.FormName()], types[part.FormName()] = string(data), part.Header.Get("Content-Type")
	}
}

func (v Worker) brief() object {
	annotations := object{"workers/triggered_by": "upload"}
	if v.Tag != "" {
		annotations["workers/tag"] = v.Tag
	}
	return object{"id": v.Version, "annotations": annotations}
}

func (v Worker) detail() object {
	bindings := []object{}
	for name, b := range v.Bindings {
		shown := object{"name": name, "type": b.Type}
		if b.Type == "plain_text" {
			shown["text"] = b.Text
		}
		bindings = append(bindings, shown)
	}
	detail := v.brief()
	detail["resources"] = object{
		"bindings":       bindings,
		"script":         object{"etag": fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", v.Modules)))},
		"script_runtime": object{"compatibility_date": v.CompatibilityDate, "compatibility_flags": v.CompatibilityFlags},
	}
	return detail
}

func listVersions(r *http.Request, sc *script) reply {
	return ok(object{"items": page(r, sc.versions, Worker.brief)})
}

func getVersion(r *http.Request, sc *script) reply {
	if v, found := sc.version(r.PathValue("id")); found {
		return ok(v.detail())
	}
	return refuse(http.StatusNotFound, 10209, "No such version")
}

func listDeployments(_ *http.Request, sc *script) reply {
	return ok(object{"deployments": []object{{"strategy": "percentage", "versions": sc.traffic}}})
}

func (s *Server) postDeployment(r *http.Request, sc *script) reply {
	var body struct {
		Strategy string
		Versions []share
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Strategy != "percentage" || len(body.Versions) != 1 || body.Versions[0].Percentage != 100 {
		return refuse(http.StatusBadRequest, 10210, "Invalid deployment")
	}
	v, found := sc.version(body.Versions[0].Version)
	if !found {
		return refuse(http.StatusNotFound, 10209, "No such version")
	}
	live, _ := sc.version(sc.traffic[0].Version)
	for name, b := range live.Bindings {
		if older := v.Version != sc.versions[len(sc.versions)-1].Version; older && b.Type == "secret_text" && v.Bindings[name] != b {
			return refuse(http.StatusBadRequest, 10220, "A secret has changed since this version was active")
		}
	}
	sc.traffic = body.Versions
	return s.wrote(DeployVersion, r.PathValue("name"), object{"id": s.newID(), "versions": sc.traffic})
}
