package cloudflare

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"pinion/internal/rules/release"
	"pinion/internal/testbed/fakeflare"
)

func (r *rig) live() fakeflare.Worker {
	live, _ := r.fake.Worker("edge")
	return live
}

func (r *rig) bind(name, kind, text string) {
	r.fake.Edit("edge", 100, func(w *fakeflare.Worker) { w.Bindings[name] = fakeflare.Binding{Type: kind, Text: text} })
}

func TestWorkerIsCreatedUpdatedAndLeftAlone(t *testing.T) {
	r := newRig(t)
	first := r.plans(edge(), "Create", "content", `compatibility_date:  > "2026-01-01"`, `vars.COLOUR:  > "red"`, `routes:  > ["app.example.com/*"]`)
	equal(t, first.Exists, false)
	written := r.release(edge())
	r.wrote("create worker edge", "create route app.example.com/*")
	equal(t, fmt.Sprint(written.Done, written.Facts), "[workers.edge] map[url:https://app.example.com]")
	equal(t, written.Summary, "version "+parseLabel(r.live().Tag).content+" serves all traffic, route app.example.com/* is added")

	r.revision = "2222222222222222222222222222222222222222"
	equal(t, r.release(edge()).Summary, "")
	r.wrote()

	r.put("w.js", "two")
	next := edge(func(s *release.WorkerSpec) {
		s.Vars, s.CompatibilityFlags, s.Routes = map[string]string{"EMPTY": ""}, []string{"b", "a"}, []string{"*.example.org/*"}
	})
	r.plans(next, "Update", "content", `compatibility_flags:  > ["a","b"]`, `vars.COLOUR: "red" > `, `vars.EMPTY:  > ""`,
		`routes: ["app.example.com/*"] > ["*.example.org/*"]`)
	equal(t, r.release(next).Facts["url"], "")
	r.wrote("upload version edge", "deploy version edge", "create route *.example.org/*", "delete route app.example.com/*")
	equal(t, fmt.Sprint(r.live().Modules, r.live().Bindings), "map[index.js:two] map[EMPTY:{plain_text }]")
}

func TestWorkerKeepsWhatOthersBind(t *testing.T) {
	r := newRig(t)
	r.release(edge())
	r.bind("KEY", "secret_text", "old")
	r.bind("CACHE", "kv_namespace", `{"namespace_id":"a"}`)
	r.bind("KEY", "secret_text", "older")
	r.plans(edge())

	r.put("w.js", "two")
	r.release(edge())
	r.bind("KEY", "secret_text", "new")
	r.put("w.js", "one")
	r.release(edge())
	equal(t, fmt.Sprint(r.live().Modules, r.live().Bindings), `map[index.js:one] map[CACHE:{kv_namespace {"namespace_id":"a"}} COLOUR:{plain_text red} KEY:{secret_text new}]`)

	blocked := r.refuses(edge(func(s *release.WorkerSpec) { s.Vars["KEY"] = "plain" }), "would overwrite a secret_text binding")
	equal(t, blocked, true)
}

func TestWorkerChangedByHandIsMended(t *testing.T) {
	r := newRig(t)
	r.release(edge())
	r.fake.Edit("edge", 100, func(w *fakeflare.Worker) { w.Modules["index.js"] = "by hand" })
	r.plans(edge(), "Update", "content")
	r.fails(r.open(edge(), fakeflare.ReadToken).Verify(t.Context()), "what Cloudflare serves differs in content")
	r.release(edge())
	equal(t, r.live().Modules["index.js"], "one")
}

func TestRoutesOfOthersAreNeverTaken(t *testing.T) {
	for owner, want := range map[string]string{"other": "leads to other", "": "leads to no Worker"} {
		r := newRig(t)
		previewed, err := r.preview(edge())
		r.must(err)
		r.fake.AddRoute("app.example.com/*", owner)
		equal(t, r.refuses(edge(), want), true)
		_, err = r.open(edge(), fakeflare.WriteToken).Write(t.Context(), previewed)
		r.fails(err, want)
		r.wrote()
	}
}

func TestRoutesAreOwnedOnlyIfDeclared(t *testing.T) {
	r := newRig(t)
	r.release(routed())
	r.fake.AddRoute("example.com/a", "edge")
	r.fake.AddRoute("example.com/b", "other")
	r.plans(routed())
	r.release(routed([]string{}...))
	equal(t, fmt.Sprint(r.fake.Routes()), "map[example.com/b:other]")
	r.refuses(routed("example.net/*"), "no zone for the route example.net/*")
}

func TestUnknownOutputDiffersAndIsNeverWritten(t *testing.T) {
	r := newRig(t)
	r.release(edge())
	r.news()
	u := routed("${outputs.host}/*")
	equal(t, r.plans(u, "Update", `routes: ["app.example.com/*"] > ["${outputs.host}/*"]`).Facts["url"], "")
	_, err := r.write(t.Context(), u)
	r.fails(err, "an output that the Target does not have")
	r.wrote()
}

func TestHealthIsAskedAgainAndGetsNoToken(t *testing.T) {
	r := newRig(t)
	var failures atomic.Int32
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		equal(t, request.Header.Get("Authorization"), "")
		if failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer origin.Close()
	u := edge(func(s *release.WorkerSpec) { s.Health = origin.URL + "/up?key=k" })
	failures.Store(2)
	r.release(u)
	failures.Store(100)
	r.fails(r.open(u, fakeflare.ReadToken).Verify(t.Context()), "/up failed (status 500), and the new release is still live")
}

func TestCredentialsAreChecked(t *testing.T) {
	for _, u := range []release.Unit{edge(), site} {
		r := newRig(t)
		_, err := r.open(u, "").Preview(t.Context())
		r.fails(err, "CLOUDFLARE_API_TOKEN is not set")
		_, err = r.open(u, "fakeflare-wrong").Preview(t.Context())
		r.fails(err, "Cloudflare answered 403")
		written, err := r.open(u, fakeflare.ReadToken).Write(t.Context(), release.Preview{})
		r.fails(err, "has the permission for this")
		equal(t, errors.Is(err, release.ErrUnknown), false)
		equal(t, written.Summary, "")
		r.wrote()
	}
}

func TestBadEndpointIsRefused(t *testing.T) {
	_, err := OpenWorker(release.Site{Setting: func(string) string { return "nowhere" }}, edge())
	equal(t, strings.HasPrefix(fmt.Sprint(err), "the worker's PINION_CLOUDFLARE_API is not an HTTP address"), true)
}

func TestRemoval(t *testing.T) {
	front := routing(release.SelfhostOnly, "https://origin.example.com", "")
	for _, c := range []struct {
		unit release.Unit
		want []string
	}{
		{routed("example.com/*", "example.org/*"), []string{"delete route example.com/*", "delete route example.org/*", "delete worker edge"}},
		{front, []string{"delete route app.example.com/*", "delete worker edge"}},
		{site, []string{"delete project site"}},
	} {
		r := newRig(t)
		files := r.files
		remover := func() release.Removable {
			r.files = nil
			defer func() { r.files = files }()
			return r.open(c.unit, fakeflare.WriteToken).(release.Removable)
		}
		r.fake.AddRoute("other.example.com/*", "other")
		r.release(c.unit)
		r.news()
		identity, err := remover().Identify(t.Context())
		r.must(err)
		for _, op := range []string{fakeflare.DeleteRoute, fakeflare.DeleteWorker, fakeflare.DeleteProject} {
			r.fake.LoseReply(op)
		}
		r.must(remover().Remove(t.Context(), identity))
		r.must(remover().Remove(t.Context(), identity))
		r.wrote(c.want...)
		none, err := remover().Identify(t.Context())
		r.must(err)
		equal(t, none, "")

		r.release(c.unit)
		r.news()
		r.fails(remover().Remove(t.Context(), identity), "is left alone")
		r.wrote()
	}
}
