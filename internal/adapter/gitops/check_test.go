package gitops

import (
	"testing"

	"pinion/internal/rules/inventory"
	"pinion/internal/testbed/fakehub"
)

func merged(t *testing.T) *rig {
	r := newRig(t)
	r.follow()
	r.hub.Merge(1)
	r.spec.Check = "apply"
	return r
}

func TestASkippedRunOutvotesNothing(t *testing.T) {
	for name, withheld := range map[string][]fakehub.Permission{"as check runs": nil, "as jobs": {fakehub.Checks}} {
		t.Run(name, func(t *testing.T) {
			r := merged(t)
			r.hub.Withhold(withheld...)
			r.hub.AddCheck(1, "lint", "failure")
			r.hub.AddCheck(1, "apply", "skipped")
			r.stands(r.reference, inventory.Error, "ended as skipped")
			for conclusion, want := range map[string]inventory.ExternalState{
				"": inventory.BuildingExternal, "success": inventory.Healthy, "failure": inventory.Error, "neutral": inventory.Error,
			} {
				r.hub.SetCheck(1, "apply", conclusion)
				r.stands(r.reference, want, "")
			}
			r.hub.SetCheck(1, "apply", "success")
			r.hub.AddCheck(1, "apply", "failure")
			r.stands(r.reference, inventory.Error, "ended as failure")
		})
	}
}

func TestASkippedRunWaitsForTheOtherWorkflows(t *testing.T) {
	for name, withheld := range map[string][]fakehub.Permission{"as check runs": {fakehub.Actions}, "as jobs": {fakehub.Checks}} {
		t.Run(name, func(t *testing.T) {
			r := merged(t)
			r.hub.Withhold(withheld...)
			r.hub.AddCheck(1, "apply", "skipped")
			end := r.hub.AddWaitingWorkflow(1)
			r.stands(r.reference, inventory.BuildingExternal, "may yet run it")
			end("lint", "success")
			r.stands(r.reference, inventory.Error, "ended as skipped")

			// A job has no check run until the jobs that it needs have ended.
			r.hub.SetCheck(1, "build", "")
			r.stands(r.reference, inventory.BuildingExternal, "may yet run it")
			r.hub.SetCheck(1, "apply", "success")
			r.stands(r.reference, inventory.Healthy, "has passed")
		})
	}
}

func TestATokenThatReadsOnlyStatuses(t *testing.T) {
	r := merged(t)
	r.hub.Withhold(fakehub.Checks, fakehub.Actions)
	r.hub.SetCheck(1, "apply", "success")
	r.stands(r.reference, inventory.BuildingExternal, "GITHUB_TOKEN may not read check runs or Actions jobs")
	for state, want := range map[string]inventory.ExternalState{"pending": inventory.BuildingExternal, "failure": inventory.Error, "success": inventory.Healthy} {
		r.hub.SetStatus(1, "apply", state)
		r.stands(r.reference, want, "")
	}
}

func TestATokenThatReadsNoStatuses(t *testing.T) {
	r := merged(t)
	r.hub.Withhold(fakehub.Statuses)
	r.stands(r.reference, inventory.BuildingExternal, "GITHUB_TOKEN may not read commit statuses")
	r.hub.SetCheck(1, "apply", "success")
	r.stands(r.reference, inventory.Healthy, "has passed")
	r.hub.Withhold(fakehub.Checks, fakehub.Actions, fakehub.Statuses)
	r.stands(r.reference, inventory.Unknown, "403")
}

func TestAnOutageOfCheckRunsHidesNoFailure(t *testing.T) {
	r := merged(t)
	r.hub.SetStatus(1, "apply", "success")
	r.hub.SetCheck(1, "apply", "failure")
	_, release := r.hub.HoldAfter(fakehub.Read) // This lets the read of the pull request pass.
	release()
	r.hub.Fail(fakehub.Read, 502, backoff.Tries)
	r.stands(r.reference, inventory.Unknown, "502")
}
