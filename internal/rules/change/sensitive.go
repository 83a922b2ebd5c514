package change

import (
	"encoding/json"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/platform/mask"
)

func harvestPlan(raw *tfjson.Plan, secrets *mask.Set) {
	var all []sides
	for _, rc := range slices.Concat(raw.ResourceChanges, raw.ResourceDrift) {
		if rc != nil && rc.Change != nil {
			all = append(all, sidesOf(rc.Change))
		}
	}
	for _, c := range raw.OutputChanges {
		if c != nil {
			all = append(all, sidesOf(c))
		}
	}
	for _, s := range all {
		harvest(s, secrets)
	}
	if raw.Config != nil && raw.Config.RootModule != nil {
		for name, declared := range raw.Config.RootModule.Variables {
			if given := raw.Variables[name]; declared != nil && declared.Sensitive && given != nil {
				secrets.Add(leaves(given.Value)...)
			}
		}
	}
	for _, s := range all {
		harvestRotated(s, secrets)
	}
}

func harvest(s sides, secrets *mask.Set) {
	if s.sensitive() {
		secrets.Add(leaves([]value{s.before, s.after})...)
		return
	}
	keys, _ := sides{before: s.beforeSensitive, after: s.afterSensitive}.keys()
	for _, key := range keys {
		harvest(s.at(key), secrets)
	}
}

func leaves(v value) []string { return appendLeaves(nil, v) }

func appendLeaves(found []string, v value) []string {
	switch v := v.(type) {
	case string:
		return append(found, v)
	case json.Number:
		return append(found, v.String())
	}
	keys, _ := sides{before: v}.keys()
	for _, key := range keys {
		found = appendLeaves(found, child(v, key))
	}
	return found
}

// holdsSecret looks at keys too: a map may be keyed by a token.
func holdsSecret(v value, secrets *mask.Set) bool {
	switch v := v.(type) {
	case map[string]value:
		for key, inner := range v {
			if secrets.Holds(key) || holdsSecret(inner, secrets) {
				return true
			}
		}
		return false
	case []value:
		return slices.ContainsFunc(v, func(item value) bool { return holdsSecret(item, secrets) })
	}
	return slices.ContainsFunc(leaves(v), secrets.Holds)
}

// HoldsSecret reports whether a secret stands anywhere in a JSON value.
func HoldsSecret(raw json.RawMessage, secrets *mask.Set) bool {
	var v value
	return decode(raw, &v) == nil && holdsSecret(v, secrets)
}

// Leaves lists the strings and numbers inside a JSON value, which is how a sensitive one is masked.
func Leaves(raw json.RawMessage) []string {
	var v value
	if decode(raw, &v) != nil {
		return nil
	}
	return leaves(v)
}
