package change_test

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/platform/mask"
	"pinion/internal/rules/change"
)

func TestTheOldPartsOfARotatedDocumentAreMasked(t *testing.T) {
	const before, after = `{"user": "orders-app", "password": "planted-old"}`, `{"user": "orders-app", "password": "planted-new"}`
	for _, form := range []string{`%q`, `jsonencode({login = jsondecode(%q), name = "stays-readable"})`} {
		t.Run(form[:2], func(t *testing.T) {
			r := applied(t, data("a", "input = "+fmt.Sprintf(form, before)))
			var secrets mask.Set
			secrets.Add(after)
			raw, err := change.Parse(plan(r, data("a", "input = "+fmt.Sprintf(form, after))))
			must(t, err)
			_, err = change.Classify(raw, &secrets)
			must(t, err)
			same(t, secrets.String("planted-old stays-readable"), mask.Placeholder+" stays-readable")
		})
	}
}

func TestARotatedSecretIsMaskedBesideOneThatStays(t *testing.T) {
	const before = "user:planted-old@db with planted-same"
	r := applied(t, data("a", fmt.Sprintf("input = %q", before)))
	for after, hidden := range map[string]bool{"user:planted-new@db with planted-same": true, "user:planted-old@replica with planted-same": false} {
		var secrets mask.Set
		secrets.Add("planted-new", "planted-same")
		raw, err := change.Parse(plan(r, data("a", fmt.Sprintf("input = %q", after))))
		must(t, err)
		_, err = change.Classify(raw, &secrets)
		must(t, err)
		same(t, !strings.Contains(secrets.String(before), "planted-old"), hidden)
	}
}

// A set is listed in the order of its values, so a rotation can move the secret.
func TestARotatedSecretIsMaskedThoughItMovesInItsList(t *testing.T) {
	for name, form := range map[string]string{
		"texts":   `toset([%q, "m-stays-readable"])`,
		"objects": `toset([{a = %q, name = "password"}, {a = "m-stays-readable", name = "mode"}])`,
	} {
		t.Run(name, func(t *testing.T) {
			r := applied(t, data("a", "input = "+fmt.Sprintf(form, "a-planted-old")))
			var secrets mask.Set
			secrets.Add("z-planted-new")
			raw, err := change.Parse(plan(r, data("a", "input = "+fmt.Sprintf(form, "z-planted-new"))))
			must(t, err)
			_, err = change.Classify(raw, &secrets)
			must(t, err)
			same(t, secrets.String("a-planted-old m-stays-readable password"), mask.Placeholder+" m-stays-readable password")
		})
	}
}
