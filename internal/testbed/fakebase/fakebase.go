// Package fakebase is the Edge Functions part of Supabase's management API, and a relay that puts faults between a
// client and a real PostgreSQL.
package fakebase

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pinion/internal/testbed/faults"
)

const (
	// Project is the one project that exists.
	Project = "abcdefghijklmnopqrst"
	// ReadToken may only read. The CLI takes only tokens of this form.
	ReadToken = "sbp_" + "0123456789012345678901234567890123456789"
	// WriteToken may read and write.
	WriteToken = "sbp_" + "abcdefabcdefabcdefabcdefabcdefabcdefabcd"
)

// The kinds of request. A line of the journal reads "deploy function hello" or "delete function hello".
const (
	List     = "list"
	Download = "download"
	Activate = "activate"
	Deploy   = "deploy"
	Delete   = "delete"
)

// Function is a deployed function.
type Function struct {
	ID         string `json:"id"`
	Slug       string `json:"slug"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Version    int    `json:"version"`
	VerifyJWT  bool   `json:"verify_jwt"`
	Entrypoint string `json:"entrypoint_path"`
	ImportMap  string `json:"import_map_path,omitempty"`
	BundleHash string `json:"ezbr_sha256"`
	Created    int64  `json:"created_at"`
	Updated    int64  `json:"updated_at"`
	// Files are by their uploaded names, and Main is the entrypoint's content.
	Files map[string]string `json:"-"`
	Main  string            `json:"-"`
	// Modules and Static name the files that went into the bundle. The function can reach no other.
	Modules, Static []string `json:"-"`
}

// Server is the management API.
type Server struct {
	faults.Injector
	url       string
	functions map[string]Function
	// bundled are the versions that wait to be activated.
	bundled     map[string]Function
	dropsStatic bool
}

// Start serves an empty Project until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{functions: map[string]Function{}, bundled: map[string]Function{}}
	s.Refuse = func(w http.ResponseWriter, status int, message string) { refuse(status, message).send(w) }
	mux := http.NewServeMux()
	mux.Handle("GET /v1/projects/{ref}/functions", s.handle(List, s.list))
	mux.Handle("POST /v1/projects/{ref}/functions/deploy", s.handle(Deploy, s.deploy))
	mux.Handle("PUT /v1/projects/{ref}/functions", s.handle(Activate, s.activate))
	mux.Handle("GET /v1/projects/{ref}/functions/{slug}/body", s.handle(Download, s.download))
	mux.Handle("DELETE /v1/projects/{ref}/functions/{slug}", s.handle(Delete, s.delete))
	s.url = s.Serve(t, mux)
	return s
}

// Settings are the worker's environment variables.
func (s *Server) Settings() map[string]string { return map[string]string{"PINION_SUPABASE_API": s.url} }

// Function is what is live under a slug.
func (s *Server) Function(slug string) (Function, bool) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	f, ok := s.functions[slug]
	return f, ok
}

// Put stores a function as if by hand. It is not among the Writes.
func (s *Server) Put(f Function) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.functions[f.Slug] = f
}

// EditInPlace changes the file whose name ends in suffix, as the dashboard does. That sends no entrypoint for a
// function whose own is in a folder.
func (s *Server) EditInPlace(slug, suffix, content string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	f := s.functions[slug]
	f.Version, f.Files = f.Version+1, maps.Clone(f.Files)
	for name := range f.Files {
		if strings.HasSuffix(name, suffix) {
			f.Files[name] = content
		}
	}
	s.functions[slug] = f
}

// DropStaticFiles makes later bundles leave them out without a word, as Supabase's page of limits says that its
// API does.
func (s *Server) DropStaticFiles() {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.dropsStatic = true
}

type reply struct {
	status int
	// body is sent as JSON, unless it is a form.
	body any
}

func refuse(status int, message string) reply {
	return reply{status, map[string]string{"message": message}}
}

func (r reply) send(w http.ResponseWriter) {
	if r.status >= http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "0")
	}
	if form, ok := r.body.(form); ok {
		w.Header().Set("Content-Type", form.contentType)
		_, _ = w.Write(form.content)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r.body)
}

func (s *Server) handle(op string, serve func(*http.Request) reply) http.HandlerFunc {
	served := s.WithFaults(op, func(w http.ResponseWriter, r *http.Request) { serve(r).send(w) })
	return func(w http.ResponseWriter, r *http.Request) {
		switch bearer := r.Header.Get("Authorization"); {
		case bearer != "Bearer "+ReadToken && bearer != "Bearer "+WriteToken:
			s.Refuse(w, http.StatusUnauthorized, "Unauthorized")
		case bearer != "Bearer "+WriteToken && r.Method != http.MethodGet:
			s.Refuse(w, http.StatusForbidden, "This token may only read")
		case r.PathValue("ref") != Project:
			s.Refuse(w, http.StatusNotFound, "Project not found")
		default:
			served(w, r)
		}
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func (s *Server) list(*http.Request) reply {
	return reply{http.StatusOK, slices.AppendSeq([]Function{}, maps.Values(s.functions))}
}

var slugForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

func (s *Server) deploy(r *http.Request) reply {
	slug := r.URL.Query().Get("slug")
	u, err := readUpload(r)
	if err != nil || !slugForm.MatchString(slug) {
		return refuse(http.StatusBadRequest, "Invalid request")
	}
	if s.dropsStatic {
		u.StaticPatterns = nil
	}
	f, err := u.bundle()
	if err != nil {
		return refuse(http.StatusBadRequest, "Failed to bundle the function: "+err.Error())
	}
	old := s.functions[slug]
	f.ID, f.Slug, f.Name, f.Version, f.Status = cmp.Or(old.ID, rand.Text()), slug, cmp.Or(u.Name, slug), old.Version+1, "ACTIVE"
	// The service bundles in a folder of its own, which shows in the paths and so in the bundle's hash.
	root := fmt.Sprintf("file:///tmp/user_fn_%s_%s_%d/source/", Project, f.ID, f.Version)
	f.Entrypoint, f.BundleHash = root+u.Entrypoint, fmt.Sprintf("%x", sha256.Sum256([]byte(root+f.Main)))
	if u.ImportMap != "" {
		f.ImportMap = root + u.ImportMap
	}
	if r.URL.Query().Get("bundleOnly") == "true" {
		s.bundled[slug] = f
	} else {
		s.serve(f)
	}
	return reply{http.StatusCreated, f}
}

func (s *Server) serve(f Function) {
	s.functions[f.Slug], s.Journal = f, append(s.Journal, "deploy function "+f.Slug)
}

// activate is how the CLI ends the deployment of several functions.
func (s *Server) activate(r *http.Request) reply {
	var asked []Function
	err := json.NewDecoder(r.Body).Decode(&asked)
	if err != nil || slices.ContainsFunc(asked, func(f Function) bool { return f.Version == 0 || s.bundled[f.Slug].Version != f.Version }) {
		return refuse(http.StatusBadRequest, "Invalid request")
	}
	for _, f := range asked {
		s.serve(s.bundled[f.Slug])
	}
	return reply{http.StatusOK, map[string][]Function{"functions": asked}}
}

func (s *Server) download(r *http.Request) reply {
	f, ok := s.functions[r.PathValue("slug")]
	switch {
	case !ok:
		return refuse(http.StatusNotFound, "Function not found")
	case r.Header.Get("Accept") != "multipart/form-data":
		return refuse(http.StatusNotAcceptable, "The fake builds no eszip")
	}
	return reply{http.StatusOK, f.unbundle()}
}

func (s *Server) delete(r *http.Request) reply {
	slug := r.PathValue("slug")
	if _, ok := s.functions[slug]; !ok {
		return refuse(http.StatusNotFound, "Function not found")
	}
	delete(s.functions, slug)
	s.Journal = append(s.Journal, "delete function "+slug)
	return reply{http.StatusOK, struct{}{}}
}
