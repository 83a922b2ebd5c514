package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pinion/internal/rules/inventory"
)

func TestList(t *testing.T) {
	for query, want := range map[string]string{
		"":                          "[1 7 42 43] next 0",
		"app=&type=&provider=":      "[1 7 42 43] next 0",
		"app=pay":                   "[1 42] next 0",
		"type=delegated":            "[42 43] next 0",
		"app=web&provider=manual":   "[7] next 0",
		"project=blog":              "[7 43] next 0",
		"environment=prod":          "[1 42] next 0",
		"limit=2":                   "[1 7] next 7",
		"limit=2&after=7":           "[42 43] next 0",
		"limit=1&after=8":           "[42] next 42",
		"limit=1&app=pay&after=1":   "[42] next 0",
		"after=9223372036854775807": "[] next 0",
	} {
		p := decode[page](t, newWorld(token).ask("GET", "/api/resources?"+query, ""), 200)
		var ids []inventory.ID
		for _, resource := range p.Resources {
			ids = append(ids, resource.ID)
		}
		if got := fmt.Sprint(ids, " next ", p.Next); got != want {
			t.Errorf("?%s gives %s, want %s", query, got, want)
		}
	}
}

func TestListIsPagedUnasked(t *testing.T) {
	w := newWorld(token)
	w.resources = nil
	for id := range inventory.ID(101) {
		w.resources = append(w.resources, inventory.Resource{ID: id + 1})
	}
	if p := decode[page](t, w.ask("GET", "/api/resources", ""), 200); len(p.Resources) != 100 || p.Next != 100 {
		t.Errorf("got %d resources and next %d", len(p.Resources), p.Next)
	}
}

func TestAPageEndsWithAllResourcesOfItsLastID(t *testing.T) {
	w := newWorld(token)
	w.resources = []inventory.Resource{{ID: 1}, {ID: 2}, {ID: 2}, {ID: 3}}
	if p := decode[page](t, w.ask("GET", "/api/resources?limit=2", ""), 200); len(p.Resources) != 3 || p.Next != 2 {
		t.Errorf("got %d resources and next %d", len(p.Resources), p.Next)
	}
}

func TestEmptyListRepeatsItsFilters(t *testing.T) {
	got := decode[map[string]any](t, newWorld(token).ask("GET", "/api/resources?app=a&type=native&provider=p", ""), 200)
	if want := (map[string]any{"application": "a", "type": "native", "provider": "p", "resources": []any{}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestShow(t *testing.T) {
	w := newWorld(token)
	if got := decode[inventory.Resource](t, w.ask("GET", "/api/resources/42", ""), 200); !reflect.DeepEqual(got, w.resources[2]) {
		t.Errorf("got %+v", got)
	}
}

func TestCallback(t *testing.T) {
	for body, want := range map[string]string{
		healthy + "\n": healthy,
		`{"reference_url":" arn:aws:s3:::assets "}`:                      `{"reference_url":"arn:aws:s3:::assets"}`,
		`{"external_state":"Error","reference_url":null,"outputs":null}`: `{"external_state":"Error"}`,
		`{"outputs":{"n":12345678901234567890,"password":"app#db"}}`:     `{"outputs":{"n":12345678901234567890,"password":"app#db"}}`,
		`{"outputs":{"db":{"password":"hunter2Hunter2!","password":1}}}`: `{"outputs":{"db":{"password":1}}}`,
	} {
		w := newWorld(token)
		if got := decode[inventory.Resource](t, w.ask("POST", callbackTo, body), 200); !reflect.DeepEqual(got, w.resources[2]) {
			t.Errorf("%s is answered with %+v", body, got)
		}
		if got, _ := json.Marshal(w.taken); string(got) != "["+want+"]" {
			t.Errorf("%s is taken as %s, want %s", body, got, want)
		}
	}
}

func TestBadBody(t *testing.T) {
	gitHubToken := "ghp_" + strings.Repeat("aB3", 12)
	for _, c := range [][2]string{
		{"", "not one JSON object"},
		{"external_state=Healthy", "not one JSON object"},
		{"[]", "not one JSON object"},
		{healthy + "}", "not one JSON object"},
		{healthy + healthy, "not one JSON object"},
		{"{\"reference_url\":\"\xff\"}", "not one JSON object"},
		{"null", "says nothing"},
		{"{}", "says nothing"},
		{`{"external_state":"","reference_url":" ","outputs":{}}`, "says nothing"},
		{`{"external_state":"Healthy","state":"active"}`, `"state" is unknown`},
		{`{"External_State":"Healthy"}`, `"External_State" is unknown`},
		{`{"external_state":"healthy"}`, "WaitingExternal BuildingExternal Healthy Error Unknown"},
		{`{"external_state":3}`, "external_state is unknown"},
		{`{"reference_url":3}`, "not a string"},
		{`{"reference_url":"` + strings.Repeat("a", 2049) + `"}`, "over 2048"},
		{`{"reference_url":"a\u001b[2J"}`, "control"},
		{`{"reference_url":"a\u202eb"}`, "control"},
		{`{"reference_url":"java\tscript:x"}`, "control"},
		{`{"reference_url":" JavaScript:x"}`, "runs a script"},
		{`{"reference_url":"vbscript:x"}`, "runs a script"},
		{`{"reference_url":"data:text/html,x"}`, "runs a script"},
		{`{"reference_url":"https://me:hunter2Hunter2@example.com"}`, "a URL with a password"},
		{`{"outputs":[1]}`, "not an object"},
		{`{"outputs":{"a b":1}}`, "bad name"},
		{`{"outputs":{"` + gitHubToken + `":null}}`, "bad name"},
		{`{"outputs":{"id":null}}`, "id is null"},
		{`{"external_state":"Healthy","outputs":{"password":"hunter2Hunter2!"}}`, "password looks like a password"},
		{`{"outputs":{"db":{"users":[{"password":"hunter2Hunter2!"},{}],"z":1}}}`, "db looks like a password"},
		{`{"outputs":{"id":"\u0067` + gitHubToken[1:] + `"}}`, "a GitHub token"},
		{`{"outputs":{"id":{"` + gitHubToken + `":1}}}`, "a GitHub token"},
	} {
		t.Run(c[1], func(t *testing.T) {
			w := newWorld(token)
			answer := w.ask("POST", callbackTo, c[0])
			w.wantRefusal(t, answer, 400, c[1])
			if shown := answer.Body.String() + w.log.String(); strings.Contains(shown, "hunter2") || strings.Contains(shown, "ghp_") {
				t.Errorf("a secret is shown: %s", shown)
			}
		})
	}
}

func TestBadRequest(t *testing.T) {
	for _, c := range []struct {
		request, body string
		status        int
		says          string
	}{
		{"GET /api/resources?application=pay", "", 400, `"application" is unknown`},
		{"GET /api/resources?app=a&app=b", "", 400, "repeated"},
		{"GET /api/resources?app=%zz", "", 400, "malformed"},
		{"GET /api/resources?type=postgres", "", 400, "native delegated external"},
		{"GET /api/resources?limit=0", "", 400, "1 to 1000"},
		{"GET /api/resources?limit=1001", "", 400, "1 to 1000"},
		{"GET /api/resources?limit=all", "", 400, "1 to 1000"},
		{"GET /api/resources?after=-1", "", 400, "not an id"},
		{"GET /api/resources/2", "", 404, "no resource"},
		{"GET /api/resources/vpc", "", 404, "no resource"},
		{"POST /api/resources/2/external-state", healthy, 404, "no resource"},
		{"POST /api/resources/99999999999999999999/external-state", healthy, 404, "no resource"},
		{"POST /api/resources/1/external-state", healthy, 409, "1 is not delegated"},
		{"POST " + callbackTo, healthy + strings.Repeat(" ", 64<<10), 413, "64 KiB"},
		{"GET /", "", 404, "no such route"},
		{"GET /api/other", "", 404, "no such route"},
		{"OPTIONS *", "", 404, "no such route"},
		{"POST /api/resources//42/external-state", healthy, 404, "no such route"},
		{"GET " + callbackTo, "", 405, "use POST"},
		{"DELETE /api/resources/42", "", 405, "use GET"},
		{"POST /metrics", "", 405, "use GET"},
	} {
		t.Run(c.request, func(t *testing.T) {
			w := newWorld(token)
			method, path, _ := strings.Cut(c.request, " ")
			answer := w.ask(method, path, c.body)
			w.wantRefusal(t, answer, c.status, c.says)
			if allow := answer.Header().Get("Allow"); c.status == 405 && !strings.HasPrefix("use "+allow, c.says) {
				t.Errorf("Allow is %q", allow)
			}
		})
	}
}

func authorization(value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", value) }
}

func from(peer, host string) func(*http.Request) {
	return func(r *http.Request) { r.RemoteAddr, r.Host = peer, host }
}

func TestToken(t *testing.T) {
	w := newWorld(token)
	for _, wrong := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token[:5], "Bearer " + token + "x", "Basic " + token, token} {
		for _, request := range []string{"POST " + callbackTo, "GET /api/resources", "GET /%61pi/resources/42", "GET /api/other"} {
			method, path, _ := strings.Cut(request, " ")
			answer := w.ask(method, path, healthy, authorization(wrong))
			w.wantRefusal(t, answer, 401, "PINION_API_TOKEN")
			if !strings.HasPrefix(answer.Header().Get("WWW-Authenticate"), "Bearer") {
				t.Error("there is no challenge")
			}
		}
	}
	decode[inventory.Resource](t, w.ask("POST", callbackTo, healthy, authorization("bearer "+token), from("192.0.2.1:5000", "pinion.example.com")), 200)
}

func TestNoToken(t *testing.T) {
	w := newWorld("")
	for _, given := range []string{"", "Bearer ", "Bearer " + token} {
		w.wantRefusal(t, w.ask("POST", callbackTo, healthy, authorization(given)), 403, "no writes")
	}
	near := []string{"127.0.0.1:8081", "[::1]:8081", "[::ffff:127.0.0.1]:8081", "LOCALHOST", "[::1]"}
	far := []string{"192.0.2.1:8081", "example.com:8081", "localhost.example.com", "127.0.0.1.example.com", "0.0.0.0:8081", ""}
	for _, peer := range slices.Concat(near, far) {
		for _, host := range slices.Concat(near, far) {
			answer := w.ask("GET", "/api/resources", "", from(peer, host))
			if slices.Contains(near, peer) && slices.Contains(near, host) {
				decode[page](t, answer, 200)
			} else {
				w.wantRefusal(t, answer, 403, "only loopback")
			}
		}
	}
}

func TestProbesNeedNoToken(t *testing.T) {
	for _, w := range []*world{newWorld(token), newWorld("")} {
		for path, want := range map[string]string{"/healthz": "ok", "/readyz": "ok", "/metrics": "up 1\n"} {
			answer := w.ask("GET", path, "", authorization(""), from("192.0.2.1:5000", "example.com"))
			if answer.Code != 200 || answer.Body.String() != want {
				t.Errorf("%s gives %d %q", path, answer.Code, answer.Body)
			}
		}
	}
}

func TestBrokenLedger(t *testing.T) {
	w := newWorld(token)
	w.broken = errors.New("the ledger is down")
	w.wantRefusal(t, w.ask("GET", "/readyz", ""), 503, "the ledger is down")
	w.wantRefusal(t, w.ask("GET", "/api/resources", ""), 500, "worker's log")
	w.wantRefusal(t, w.ask("GET", "/api/resources/42", ""), 500, "worker's log")
	w.wantRefusal(t, w.ask("POST", callbackTo, healthy), 500, "worker's log")
	if got := strings.Count(w.log.String(), "the ledger is down"); got != 3 {
		t.Errorf("the cause is logged %d times, want 3", got)
	}
	if answer := w.ask("GET", "/healthz", ""); answer.Code != 200 {
		t.Errorf("/healthz gives %d", answer.Code)
	}
}
