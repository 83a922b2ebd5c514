package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-github/v93/github"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/tree"
)

// Results implements forge.Repository. A job has no check run until its workflow has started and the jobs that it needs
// have ended, so a skipped one may not be the last of its name.
func (r *Repo) Results(ctx context.Context, _ string, commit tree.Revision, name string) (forge.Results, error) {
	results, err := r.results(ctx, commit, name)
	if err != nil || !onlySkipped(results) {
		return results, err
	}
	working, err := r.working(ctx, commit)
	if err != nil {
		return results, r.access.Cannot(ctx, fmt.Sprintf("read the workflows of %s at %.10s", r.access.Repo, commit), err)
	}
	if !working {
		// The last workflow may have run the job since the first request.
		return r.results(ctx, commit, name)
	}
	results.MayYetRun = true
	return results, nil
}

func onlySkipped(results forge.Results) bool {
	return len(results.Seen) > 0 && !slices.ContainsFunc(results.Seen, func(c forge.Conclusion) bool { return c != forge.Skipped })
}

// working reports whether a commit has a check suite or, for a token that cannot read those, a workflow run that has not ended.
func (r *Repo) working(ctx context.Context, commit tree.Revision) (bool, error) {
	const completed = "completed"
	suites, err := all(func(page github.ListOptions) ([]*github.CheckSuite, *github.Response, error) {
		list, response, err := r.api.Checks.ListCheckSuitesForRef(ctx, r.owner, r.name, string(commit), &github.ListCheckSuiteOptions{ListOptions: page})
		return list.GetCheckSuites(), response, err
	})
	if rest.Is(err, http.StatusForbidden) {
		runs, err := r.workflowRuns(ctx, commit)
		return slices.ContainsFunc(runs, func(run *github.WorkflowRun) bool { return run.GetStatus() != completed }), err
	}
	// GitHub makes a suite for every App that may write checks. That of an App with nothing to check stays queued for ever.
	return slices.ContainsFunc(suites, func(s *github.CheckSuite) bool {
		return s.GetStatus() != completed && (s.GetApp().GetSlug() == "github-actions" || s.GetLatestCheckRunsCount() > 0)
	}), err
}

// results reads each kind that the token may. A fine-grained personal token can never read check runs, but can read the
// jobs that GitHub Actions makes them from.
func (r *Repo) results(ctx context.Context, commit tree.Revision, name string) (results forge.Results, _ error) {
	action := fmt.Sprintf("read the check %s of %s at %.10s", name, r.access.Repo, commit)
	runs, runsErr := r.checkRuns(ctx, commit, name, nil)
	for _, run := range runs {
		results.Seen = append(results.Seen, conclusion(run.GetConclusion()))
	}
	if rest.Is(runsErr, http.StatusForbidden) {
		results.Unseen = "check runs other than Actions jobs"
		if results.Seen, runsErr = r.jobs(ctx, commit, name); rest.Is(runsErr, http.StatusForbidden) {
			results.Unseen = "check runs or Actions jobs"
		}
	}
	if runsErr != nil && !rest.Is(runsErr, http.StatusForbidden) {
		return results, r.access.Cannot(ctx, action, runsErr)
	}
	statuses, err := r.statuses(ctx, commit, name)
	switch {
	case !rest.Is(err, http.StatusForbidden) || runsErr != nil:
		results.Seen = append(results.Seen, statuses...)
		return results, r.access.Cannot(ctx, action, err)
	case results.Unseen != "":
		results.Unseen = "commit statuses, or " + results.Unseen
	default:
		results.Unseen = "commit statuses"
	}
	return results, nil
}

func conclusion(word string) forge.Conclusion { return cmp.Or(forge.Conclusion(word), forge.Running) }

func (r *Repo) workflowRuns(ctx context.Context, commit tree.Revision) ([]*github.WorkflowRun, error) {
	return all(func(page github.ListOptions) ([]*github.WorkflowRun, *github.Response, error) {
		list, response, err := r.api.Actions.ListRepositoryWorkflowRuns(ctx, r.owner, r.name, &github.ListWorkflowRunsOptions{HeadSHA: string(commit), ListOptions: page})
		return list.GetWorkflowRuns(), response, err
	})
}

func (r *Repo) jobs(ctx context.Context, commit tree.Revision, name string) (seen []forge.Conclusion, err error) {
	runs, err := r.workflowRuns(ctx, commit)
	for _, run := range runs {
		jobs, err := all(func(page github.ListOptions) ([]*github.WorkflowJob, *github.Response, error) {
			list, response, err := r.api.Actions.ListWorkflowJobs(ctx, r.owner, r.name, run.GetID(), &github.ListWorkflowJobsOptions{Filter: "latest", ListOptions: page})
			return list.GetJobs(), response, err
		})
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if job.GetName() == name {
				seen = append(seen, conclusion(job.GetConclusion()))
			}
		}
	}
	return seen, err
}

func (r *Repo) statuses(ctx context.Context, commit tree.Revision, name string) (seen []forge.Conclusion, err error) {
	statuses, err := all(func(page github.ListOptions) ([]*github.RepoStatus, *github.Response, error) {
		list, response, err := r.api.Repositories.GetCombinedStatus(ctx, r.owner, r.name, string(commit), &page)
		return list.GetStatuses(), response, err
	})
	for _, status := range statuses {
		if status.GetContext() == name {
			seen = append(seen, conclusion(status.GetState()))
		}
	}
	return seen, err
}
