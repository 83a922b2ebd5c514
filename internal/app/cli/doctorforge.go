package cli

import (
	"context"
	"os"

	"pinion/internal/adapter/forges"
	"pinion/internal/adapter/git"
	"pinion/internal/app/worker"
)

// examineForge has no finding without a forge. It takes the repository from --repo, or from that checkout's origin.
func (s *starter) examineForge(ctx context.Context) (findings []finding) {
	settings, err := forges.FromEnv(os.Getenv)
	if settings == nil && err == nil {
		return nil
	}
	hook := ""
	if err == nil {
		hook, err = worker.PublicURL()
	}
	if err != nil {
		return []finding{failedCheck("forge", err, "Change that variable in the worker's environment, and run starter doctor again.")}
	}
	location := s.repo
	if top, err := s.top(); err == nil {
		if repo, err := git.Open(ctx, git.Source{Location: top}); err == nil {
			location = repo.Origin(ctx)
		}
	}
	if location == "" || location == "." {
		return []finding{{"forge", unchecked, "The repository's URL is not known here.", "Give --repo URL, as the worker has it."}}
	}
	if project, err := s.projectName(); err == nil && hook != "" {
		hook += "/hooks/" + string(project)
	} else {
		hook = ""
	}
	for _, f := range settings.Check(ctx, location, hook) {
		status := passed
		if f.Failed {
			status = failed
		} else if f.Unchecked {
			status = unchecked
		}
		findings = append(findings, finding{f.Name, status, f.Detail, f.Next})
	}
	return findings
}
