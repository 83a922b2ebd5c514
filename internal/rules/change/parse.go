package change

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/parse/nesting"
)

const (
	// MaxPlanSize bounds a plan's JSON, far above that of 10,000 objects. Whoever reads one stops there.
	MaxPlanSize = 512 << 20
	// maxDepth is far above the deepest values in use, which are the schemas of Kubernetes.
	maxDepth = 1000
)

// ErrPlanTooLarge marks a plan past MaxPlanSize.
var ErrPlanTooLarge = fmt.Errorf("the plan's JSON is larger than %d MiB: split the root into several Targets", MaxPlanSize>>20)

// sections are the parts of a plan that Pinion reads. The planned values, the prior state and the configuration's
// expressions are most of a plan's size, and say nothing that the changes do not.
type sections struct {
	FormatVersion string          `json:"format_version"`
	Version       string          `json:"terraform_version"`
	Timestamp     string          `json:"timestamp"`
	Errored       bool            `json:"errored"`
	StateValues   present         `json:"values"`
	Planned       present         `json:"planned_values"`
	Variables     json.RawMessage `json:"variables"`
	Drift         json.RawMessage `json:"resource_drift"`
	Changes       json.RawMessage `json:"resource_changes"`
	Outputs       json.RawMessage `json:"output_changes"`
	Configuration struct {
		Root struct {
			Variables json.RawMessage `json:"variables"`
		} `json:"root_module"`
	} `json:"configuration"`
}

// present notes a key, and keeps nothing of its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// Parse reads the output of `tofu show -json`, as far as Classify and Forecasts need it.
func Parse(data []byte) (*tfjson.Plan, error) {
	if bytes.HasPrefix(data, []byte("PK")) {
		return nil, errors.New("this is a saved plan, not its JSON: convert it with tofu show -json")
	}
	if line, tooDeep := nesting.JSON(data, maxDepth); tooDeep {
		return nil, fmt.Errorf("line %d of the plan's JSON nests deeper than %d levels: flatten that value in the configuration", line, maxDepth)
	}
	var s sections
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("this is not a plan's JSON (%w): make it with tofu show -json PLAN", err)
	}
	if s.FormatVersion == "" || s.StateValues {
		return nil, errors.New("this JSON is not a plan: make it with tofu show -json PLAN")
	}
	if err := checkFormat(s.FormatVersion); err != nil {
		return nil, err
	}
	if s.Errored {
		return nil, errors.New("this plan is incomplete, since planning ended in an error: run tofu plan again to see that error")
	}
	if !s.Planned && s.Changes == nil && s.Outputs == nil {
		return nil, errors.New("this JSON holds no plan: make it with tofu show -json PLAN")
	}
	root := &tfjson.ConfigModule{}
	plan := &tfjson.Plan{FormatVersion: s.FormatVersion, TerraformVersion: s.Version, Timestamp: s.Timestamp, Config: &tfjson.Config{RootModule: root}}
	err := errors.Join(plan.Validate(),
		decode(s.Variables, &plan.Variables), decode(s.Configuration.Root.Variables, &root.Variables),
		decode(s.Drift, &plan.ResourceDrift), decode(s.Changes, &plan.ResourceChanges), decode(s.Outputs, &plan.OutputChanges))
	if err != nil {
		return nil, fmt.Errorf("the plan is malformed: %w", err)
	}
	return plan, nil
}

// decode keeps each number's digits.
func decode[T any](raw json.RawMessage, into *T) error {
	if raw == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func checkFormat(version string) error {
	if !strings.HasPrefix(version, "1.") {
		return fmt.Errorf("%w: its format version is %q, and only 1.x is known", ErrUnsupported, version)
	}
	return nil
}
