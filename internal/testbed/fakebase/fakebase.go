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
	"mime"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"pinion/internal/testbed/faults"
)

const (
	// Project is the one project that exists.
	Project = "abcdefghijklmnopqrst"
	// ReadToken may only read.
	ReadToken = "fakebase-reading-token"
	// WriteToken may read and write.
	WriteToken = "fakebase-writing-token"
)

// The kinds of request. A line of the journal reads "deploy function hello" or "delete function hello".
const (
	List   = "list"
	Deploy = "deploy"
	Delete = "delete"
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
	// Files are by their uploaded names, and Main is the entrypoint's content.
	Files map[string]string `json:"-"`
	Main  string            `json:"-"`
}

// Server is the management API.
type Server struct {
	faults.Injector
	url       string
	functions map[string]Function
}

// Start serves an empty Project until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{functions: map[string]Function{}}
	s.Refuse = func(w http.ResponseWriter, status int, message string) { refuse(status, message).send(w) }
	mux := http.NewServeMux()
	mux.Handle("GET /v1/projects/{ref}/functions", s.handle(List, s.list))
	mux.Handle("POST /v1/projects/{ref}/functions/deploy", s.handle(Deploy, s.deploy))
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

type reply struct {
	status int
	body   any
}

func refuse(status int, message string) reply {
	return reply{status, map[string]string{"message": message}}
}

func (r reply) send(w http.ResponseWriter) {
	if r.status >= http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "0")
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
		case bearer != "Bearer "+WriteToken && op != List:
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
	f, err := upload(r)
	_, hasMap := f.Files[f.ImportMap]
	main, hasMain := f.Files[f.Entrypoint]
	switch f.Slug = r.URL.Query().Get("slug"); {
	case err != nil || !slugForm.MatchString(f.Slug):
		return refuse(http.StatusBadRequest, "Invalid request")
	case !hasMain || f.ImportMap != "" && !hasMap:
		return refuse(http.StatusBadRequest, "The entrypoint or import map was not uploaded")
	}
	old := s.functions[f.Slug]
	f.ID, f.Version, f.Status, f.Main = cmp.Or(old.ID, rand.Text()), old.Version+1, "ACTIVE", main
	// The service bundles in a folder of its own, which shows in the paths and so in the bundle's hash.
	root := fmt.Sprintf("file:///tmp/user_fn_%s_%s_%d/source/", Project, f.ID, f.Version)
	f.Entrypoint, f.BundleHash = root+f.Entrypoint, fmt.Sprintf("%x", sha256.Sum256([]byte(root+main)))
	if f.ImportMap != "" {
		f.ImportMap = root + f.ImportMap
	}
	s.functions[f.Slug], s.Journal = f, append(s.Journal, "deploy function "+f.Slug)
	return reply{http.StatusCreated, f}
}

func upload(r *http.Request) (Function, error) {
	f := Function{VerifyJWT: true, Files: map[string]string{}}
	if err := r.ParseMultipartForm(32 << 20); err != nil {
		return f, err
	}
	for _, header := range r.MultipartForm.File["file"] {
		// header.Filename has lost its folders.
		_, parameters, _ := mime.ParseMediaType(header.Header.Get("Content-Disposition"))
		file, err := header.Open()
		if err != nil {
			return f, err
		}
		content, _ := io.ReadAll(file) // It is in memory.
		f.Files[parameters["filename"]] = string(content)
	}
	err := json.Unmarshal([]byte(r.FormValue("metadata")), &f)
	return f, err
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
