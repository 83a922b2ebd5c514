package fakelab

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"pinion/internal/testbed/fakeforge"
)

func getProject(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, object{"id": projectID, "path_with_namespace": Repo, "default_branch": fakeforge.Base})
}

func (s *Server) getBranch(w http.ResponseWriter, r *http.Request) {
	if tip := s.Tip(r.PathValue("branch")); tip != "" {
		answer(w, http.StatusOK, object{"name": r.PathValue("branch"), "commit": object{"id": tip}})
	} else {
		notFound(w, "Branch")
	}
}

func (s *Server) getFile(w http.ResponseWriter, r *http.Request) {
	if content, found := s.File(r.FormValue("ref"), r.PathValue("path")); found {
		_, _ = io.WriteString(w, content)
	} else {
		notFound(w, "File")
	}
}

func (s *Server) listCommits(w http.ResponseWriter, r *http.Request) {
	var commits []object
	for _, id := range s.Log(r.FormValue("ref_name"), r.FormValue("path")) {
		commits = append(commits, object{"id": id})
	}
	page(w, r, commits)
}

func (s *Server) getCommit(w http.ResponseWriter, r *http.Request) {
	if id := r.PathValue("sha"); s.Has(id) {
		answer(w, http.StatusOK, object{"id": id, "parent_ids": strings.Fields(s.Git("rev-parse", id+"^@"))})
	} else {
		notFound(w, "Commit")
	}
}

func (s *Server) listHooks(w http.ResponseWriter, r *http.Request) {
	var hooks []object
	for _, hook := range s.Hooks {
		hooks = append(hooks, object{"url": hook.URL, "alert_status": "executable", "push_events": true, "merge_requests_events": true, "note_events": true, "pipeline_events": true})
	}
	page(w, r, hooks)
}

func encode(e fakeforge.Event, secret string) (http.Header, []byte) {
	kind, payload := "Push Hook", object{"object_kind": "push", "ref": "refs/heads/" + e.Branch, "after": e.Commit}
	switch {
	case e.Comment != nil:
		kind, payload = "Note Hook", object{
			"object_kind": "note", "merge_request": object{"iid": e.Pull.Number},
			"object_attributes": object{"id": e.Comment.ID, "note": e.Comment.Body, "noteable_type": "MergeRequest"},
		}
	case e.Pull != nil:
		kind, payload = "Merge Request Hook", object{"object_kind": "merge_request", "object_attributes": object{"iid": e.Pull.Number}}
	}
	body, _ := json.Marshal(payload)
	return http.Header{"X-Gitlab-Event": {kind}, "X-Gitlab-Token": {secret}}, body
}
