package delivery

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/change"
	"pinion/internal/problem"
	"pinion/internal/result"
	"pinion/internal/tofu"
)

// maxWarning keeps one readable. The log has all of it.
const maxWarning = 1 << 10

// warn adds to the warnings in the Target's result.
func (b *bench) warn(texts ...string) { b.warnings = append(b.warnings, texts...) }

// addWarnings gives a result those of the declaration, and those that the work has met so far, masked.
func (b *bench) addWarnings(t *result.Target) {
	var all []string
	for _, p := range b.target.Warnings {
		all = append(all, p.String())
	}
	for _, text := range slices.Concat(all, b.warnings) {
		if text = problem.Clip(b.secrets.String(text), maxWarning); !slices.Contains(t.Warnings, text) {
			t.Warnings = append(t.Warnings, text)
		}
	}
}

// resolvedBy is what init installed, masked. It warns of the providers whose versions Git does not pin.
func (b *bench) resolvedBy(root *tofu.Root) *result.Resolved {
	resolved := root.Resolved
	for i, m := range resolved.Modules {
		resolved.Modules[i].Source = b.secrets.String(m.Source)
	}
	var loose []string
	for _, p := range resolved.Providers {
		if !p.Locked {
			loose = append(loose, p.Source+" "+p.Version)
		}
	}
	if len(loose) > 0 {
		b.warn(fmt.Sprintf("Git does not pin the provider %s, so a later run may take another version. Run %s init in %s, and commit its .terraform.lock.hcl.",
			strings.Join(loose, ", "), root.Engine.Program(), root.Dir))
	}
	return &resolved
}

func (b *bench) warnOfCheckout(raw *tfjson.Plan) {
	checkout, err := filepath.EvalSymlinks(b.checkout())
	if err != nil {
		return
	}
	naming, written := change.CheckoutBound(raw, checkout, b.target.Root)
	if len(naming) > 0 {
		b.warn(fmt.Sprintf("%s holds the checkout's own path, from abspath or path.cwd. Each run has a new checkout, so every plan will change it again. "+
			"Use a path from path.module, or ignore_changes.", problem.Some(naming, 10)))
	}
	if len(written) > 0 {
		b.warn(fmt.Sprintf("%s writes a file into the checkout, which does not last, so every plan will create it again. "+
			"Write it to an absolute path outside the repository, or give its content as an output.", problem.Some(written, 10)))
	}
}
