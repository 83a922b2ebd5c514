// Package fakegcs is as much of Google Cloud Storage as the gcs backend calls: the JSON API for lists, uploads,
// attributes and deletes, and the XML API for downloads. It has one bucket.
package fakegcs

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// The bucket, and its two access tokens. Reader has the role Storage Object Viewer.
const (
	Bucket = "state"
	Writer = "token-of-the-writer"
	Reader = "token-of-the-reader"
)

// Server stops when the test ends.
type Server struct {
	// Endpoint is the backend's storage_custom_endpoint.
	Endpoint string
	// Env keeps Google's libraries from looking for a metadata server elsewhere.
	Env map[string]string

	mu         sync.Mutex
	objects    map[string]object
	generation int64
}

type object struct {
	Bucket     string `json:"bucket"`
	Name       string `json:"name"`
	Generation int64  `json:"generation,string"`
	content    []byte
}

// Start serves an empty bucket on loopback.
func Start(t testing.TB) *Server {
	s, mux := &Server{objects: map[string]object{}}, http.NewServeMux()
	const objects = "/storage/v1/b/" + Bucket + "/o"
	mux.HandleFunc("GET "+objects, s.list)
	mux.HandleFunc("POST /upload"+objects, s.upload)
	mux.HandleFunc("GET "+objects+"/{name...}", s.existing(func(w http.ResponseWriter, o object) { answer(w, o) }))
	mux.HandleFunc("GET /"+Bucket+"/{name...}", s.existing(func(w http.ResponseWriter, o object) { _, _ = w.Write(o.content) }))
	mux.HandleFunc("DELETE "+objects+"/{name...}", s.existing(func(w http.ResponseWriter, o object) {
		delete(s.objects, o.Name)
		w.WriteHeader(http.StatusNoContent)
	}))
	server := httptest.NewServer(s.authorized(mux))
	t.Cleanup(server.Close)
	s.Endpoint, s.Env = server.URL+"/storage/v1/", map[string]string{"GCE_METADATA_HOST": server.Listener.Addr().String()}
	return s
}

// Objects returns the content of each, by name.
func (s *Server) Objects() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string][]byte{}
	for name, o := range s.objects {
		all[name] = o.content
	}
	return all
}

func (s *Server) authorized(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case token == Writer, token == Reader && r.Method == http.MethodGet:
			next.ServeHTTP(w, r)
		case token == Reader:
			permission := map[string]string{http.MethodPost: "create", http.MethodDelete: "delete"}[r.Method]
			refuse(w, http.StatusForbidden, "forbidden", fmt.Sprintf(
				"reader@example.com does not have storage.objects.%s access to the Google Cloud Storage object.", permission))
		default:
			refuse(w, http.StatusUnauthorized, "authError", "Invalid Credentials")
		}
	})
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	var page struct {
		Items    []object `json:"items,omitempty"`
		Prefixes []string `json:"prefixes,omitempty"`
	}
	prefix, delimiter := r.FormValue("prefix"), r.FormValue("delimiter")
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		rest, found := strings.CutPrefix(name, prefix)
		if folder, _, nested := strings.Cut(rest, delimiter); found && nested && delimiter != "" {
			page.Prefixes = slices.Compact(append(page.Prefixes, prefix+folder+delimiter))
		} else if found {
			page.Items = append(page.Items, s.objects[name])
		}
	}
	answer(w, page)
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	o, err := readUpload(r)
	if err != nil {
		refuse(w, http.StatusBadRequest, "invalid", err.Error())
	} else if matches(w, r, s.objects[o.Name]) {
		s.generation++
		o.Bucket, o.Generation = Bucket, s.generation
		s.objects[o.Name] = o
		answer(w, o)
	}
}

// readUpload reads the two parts of a multipart upload: the attributes, and then the content.
func readUpload(r *http.Request) (o object, err error) {
	_, parameters, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if err != nil {
		return o, err
	}
	parts := multipart.NewReader(r.Body, parameters["boundary"])
	part, err := parts.NextPart()
	if err != nil {
		return o, err
	}
	if err := json.NewDecoder(part).Decode(&o); err != nil {
		return o, err
	}
	if part, err = parts.NextPart(); err != nil {
		return o, err
	}
	o.content, err = io.ReadAll(part)
	return o, err
}

func (s *Server) existing(handle func(http.ResponseWriter, object)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if o, found := s.objects[r.PathValue("name")]; !found {
			refuse(w, http.StatusNotFound, "notFound", "No such object: "+Bucket+"/"+r.PathValue("name"))
		} else if matches(w, r, o) {
			handle(w, o)
		}
	}
}

// matches checks the condition on which locks rest. An object that does not exist has generation 0.
func matches(w http.ResponseWriter, r *http.Request, o object) bool {
	want := r.URL.Query().Get("ifGenerationMatch")
	if want != "" && want != strconv.FormatInt(o.Generation, 10) {
		refuse(w, http.StatusPreconditionFailed, "conditionNotMet", "At least one of the pre-conditions you specified did not hold.")
		return false
	}
	return true
}

func answer[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, reason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"code": %d, "message": %q, "errors": [{"message": %[2]q, "domain": "global", "reason": %q}]}}`, status, message, reason)
}
