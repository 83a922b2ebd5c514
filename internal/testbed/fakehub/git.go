package fakehub

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=Network", "GIT_AUTHOR_EMAIL=network@example.com", "GIT_COMMITTER_NAME=Network", "GIT_COMMITTER_EMAIL=network@example.com",
	}
}

func (s *Server) try(input string, args ...string) (string, error) {
	var complaint strings.Builder
	command := exec.Command("git", args...)
	command.Dir, command.Env, command.Stdin, command.Stderr = s.dir, gitEnv(), strings.NewReader(input), &complaint
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, &complaint)
	}
	return string(out), nil
}

func (s *Server) git(input string, args ...string) string {
	out, err := s.try(input, args...)
	if err != nil {
		s.t.Errorf("fakehub: %v", err)
	}
	return strings.TrimSpace(out)
}

// tip is "" for a branch that does not exist.
func (s *Server) tip(branch string) string {
	out, _ := s.try("", "rev-parse", "--verify", "refs/heads/"+branch)
	return strings.TrimSpace(out)
}

// Commit writes files to a branch, which starts from Base if it is new, and gives the commit's ID.
func (s *Server) Commit(branch string, files map[string]string) string {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/heads/%s\nmark :1\ncommitter Network <network@example.com> now\ndata 4\nEdit\n", branch)
	if parent := cmp.Or(s.tip(branch), s.tip(Base)); parent != "" {
		fmt.Fprintf(&stream, "from %s\n", parent)
	}
	for name, content := range files {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	return s.git(stream.String()+"\nget-mark :1\n", "fast-import", "--quiet", "--date-format=now")
}

// File reads a file on a branch.
func (s *Server) File(branch, path string) (content string, found bool) {
	content, err := s.try("", "cat-file", "blob", "refs/heads/"+branch+":"+path)
	return content, err == nil
}

// Git runs a command in the bare repository, and gives what it prints.
func (s *Server) Git(args ...string) string { return s.git("", args...) }

func (s *Server) backend(w http.ResponseWriter, r *http.Request) {
	program, _ := exec.LookPath("git")
	// CGI takes no chunked body, which is how a push arrives.
	body, _ := io.ReadAll(r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	(&cgi.Handler{
		Path: program, Args: []string{"-c", "receive.fsckObjects=true", "http-backend"}, Root: "/" + Repo + ".git", Stderr: io.Discard,
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=client"),
	}).ServeHTTP(w, r)
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) {
	branches := func() []string {
		return strings.Split(s.git("", "for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads"), "\n")
	}
	before := branches()
	s.backend(w, r)
	for _, line := range branches() {
		if !slices.Contains(before, line) {
			s.Journal = append(s.Journal, Push+" "+strings.Fields(line)[0])
		}
	}
}

func getRepository(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, object{"full_name": Repo, "default_branch": Base})
}

func (s *Server) getBranch(w http.ResponseWriter, r *http.Request) {
	branch := r.PathValue("branch")
	sha := s.tip(branch)
	if sha == "" {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	answer(w, http.StatusOK, object{"ref": "refs/heads/" + branch, "object": object{"type": "commit", "sha": sha}})
}

func (s *Server) getFile(w http.ResponseWriter, r *http.Request) {
	content, found := s.File(cmp.Or(r.FormValue("ref"), Base), r.PathValue("path"))
	if !found {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	answer(w, http.StatusOK, object{"type": "file", "encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(content))})
}

func (s *Server) listCommits(w http.ResponseWriter, r *http.Request) {
	var commits []object
	for sha := range strings.FieldsSeq(s.git("", "rev-list", "refs/heads/"+cmp.Or(r.FormValue("sha"), Base), "--", cmp.Or(r.FormValue("path"), "."))) {
		commits = append(commits, object{"sha": sha})
	}
	answer(w, http.StatusOK, s.page(w, r, commits))
}
