package tfe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/delegation"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

type run struct {
	Status     string
	HasChanges bool `json:"has-changes"`
	Actions    struct {
		Confirmable bool `json:"is-confirmable"`
	}
}

type output struct {
	Name      string
	Sensitive bool
	Value     json.RawMessage
}

var runLink = regexp.MustCompile(`^/app/[^?#]+/runs/(run-\w+)([?#].*)?$`)

// standing ends the sentence "The run …".
func (r run) standing() (inventory.ExternalState, string) {
	if r.Actions.Confirmable {
		return inventory.WaitingExternal, "waits to be confirmed"
	}
	switch r.Status {
	case "pending", "plan_queueable", "queuing", "plan_queued":
		return inventory.WaitingExternal, "is queued"
	case "policy_override", "tf_policy_override", "pre_plan_awaiting_decision", "post_plan_awaiting_decision", "pre_apply_awaiting_decision",
		"planned_and_saved":
		return inventory.WaitingExternal, "waits for a decision (" + r.Status + ")"
	case "fetching", "fetching_completed", "pre_plan_running", "pre_plan_completed", "planning", "planned", "cost_estimating",
		"cost_estimated", "policy_checking", "policy_checked", "tf_policy_checked", "post_plan_running", "post_plan_completed", "confirmed",
		"pre_apply_running", "pre_apply_completed", "queuing_apply", "apply_queued", "applying", "post_apply_running", "post_apply_completed":
		return inventory.BuildingExternal, "is under way (" + r.Status + ")"
	case "applied":
		return inventory.Healthy, "is applied"
	case "planned_and_finished":
		if r.HasChanges {
			return inventory.Unknown, "planned changes, and finished without applying them"
		}
		return inventory.Healthy, "had nothing to change"
	case "errored", "canceled", "force_canceled", "discarded", "policy_soft_failed":
		return inventory.Error, "ended as " + r.Status
	}
	return inventory.Unknown, fmt.Sprintf("has the status %q, which Pinion does not know", problem.Clip(r.Status, 60))
}

func (p *provider) Look(ctx context.Context, reference string) delegation.Status {
	status, err := p.look(ctx, reference)
	if err != nil {
		return delegation.Status{State: inventory.Unknown, Detail: problem.Sentence(err)}
	}
	return status
}

func (p *provider) look(ctx context.Context, reference string) (status delegation.Status, err error) {
	path, here := strings.CutPrefix(reference, p.client.address)
	parts := runLink.FindStringSubmatch(path)
	if !here || parts == nil {
		return status, fmt.Errorf("%q is not a run on %s: correct the reference, or the worker's %s", reference, p.client.address, addressSetting)
	}
	id := parts[1]
	reply, err := get[resource[run]](ctx, p.client, "read the run "+id, "/runs/"+id)
	if err != nil {
		return status, err
	}
	// The workspace is read after the run, so that it has the state that the run wrote.
	w, err := p.workspace(ctx)
	if err != nil {
		return status, err
	}
	if reply.Data.Relationships["workspace"].id() != w.ID {
		return status, fmt.Errorf("the run %s is not one of %s: correct the reference", id, p.name)
	}
	state, standing := reply.Data.Attributes.standing()
	if state == inventory.Healthy {
		status.Outputs, err = p.outputs(ctx, w)
	}
	// The service answers 503 until it has extracted the outputs from a new state.
	if failure, ok := errors.AsType[*endpoint.Failure](err); ok && failure.Status == http.StatusServiceUnavailable {
		state, standing, status.Outputs, err = inventory.BuildingExternal, standing+", and its outputs are not ready", nil, nil
	}
	status.State, status.Detail = state, fmt.Sprintf("The run %s of %s %s.", id, p.name, standing)
	return status, err
}

// outputs asks only if there is a state, because 404 would mean either none or no permission.
func (p *provider) outputs(ctx context.Context, w *workspace) (target.Values, error) {
	if state, told := w.Relationships["current-state-version"]; told && state.id() == "" {
		return nil, nil
	}
	values := target.Values{}
	err := each(ctx, p.client, "read the outputs of "+p.name, "/workspaces/"+w.ID+"/current-state-version-outputs", nil, func(o resource[output]) bool {
		if !o.Attributes.Sensitive {
			values[o.Attributes.Name] = o.Attributes.Value
		}
		return true
	})
	return values, err
}
