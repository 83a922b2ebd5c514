package change

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/digest"
	"pinion/internal/mask"
)

// MaxPlanSize bounds a plan's JSON, far above that of 10,000 objects. Whoever reads one stops there.
const MaxPlanSize = 512 << 20

var (
	// ErrPlanTooLarge marks a plan past MaxPlanSize.
	ErrPlanTooLarge = fmt.Errorf("the plan's JSON is larger than %d MiB: split the root into several Targets", MaxPlanSize>>20)
	// ErrUnsupported marks a plan that Pinion cannot judge, and so never applies.
	ErrUnsupported = errors.New("this release of Pinion cannot judge the plan")
)

// Parse reads the output of `tofu show -json`.
func Parse(data []byte) (*tfjson.Plan, error) {
	var head struct {
		FormatVersion string          `json:"format_version"`
		Errored       bool            `json:"errored"`
		StateValues   json.RawMessage `json:"values"`
		Planned       json.RawMessage `json:"planned_values"`
		Changes       json.RawMessage `json:"resource_changes"`
		Outputs       json.RawMessage `json:"output_changes"`
	}
	if bytes.HasPrefix(data, []byte("PK")) {
		return nil, errors.New("this is a saved plan, not its JSON: convert it with tofu show -json")
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("this is not a plan's JSON (%w): make it with tofu show -json PLAN", err)
	}
	if head.FormatVersion == "" || head.StateValues != nil {
		return nil, errors.New("this JSON is not a plan: make it with tofu show -json PLAN")
	}
	if err := checkFormat(head.FormatVersion); err != nil {
		return nil, err
	}
	if head.Errored {
		return nil, errors.New("planning ended in an error, so this plan is incomplete: correct the error and plan again")
	}
	if head.Planned == nil && head.Changes == nil && head.Outputs == nil {
		return nil, errors.New("this JSON holds no plan: make it with tofu show -json PLAN")
	}
	plan := new(tfjson.Plan)
	plan.UseJSONNumber(true)
	if err := plan.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("the plan is malformed: %w", err)
	}
	return plan, nil
}

func checkFormat(version string) error {
	if !strings.HasPrefix(version, "1.") {
		return fmt.Errorf("%w: its format version is %q, and only 1.x is known", ErrUnsupported, version)
	}
	return nil
}

// Classify names each change. It adds the plan's sensitive values to secrets, and masks every value with them:
// providers copy a sensitive value into attributes that are not marked.
func Classify(raw *tfjson.Plan, secrets *mask.Set) (Plan, error) {
	if err := checkFormat(raw.FormatVersion); err != nil {
		return Plan{}, err
	}
	harvestPlan(raw, secrets)
	plan := Plan{Changes: []Change{}, Refreshed: len(raw.ResourceDrift) > 0}
	for _, rc := range raw.ResourceChanges {
		if rc == nil || rc.Change == nil {
			return Plan{}, fmt.Errorf("%w: one of its entries has no actions", ErrUnsupported)
		}
		c, action, err := classify(rc)
		if err != nil {
			return Plan{}, err
		}
		if len(c.Verbs) == 0 && !c.Forget {
			continue
		}
		if !c.Forget || c.Has(Create) {
			c.Attributes = differences(rc.Change, secrets)
		}
		plan.Changes = append(plan.Changes, c)
		if importing := rc.Change.Importing; importing != nil {
			// An object may be imported by another name than its id.
			id, _ := child(rc.Change.Before, "id").(string)
			plan.Imports = append(plan.Imports, Identifier{rc.Type, secrets.String(cmp.Or(id, importing.ID))})
		}
		if action != "" {
			object := Object{Identity: identity(rc.Change.Before), Deposed: rc.DeposedKey}
			plan.Destructive = append(plan.Destructive, Operation{Action: action, Address: c.Address, Object: object})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(raw.OutputChanges)) {
		c := raw.OutputChanges[name]
		if c == nil {
			return Plan{}, fmt.Errorf("%w: its output %s has no actions", ErrUnsupported, name)
		}
		if !c.Actions.NoOp() {
			before, after := sidesOf(c).show(secrets)
			plan.Outputs = append(plan.Outputs, Output{Name: name, Before: before, After: after})
		}
	}
	return plan, nil
}

func classify(rc *tfjson.ResourceChange) (Change, Action, error) {
	c := Change{Address: Address(rc.Address), Verbs: []Verb{}, Deposed: rc.DeposedKey}
	if rc.Change.Importing != nil {
		c.Verbs = append(c.Verbs, Import)
	}
	if rc.PreviousAddress != "" && rc.PreviousAddress != rc.Address {
		c.Verbs, c.PreviousAddress = append(c.Verbs, Move), Address(rc.PreviousAddress)
	}
	var action Action
	switch actions := fmt.Sprint([]tfjson.Action(rc.Change.Actions)); actions {
	case "[no-op]", "[read]", "[open]":
	case "[create]":
		c.Verbs = append(c.Verbs, Create)
	case "[update]":
		c.Verbs = append(c.Verbs, Update)
	case "[delete]":
		c.Verbs, action = append(c.Verbs, Destroy), Destroying
	case "[delete create]":
		c.Verbs, c.ReplaceOrder, action = append(c.Verbs, Replace), DestroyFirst, Replacing
	case "[create delete]":
		c.Verbs, c.ReplaceOrder, action = append(c.Verbs, Replace), CreateFirst, Replacing
	case "[forget]":
		c.Forget, action = true, Forgetting
	case "[forget create]":
		c.Verbs, c.Forget, action = append(c.Verbs, Create), true, Forgetting
	default:
		return c, "", fmt.Errorf("%w: the action %s on %s is not known", ErrUnsupported, actions, rc.Address)
	}
	if rc.Mode == tfjson.DataResourceMode {
		return Change{}, "", nil
	}
	return c, action, nil
}

// identity is the object's id or, for a resource without one, all that is known of it.
func identity(before value) digest.Digest {
	if id := child(before, "id"); id != nil {
		return digest.Of(id)
	}
	return digest.Of(before)
}
