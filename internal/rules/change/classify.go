package change

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/platform/mask"
	"pinion/internal/rules/digest"
)

// ErrUnsupported marks a plan that Pinion cannot judge, and so never applies.
var ErrUnsupported = errors.New("this release of Pinion cannot judge the plan")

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
		plan.MakesSecrets = plan.MakesSecrets || sidesOf(rc.Change).makesSecret()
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
		if importing := rc.Change.Importing; importing != nil {
			// An object may be imported by another name than its id.
			id, _ := child(rc.Change.Before, "id").(string)
			plan.Imports = append(plan.Imports, Identifier{Type: rc.Type, ID: secrets.String(cmp.Or(id, importing.ID))})
			// Which object it is belongs to what a review and an approval cover.
			c.Attributes = append(c.Attributes, Attribute{Path: "import.id", After: strconv.Quote(secrets.String(cmp.Or(importing.ID, id)))})
		}
		plan.Changes = append(plan.Changes, c)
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
		if plan.MakesSecrets = plan.MakesSecrets || sidesOf(c).makesSecret(); !c.Actions.NoOp() {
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
