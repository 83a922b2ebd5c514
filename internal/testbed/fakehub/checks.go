package fakehub

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// Permission is one that a token may lack.
type Permission string

// The permissions to read a commit's results, and to list webhooks. A fine-grained personal token cannot be given Checks.
const (
	Checks   Permission = "checks"
	Actions  Permission = "actions"
	Statuses Permission = "statuses"
	Webhooks Permission = "repository_hooks"
)

// runsPerPull spaces the IDs of workflow runs, so that one tells its pull request.
const runsPerPull = 1000

// results are those of a pull request's merge commit.
type results struct {
	// workflows are the runs, each with its jobs' conclusions by name.
	workflows []map[string]string
	statuses  map[string]string
}

func (s *Server) resultsOf(p *Pull) *results {
	if s.results[p] == nil {
		s.results[p] = &results{[]map[string]string{{}}, map[string]string{}}
	}
	return s.results[p]
}

func (s *Server) edit(number int, change func(*results)) {
	s.Edit(number, func(p *Pull) { change(s.resultsOf(p)) })
}

// Withhold leaves both tokens with every permission but these.
func (s *Server) Withhold(permissions ...Permission) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.withheld = permissions
}

// SetCheck concludes a job, and so its check run, on the merge commit, which may be yet to come. With "" it is in progress.
func (s *Server) SetCheck(number int, name, conclusion string) {
	s.edit(number, func(p *results) { p.workflows[0][name] = conclusion })
}

// AddCheck is SetCheck in one more workflow. Each has a check suite of its own, so its run replaces no other.
func (s *Server) AddCheck(number int, name, conclusion string) {
	s.edit(number, func(p *results) { p.workflows = append(p.workflows, map[string]string{name: conclusion}) })
}

// SetStatus is SetCheck for a commit status: pending, success, failure or error.
func (s *Server) SetStatus(number int, name, state string) {
	s.edit(number, func(p *results) { p.statuses[name] = state })
}

func (s *Server) needs(permission Permission, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(s.withheld, permission) {
			refuse(w, http.StatusForbidden, "Resource not accessible by personal access token")
			return
		}
		next(w, r)
	}
}

func (s *Server) mergedAs(sha string) *results {
	if i := slices.IndexFunc(s.All, func(p *Pull) bool { return p.MergeCommit == sha }); i >= 0 {
		return s.resultsOf(s.All[i])
	}
	return &results{}
}

// jobs lists those of one name or, with "", all.
func jobs(conclusions map[string]string, only string) (list []object) {
	for _, name := range slices.Sorted(maps.Keys(conclusions)) {
		switch {
		case name != cmp.Or(only, name):
		case conclusions[name] == "":
			list = append(list, object{"name": name, "status": "in_progress", "conclusion": nil})
		default:
			list = append(list, object{"name": name, "status": "completed", "conclusion": conclusions[name]})
		}
	}
	return list
}

func (s *Server) listCheckRuns(w http.ResponseWriter, r *http.Request) {
	runs := s.postedRun(r.PathValue("sha"), r.FormValue("check_name"))
	for _, workflow := range s.mergedAs(r.PathValue("sha")).workflows {
		if r.FormValue("app_id") == "" {
			runs = append(runs, jobs(workflow, r.FormValue("check_name"))...)
		}
	}
	answer(w, http.StatusOK, object{"total_count": len(runs), "check_runs": s.page(w, r, runs)})
}

func (s *Server) listWorkflowRuns(w http.ResponseWriter, r *http.Request) {
	var runs []object
	for _, p := range s.All {
		for i := range s.resultsOf(p).workflows {
			if p.MergeCommit != "" && p.MergeCommit == cmp.Or(r.FormValue("head_sha"), p.MergeCommit) {
				runs = append(runs, object{"id": p.Number*runsPerPull + i, "head_sha": p.MergeCommit, "status": s.resultsOf(p).status(i)})
			}
		}
	}
	answer(w, http.StatusOK, object{"total_count": len(runs), "workflow_runs": s.page(w, r, runs)})
}

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	number, i := id/runsPerPull, id%runsPerPull
	if number < 1 || number > len(s.All) || i >= len(s.resultsOf(s.All[number-1]).workflows) {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	list := jobs(s.resultsOf(s.All[number-1]).workflows[i], "")
	answer(w, http.StatusOK, object{"total_count": len(list), "jobs": s.page(w, r, list)})
}

func (s *Server) listStatuses(w http.ResponseWriter, r *http.Request) {
	var entries []object
	statuses := s.mergedAs(r.PathValue("sha")).statuses
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		entries = append(entries, object{"context": name, "state": statuses[name]})
	}
	answer(w, http.StatusOK, object{"total_count": len(entries), "statuses": s.page(w, r, entries)})
}
