package gitops

import (
	"context"
	"slices"

	"pinion/internal/rules/delegation"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/inventory"
)

// checked wants every result of that name to be a success. A skipped one has built nothing, and counts only if no
// other has run: two workflows often share a job's name, with conditions that let one of them run.
func (p *provider) checked(ctx context.Context, l landing) delegation.Status {
	found, err := l.repo.Results(ctx, l.base, l.commit, p.spec.Check)
	if err != nil {
		return unknown(err)
	}
	if found.MayYetRun {
		return stands(inventory.BuildingExternal, "%s, and the check %s was skipped on %.10s. A workflow that has not ended may yet run it.", l.story, p.spec.Check, l.commit)
	}
	results, unseen := found.Seen, found.Unseen
	if ran := slices.DeleteFunc(slices.Clone(results), func(r forge.Conclusion) bool { return r == forge.Skipped }); len(ran) > 0 {
		results = ran
	}
	status := stands(inventory.Healthy, "%s, and the check %s has passed.", l.story, p.spec.Check)
	switch {
	case len(results) > 0:
	case unseen == "":
		status = stands(inventory.BuildingExternal, "%s, and the check %s has not started on %.10s.", l.story, p.spec.Check, l.commit)
	default:
		status = stands(inventory.BuildingExternal, "%s, and the check %s was not found on %.10s. %s may not read %s: if it is one of those, use a token that may.",
			l.story, p.spec.Check, l.commit, p.host.Token, unseen)
	}
	for _, r := range results {
		switch r {
		case forge.Passed:
		case forge.Running:
			status = stands(inventory.BuildingExternal, "%s, and the check %s is running on %.10s.", l.story, p.spec.Check, l.commit)
		case forge.Skipped:
			return stands(inventory.Error, "%s, but the check %s on %.10s ended as skipped. Fix the job that it needs and run it again, or name a check that runs on %s.",
				l.story, p.spec.Check, l.commit, l.base)
		default:
			return stands(inventory.Error, "%s, but the check %s on %.10s ended as %s. Run it again.", l.story, p.spec.Check, l.commit, r)
		}
	}
	return status
}
