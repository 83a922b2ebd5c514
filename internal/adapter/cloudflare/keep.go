package cloudflare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// versionPlan is the version that should be live. An upload replaces everything, so it has to repeat what is kept.
type versionPlan struct {
	label          label
	declared, kept settings
}

func (w *worker) declared() settings {
	all := settings{}
	all.set("compatibility_date", rawJSON(w.spec.CompatibilityDate))
	if flags := w.spec.CompatibilityFlags; len(flags) > 0 {
		all.set("compatibility_flags", rawJSON(slices.Compact(slices.Sorted(slices.Values(flags)))))
	}
	for name, value := range w.spec.VersionSettings {
		all.set(name, value)
	}
	if w.spec.Assets != nil {
		// The content's tag covers the rest.
		config := release.APIFields{"run_worker_first": rawJSON[*bool](nil)}
		maps.Copy(config, w.spec.Assets.Config)
		all.set("assets", rawJSON(config))
	}
	for name, text := range w.spec.Vars {
		all.bind(name, release.Binding{Type: release.PlainVar, Fields: release.APIFields{"text": rawJSON(text)}})
	}
	for name, b := range w.spec.Bindings {
		// Cloudflare may or may not name the Worker of a class that is its own.
		if script := b.Fields["script_name"]; script != nil && textOf(script) == w.spec.Name {
			b.Fields = maps.Clone(b.Fields)
			b.Fields["script_name"] = rawJSON[*string](nil)
		}
		all.bind(name, b)
	}
	for name := range w.spec.Secrets {
		all.bind(name, release.Binding{Type: secretText})
	}
	return all
}

// planVersion drops only what an earlier release declared. Anything else it keeps, unless it is of a kind that
// the declaration owns: kept among those, it could never again be told from one that has left the declaration.
func (w *worker) planVersion(live serving) (versionPlan, error) {
	plan := versionPlan{declared: w.declared(), kept: settings{}, label: label{
		content: w.code.tag, after: live.ID[:min(len(live.ID), afterLength)], secretNames: w.secrets.names, secretValues: w.secrets.digest,
	}}
	had, has := live.base.settings(), live.settings()
	spared := func(s setting) bool { return s.variable() && w.spec.KeepVars }
	wasDeclared := func(key settingKey) bool {
		return had[key].kind == has[key].kind && had[key].value != nil && live.base.label().owns(has[key].kind) && !spared(has[key])
	}
	for _, key := range plan.declared.keys() {
		if s := plan.declared[key]; !spared(s) {
			plan.label.own(s.kind)
		}
	}
	for _, key := range has.keys() {
		if wasDeclared(key) {
			plan.label.own(has[key].kind)
		}
	}
	if w.followsDefaultAddress(live) {
		plan.label.own(defaultAddress)
	}

	var strangers []string
	for _, key := range has.keys() {
		s := has[key]
		switch want, declared := plan.declared[key]; {
		case wasDeclared(key):
		case declared && want.binding != s.binding && (!s.variable() || !want.variable() && !want.secret()):
			return plan, release.Refusal{
				Reason: fmt.Sprintf("%s of %s would overwrite a %s binding that Pinion does not own.", want.path(key), w.unit.Address(), s.binding),
				Next:   "Rename it, or delete that binding in Cloudflare.",
			}
		case declared:
		case plan.label.owns(s.kind), key.bound && fieldsOf(s.value)["part"] != nil:
			strangers = append(strangers, s.path(key))
		default:
			plan.kept[key] = s
		}
	}
	if len(strangers) > 0 {
		return plan, w.wouldDrop(strangers)
	}
	return plan, w.checkRequired(plan)
}

func (w *worker) wouldDrop(paths []string) error {
	return release.Refusal{
		Reason: fmt.Sprintf("A release of %s would drop %s, which Pinion never declared.", w.unit.Address(), problem.Some(paths, 10)),
		Next:   "Declare what it still needs, and delete the rest in Cloudflare.",
	}
}

func (w *worker) checkRequired(plan versionPlan) error {
	for _, name := range w.spec.RequiredSecrets {
		if key := (settingKey{name, true}); !plan.declared[key].secret() && !plan.kept[key].secret() {
			return release.Refusal{
				Reason: fmt.Sprintf("%s requires the secret %s, which %s does not have.", w.spec.Config, name, w.unit.Address()),
				Next:   "Declare it under the Worker's secrets.",
			}
		}
	}
	if want := w.spec.MigrationTag; want != "" && want != textOf(plan.kept[migrationKey].value) {
		return release.Refusal{
			Reason: fmt.Sprintf("The Durable Object migration %s is not the last that %s has had, and Pinion applies none.", want, w.unit.Address()),
			Next:   "Apply it with wrangler deploy, and run again.",
		}
	}
	return nil
}

// unmet lists where a version is not as planned, leaving aside its code and the values of its secrets.
func (w *worker) unmet(plan versionPlan, v version) (d differences) {
	has := v.settings()
	all := maps.Clone(has)
	maps.Copy(all, plan.kept)
	maps.Copy(all, plan.declared)
	for _, key := range all.keys() {
		got := has[key]
		if script := fieldsOf(got.value); key.bound && textOf(script["script_name"]) == w.spec.Name && plan.declared[key].value != nil {
			delete(script, "script_name")
			got.value = rawJSON(script)
		}
		want, declared := plan.declared[key]
		switch kept, isKept := plan.kept[key]; {
		case declared && satisfies(got.value, want.value) && (key != assetsKey || got.value != nil):
			continue
		case isKept && sameJSON(got.value, kept.value):
			continue
		case isKept:
			want = kept
		case !declared && !key.bound && got.kind == alwaysKept:
			// Cloudflare has given it a default.
			continue
		case want.secret() && got.variable():
			// The var may hold the secret's value.
			got = setting{value: rawJSON("(a var)")}
		}
		d = append(d, differ(all[key].path(key), got.shown(), want.shown())...)
	}
	return d
}

// stale lists what only a new deployment can fix.
func (w *worker) stale(plan versionPlan, live serving) (d differences) {
	d.compare("content", shown(w.content(live)), shown(w.code.tag))
	d = append(d, w.unmet(plan, live.version)...)
	return append(d, w.secrets.stale(live.version)...)
}

// content is the tag of the live code. Setting a secret makes a version with the same code and no tag, which
// Cloudflare's own digest shows. That says nothing of assets.
func (w *worker) content(live serving) string {
	switch etag := live.Resources.Script.Etag; {
	case live.ID == "" || live.label().ours():
		return live.label().content
	case w.spec.Assets == nil && etag != "" && etag == live.base.Resources.Script.Etag:
		return live.base.label().content
	}
	return foreign
}

// checkInheritance guards what cannot be read: secrets and assets. Cloudflare copies them only from the newest
// version, which is sure to have the live ones only if every upload since was Pinion's, and copied them too.
func (w *worker) checkInheritance(ctx context.Context, plan versionPlan, live version) error {
	unreadable := maps.Clone(plan.kept)
	maps.DeleteFunc(unreadable, func(key settingKey, s setting) bool { return !s.secret() && key != assetsKey })
	if len(unreadable) == 0 {
		return nil
	}
	newer, complete, err := w.newerThan(ctx, live.ID)
	if err != nil || len(newer) == 0 {
		return err
	}
	newest, err := w.version(ctx, newer[0].ID)
	if err != nil {
		return err
	}
	var doubtful []string
	has := newest.settings()
	for _, key := range unreadable.keys() {
		replaces := func(v version) bool {
			l := v.label()
			return !l.ours() || key == assetsKey && l.owns(assetsKind) || key.bound && l.secretNames != "" && l.secretNames != w.secrets.names
		}
		if !complete || has[key].value == nil || slices.ContainsFunc(newer, replaces) {
			doubtful = append(doubtful, unreadable[key].path(key))
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	return release.Refusal{
		Reason: fmt.Sprintf("%s cannot keep %s of its live version %s: Cloudflare would copy from the newest version, %s, which may differ.",
			w.unit.Address(), problem.Some(doubtful, 10), live.ID, newest.ID),
		Next: "Declare them, so that nothing is copied. Or deploy a version with the right ones, so that the newest version is the live one.",
	}
}

// lost compares a version of Pinion's with the one that it replaced, while Cloudflare still has that.
func (w *worker) lost(ctx context.Context, plan versionPlan, live version) (d differences, err error) {
	l := live.label()
	if l.after == "" {
		return nil, nil
	}
	former, err := w.findVersion(ctx, func(v version) bool { return strings.HasPrefix(v.ID, l.after) })
	had, has := former.settings(), live.settings()
	for _, key := range had.keys() {
		was, is := had[key], has[key]
		// An earlier commit may have declared a var under keep_vars, or turned one into a secret.
		overwritten := was.variable() && is.value != nil && (w.spec.KeepVars || is.secret())
		if _, declared := plan.declared[key]; !declared && !l.owns(was.kind) && !overwritten && !sameJSON(was.value, is.value) {
			d = append(d, differ(was.path(key), is.shown(), was.shown())...)
		}
	}
	return d, err
}
