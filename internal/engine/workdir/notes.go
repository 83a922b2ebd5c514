package workdir

import (
	"fmt"
	"path/filepath"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"pinion/internal/adapter/tofu"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
)

// maxWarning keeps one readable. The log has all of it.
const maxWarning = 1 << 10

// Warn adds to the warnings in the Target's result.
func (w *Workdir) Warn(texts ...string) { w.warnings = append(w.warnings, texts...) }

// Notes takes what has been said so far, with the warnings of the declaration and those that the work has met.
func (w *Workdir) Notes() record.Notes {
	var all []string
	for _, p := range w.Target.Warnings {
		all = append(all, p.String())
	}
	all = append(append(all, w.warnings...), w.leases.Warnings()...)
	for i, text := range all {
		all[i] = problem.Clip(w.Secrets.String(text), maxWarning)
	}
	return record.Notes{Log: w.Secrets.String(w.Log.Take()), Warnings: all}
}

// ResolvedBy is what init installed, masked. It warns of the providers whose versions Git does not pin.
func (w *Workdir) ResolvedBy(root *tofu.Root) *result.Resolved {
	resolved := root.Resolved
	for i, m := range resolved.Modules {
		resolved.Modules[i].Source = w.Secrets.String(m.Source)
	}
	var loose []string
	for _, p := range resolved.Providers {
		if !p.Locked {
			loose = append(loose, p.Source+" "+p.Version)
		}
	}
	if len(loose) > 0 {
		w.Warn(fmt.Sprintf("Git does not pin the provider %s, so a later run may take another version. Run %s init in %s, and commit its .terraform.lock.hcl.",
			strings.Join(loose, ", "), root.Engine.Program(), root.Dir))
	}
	return &resolved
}

// WarnOfCheckout names what a plan would change again in every new checkout.
func (w *Workdir) WarnOfCheckout(raw *tfjson.Plan) {
	checkout, err := filepath.EvalSymlinks(w.Checkout())
	if err != nil {
		return
	}
	naming, written := change.CheckoutBound(raw, checkout, w.Target.Root)
	if len(naming) > 0 {
		w.Warn(fmt.Sprintf("%s holds the checkout's own path, from abspath or path.cwd. Each run has a new checkout, so every plan will change it again. "+
			"Use a path from path.module, or ignore_changes.", problem.Some(naming, 10)))
	}
	if len(written) > 0 {
		w.Warn(fmt.Sprintf("%s writes a file into the checkout, which is deleted after each run, so every plan will create it again. "+
			"Write it to an absolute path outside the repository, or give its content as an output.", problem.Some(written, 10)))
	}
}
