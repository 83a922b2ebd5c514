// Package fakehub is a stand-in for GitHub: one real Git repository, and the REST API of its pull requests,
// comments and checks, written from the reference. It needs the git program.
package fakehub

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"pinion/internal/testbed/fakeforge"
	"pinion/internal/testbed/faults"
)

// The one repository, its default branch, and its tokens.
const (
	Repo       = "platform/network"
	Base       = fakeforge.Base
	ReadToken  = "fakehub-token-that-reads"
	WriteToken = "fakehub-token-that-writes"
)

// The kinds of write. A line of the journal is one of these, a space, and the branch, the pull request's
// number or the status's name.
const (
	Push        = fakeforge.Push
	OpenPull    = fakeforge.OpenPull
	AddComment  = fakeforge.AddComment
	EditComment = fakeforge.EditComment
	SetStatus   = fakeforge.SetStatus
)

// pageSize is tiny, so that every list that can be paged is.
const pageSize = 2

// Read stands for every request that is no write, where a fault is injected.
const Read = faults.Read

// Server is the service. Its methods are safe for concurrent use.
type Server struct {
	fakeforge.Repo
	t   testing.TB
	url string

	results  map[*Pull]*results
	posted   []*posted
	withheld []Permission
	// installation is 0 until there is an App.
	installation int
	keyFile      string
	counted      int
}

type object = map[string]any

// Start serves on loopback until the test ends. Base has one commit, with a README.md.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, results: map[*Pull]*results{}}
	s.Refuse, s.Self, s.PullRef, s.Encode = refuse, "pinion-bot", "refs/pull/%d/head", s.encode
	s.Init(t)

	mux := http.NewServeMux()
	route := func(method, path, op string, handle http.HandlerFunc) {
		mux.HandleFunc(method+" "+path, s.authorize(op, s.WithFaults(op, s.conditional(handle))))
	}
	const api, repo = "/api/v3/repos/" + Repo, "/" + Repo + ".git"
	route(http.MethodGet, repo+"/info/refs", Read, s.Backend)
	route(http.MethodPost, repo+"/git-upload-pack", Read, s.Backend)
	route(http.MethodPost, repo+"/git-receive-pack", Push, s.Receive)
	route(http.MethodGet, api, Read, getRepository)
	route(http.MethodGet, api+"/git/ref/heads/{branch...}", Read, s.getBranch)
	route(http.MethodGet, api+"/contents/{path...}", Read, s.getFile)
	route(http.MethodGet, api+"/commits", Read, s.listCommits)
	route(http.MethodGet, api+"/commits/{sha}/pulls", Read, s.listPullsOfCommit)
	route(http.MethodGet, api+"/commits/{sha}/check-runs", Read, s.needs(Checks, s.listCheckRuns))
	route(http.MethodGet, api+"/commits/{sha}/check-suites", Read, s.needs(Checks, s.listCheckSuites))
	route(http.MethodGet, api+"/commits/{sha}/status", Read, s.needs(Statuses, s.listStatuses))
	route(http.MethodGet, api+"/actions/runs", Read, s.needs(Actions, s.listWorkflowRuns))
	route(http.MethodGet, api+"/actions/runs/{id}/jobs", Read, s.needs(Actions, s.listJobs))
	route(http.MethodGet, api+"/pulls", Read, s.listPulls)
	route(http.MethodPost, api+"/pulls", OpenPull, s.createPull)
	route(http.MethodGet, api+"/pulls/{number}", Read, s.withPull(s.getPull))
	route(http.MethodGet, api+"/issues/{number}/comments", Read, s.withPull(s.listComments))
	route(http.MethodPost, api+"/issues/{number}/comments", AddComment, s.withPull(s.createComment))
	route(http.MethodPatch, api+"/issues/comments/{id}", EditComment, s.updateComment)
	route(http.MethodPost, api+"/statuses/{sha}", SetStatus, s.needs(Statuses, s.createStatus))
	route(http.MethodPost, api+"/check-runs", SetStatus, s.needs(Checks, s.writeCheckRun))
	route(http.MethodPatch, api+"/check-runs/{id}", SetStatus, s.needs(Checks, s.writeCheckRun))
	route(http.MethodGet, api+"/collaborators/{login}/permission", Read, s.getPermission)
	route(http.MethodGet, api+"/hooks", Read, s.needs(Webhooks, s.listHooks))
	route(http.MethodGet, "/api/v3/user", Read, s.getUser)
	route(http.MethodPost, "/api/graphql", Read, s.graphQL)
	mux.HandleFunc("GET "+api+"/installation", s.asApp(s.getInstallation))
	mux.HandleFunc("POST /api/v3/app/installations/{id}/access_tokens", s.asApp(s.createToken))
	mux.HandleFunc("GET /api/v3/app/hook/config", s.asApp(s.getAppHook))
	mux.HandleFunc("/", notFound)
	s.url = s.Serve(t, mux)
	return s
}

// Settings are the worker's environment variables that lead the gitops provider here.
func (s *Server) Settings() map[string]string {
	return map[string]string{"PINION_GITHUB_API": s.url + "/api/v3", "PINION_GITHUB_URL": s.url}
}

// CloneURL holds no credential. Git takes either token as the password.
func (s *Server) CloneURL() string { return s.url + "/" + Repo + ".git" }

// PushURL is CloneURL with WriteToken.
func (s *Server) PushURL() string {
	return strings.Replace(s.CloneURL(), "://", "://git:"+WriteToken+"@", 1)
}

// WorkerSettings are the environment variables of a worker whose forge this is, but for PINION_HOOK_SECRET.
func (s *Server) WorkerSettings() map[string]string {
	settings := map[string]string{"PINION_FORGE": "github", "PINION_FORGE_URL": s.url, "PINION_GIT_TOKEN": ReadToken}
	s.Locked(func() {
		if s.installation == 0 {
			settings["PINION_FORGE_TOKEN"] = WriteToken
		} else {
			settings["PINION_FORGE_APP_ID"], settings["PINION_FORGE_APP_KEY_FILE"] = appID, s.keyFile
		}
	})
	return settings
}

// Counted is how many requests would have counted against the rate limit.
func (s *Server) Counted() (count int) {
	s.Locked(func() { count = s.counted })
	return count
}

func tokenOf(r *http.Request) string {
	if _, token, basic := r.BasicAuth(); basic {
		return token
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

func (s *Server) authorize(op string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var ofApp string
		s.Locked(func() { ofApp = s.installationToken() })
		switch token := tokenOf(r); {
		case token != ReadToken && token != WriteToken && token != ofApp:
			// Git offers its password only when it is asked.
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case token == ReadToken && op != Read:
			refuse(w, http.StatusForbidden, "Resource not accessible by personal access token")
		default:
			next(w, r)
		}
	}
}

// conditional answers 304 to a read of the API whose answer the client has.
func (s *Server) conditional(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			next(w, r)
			return
		}
		reply := httptest.NewRecorder()
		next(reply, r)
		if r.Method == http.MethodGet && reply.Code == http.StatusOK {
			// The link is in the tag only because these pages are smaller than a client asks for.
			tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256([]byte(reply.Header().Get("Link")+reply.Body.String())))
			if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
		}
		s.counted++
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

func notFound(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") }

func answer[T object | []object](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, object{"message": message})
}

func invalid(w http.ResponseWriter, message string) {
	answer(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": message}}})
}

// page cuts out the page that was asked for, and links to the next.
func (s *Server) page(w http.ResponseWriter, r *http.Request, items []object) []object {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(number, 1)
	if number*pageSize < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.url, r.URL.Path, query.Encode()))
	}
	return append([]object{}, items[min((number-1)*pageSize, len(items)):min(number*pageSize, len(items))]...)
}
