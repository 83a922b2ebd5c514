package fakehub

import (
	"maps"
	"net/http"
	"slices"
)

// AddWaitingWorkflow adds a workflow run that has no job yet, as while it waits for its concurrency group. The function
// that it returns ends that run with one job.
func (s *Server) AddWaitingWorkflow(number int) (end func(name, conclusion string)) {
	jobs := map[string]string{}
	s.edit(number, func(p *results) { p.workflows = append(p.workflows, jobs) })
	return func(name, conclusion string) { s.Locked(func() { jobs[name] = conclusion }) }
}

// status is that of a workflow run, and of its check suite. The first, which SetCheck fills, never waits.
func (r *results) status(workflow int) string {
	switch jobs := r.workflows[workflow]; {
	case len(jobs) == 0 && workflow > 0:
		return "pending"
	case slices.Contains(slices.Collect(maps.Values(jobs)), ""):
		return "in_progress"
	}
	return "completed"
}

// listCheckSuites begins with one that stays queued: GitHub makes a suite for every App that may write checks, used or not.
func (s *Server) listCheckSuites(w http.ResponseWriter, r *http.Request) {
	suites, results := []object{{"status": "queued", "app": object{"slug": "idle-app"}, "latest_check_runs_count": 0}}, s.mergedAs(r.PathValue("sha"))
	for i, jobs := range results.workflows {
		suites = append(suites, object{"status": results.status(i), "app": object{"slug": "github-actions"}, "latest_check_runs_count": len(jobs)})
	}
	answer(w, http.StatusOK, object{"total_count": len(suites), "check_suites": s.page(w, r, suites)})
}
