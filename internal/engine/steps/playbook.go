package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"pinion/internal/adapter/ansible"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/workdir"
	"pinion/internal/parse/playscan"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// playbooks run Ansible on the Target's hosts.
type playbooks struct{}

func (playbooks) preview(ctx context.Context, w *workdir.Workdir, p *Preview) (err error) {
	if !w.TearsDown() {
		p.Playbooks, err = previewPlaybooks(ctx, w, p.Plan)
	}
	return err
}

func (playbooks) ready(ctx context.Context, w *workdir.Workdir, step job.Step) (attempt.Write, error) {
	// This need not be the worker that made the preview.
	if _, err := ansible.CheckVersion(ctx, w.Env); err != nil {
		return attempt.Write{}, err
	}
	declared := slices.IndexFunc(w.Target.Playbooks, func(p target.Playbook) bool { return p.Path == step.Write.Subject })
	run, err := connected(ctx, w, scanned(w, w.Target.Playbooks[declared]), w.Record().Hosts)
	return attempt.Write{Execute: func(ctx context.Context, _ func([]change.Address)) record.Evidence { return play(ctx, w, run) }}, err
}

func play(ctx context.Context, w *workdir.Workdir, run ansible.Run) (e record.Evidence) {
	report, err := ansible.Play(ctx, run)
	switch {
	case err != nil:
		e.Verdict = w.Masked(result.Failed.Because("Ansible was not started: %s.", err).Then("No task of %s ran. If the error is about a host or a variable, change the Target's declaration. Otherwise run starter doctor --worker on the worker's machine. Then run again.", run.Playbook))
	case report.OK():
		e.Verdict = record.Done("the playbook " + run.Playbook)
	case report.Began && (report.Failure == ansible.Killed || report.Failure == ansible.Interrupted):
		e.Doubt = "Ansible was " + string(report.Failure)
	default:
		e.Verdict = w.Masked(result.Failed.Because("%s", report.Message).Then("%s", report.Next))
	}
	if e.HostKeys = w.Record().HostKeys; len(report.HostKeys) > 0 {
		e.HostKeys = record.HostKeys(report.HostKeys)
	}
	w.Warn(report.Warnings...)
	e.Playbook, e.Notes = new(played(run.Playbook, report, cmp.Or(e.Verdict.Outcome, result.Failed))), w.Notes()
	return e
}

// previewPlaybooks loads each playbook, so that a broken one stops the Target before any write. Only Plan and Drift
// run check mode, and only where the row opts in: check mode can write.
func previewPlaybooks(ctx context.Context, w *workdir.Workdir, plan change.Plan) (previews []result.Playbook, err error) {
	if len(w.Target.Playbooks) == 0 {
		return nil, nil
	}
	// This program is not confined, so it gets nothing that a branch has chosen.
	env := w.Env
	if w.Box != nil {
		env = w.Worker.Env
	}
	if _, err := ansible.CheckVersion(ctx, env); err != nil {
		return nil, err
	}
	// Until the plan is applied, the hosts are not known.
	hosts, err := w.Record().Inventory(w.Declaration, w.Target.Hosts)
	settled := plan.Empty()
	if err != nil && settled {
		return nil, err
	}
	for _, declared := range w.Target.Playbooks {
		playbook := scanned(w, declared)
		if err := checkPlaybook(w, playbook); err != nil {
			return nil, err
		}
		run, err := ansibleRun(ctx, w, playbook, hosts, nil)
		if err != nil {
			return nil, err
		}
		preview, look := result.Playbook{Path: playbook.Path}, ansible.CheckSyntax
		if playbook.Check && settled && w.Run.Operation.OnlyReads() {
			if run, err = connected(ctx, w, playbook, hosts); err != nil {
				return nil, err
			}
			run.Check, look = true, ansible.Play
		}
		report, err := look(ctx, run)
		if err != nil {
			return nil, err
		}
		hostsToCome := !settled && (run.Inventoried == nil || playbook.scan.LiveInventory)
		if !report.OK() && (!hostsToCome || report.Failure != ansible.MatchedNoHost) {
			return nil, result.Failed.Because("%s", report.Message).Then("%s", report.Next).Err()
		}
		w.Warn(report.Warnings...)
		if run.Check {
			preview = played(playbook.Path, report, result.Ready)
			preview.CheckMode = true
		}
		previews = append(previews, preview)
	}
	return previews, nil
}

// scannedPlaybook is a playbook with what the checkout shows of it. A commit hides what lies in a submodule or is generated.
type scannedPlaybook struct {
	target.Playbook
	scan playscan.Reads
}

func scanned(w *workdir.Workdir, p target.Playbook) scannedPlaybook {
	return scannedPlaybook{p, playscan.Scan(w.Files(w.Checkout()), p.Path, p.Inventory...)}
}

// checkPlaybook refuses what can be known without starting Ansible.
func checkPlaybook(w *workdir.Workdir, p scannedPlaybook) error {
	for _, warning := range p.scan.Warnings {
		w.Warn(warning.String())
	}
	if refusals := p.scan.Refusals(w.Target.Sets); len(refusals) > 0 {
		return gate.Faulty(refusals[0]).Err()
	}
	return nil
}

func ansibleRun(ctx context.Context, w *workdir.Workdir, p scannedPlaybook, hosts []target.Host, outputs target.Values) (run ansible.Run, err error) {
	run = ansible.Run{
		Checkout: w.Checkout(), Dir: p.scan.Dir, Playbook: p.Path, Inventory: p.Inventory, Group: string(w.Item.Name), Env: w.Env,
		AddsHosts: p.scan.AddsHosts, FactsBeatDefaults: w.Catalog.HasMatrix, Secrets: w.Secrets, Log: w.Log, Hold: []*os.File{w.Worker.Own.Lock}, Box: w.Box,
	}
	for _, h := range hosts {
		run.Hosts = append(run.Hosts, ansible.Host(h))
	}
	if ssh := w.Target.SSH; len(hosts) == 0 && !w.Target.DeclaresHosts() {
		run.Inventoried = &ansible.Inventoried{
			User: ssh.User, Port: ssh.Port, TrustFirstUse: ssh.TrustFirstUse, Trusted: ansible.HostKeys(w.Record().HostKeys),
		}
	}
	if run.Vars, run.Facts, err = playbookVariables(w, outputs); err != nil {
		return run, err
	}
	if ref := w.Choose(w.Target.SSH.Key); ref != nil {
		if run.PrivateKey, err = w.Secret(ctx, *ref); err != nil {
			return run, err
		}
	}
	if run.Scratch, err = os.MkdirTemp(w.Dir, ""); err == nil && len(p.scan.Install.Files) > 0 {
		run.Installed, err = installed(ctx, w, run, p.scan.Install)
	}
	if err == nil && !w.Catalog.HasMatrix {
		p.withhold(w, run.Facts, run.Installed)
	}
	return run, err
}

// withhold removes the facts that the playbook has a fallback for, which a value of any rank would beat.
func (p scannedPlaybook) withhold(w *workdir.Workdir, facts target.Values, installed string) {
	if installed != "" {
		p.scan = p.scan.WithInstalled(w.Files(installed))
	}
	maps.DeleteFunc(facts, func(name string, _ json.RawMessage) bool { return p.scan.FallsBack(name) })
}

// installed returns the folder with the roles and collections that a playbook requires.
func installed(ctx context.Context, w *workdir.Workdir, run ansible.Run, install playscan.Install) (string, error) {
	var content digest.Digest
	if err := w.Box.Do(func() (err error) {
		content, err = ansible.Content(run.Checkout, install)
		return err
	}); err != nil {
		return "", err
	}
	run.Env, run.Box = run.Env.With(w.Access.Env), run.Box.Reading(w.Access.Paths...)
	// What one project's credentials have fetched is not for another.
	content = digest.Of([]digest.Digest{digest.Of(w.Run.Project), content})
	fill := func(dir string) error { return ansible.Install(ctx, run, install.Files, dir) }
	if install.Unpinned {
		return w.InstalledForRun(ctx, content, fill)
	}
	return w.Installed(ctx, content, fill)
}

// ownVariable is what a playbook finds under the name pinion, besides the Target's facts.
type ownVariable struct {
	target.ID
	Namespace target.Name   `json:"namespace"`
	Revision  tree.Revision `json:"revision"`
	Outputs   target.Values `json:"outputs"`
}

func playbookVariables(w *workdir.Workdir, outputs target.Values) (explicit, facts target.Values, err error) {
	explicit, facts = target.Merged(w.Target.Variables, w.Inputs), target.Merged(w.Target.Implicit)
	maps.DeleteFunc(explicit, func(name string, _ json.RawMessage) bool { return !w.Target.Sets(name) })
	own := target.Merged(w.Target.Attributes, facts)
	fixed, err := json.Marshal(ownVariable{w.ID(), w.Item.Name, w.Run.Revision, outputs})
	if err == nil {
		err = json.Unmarshal(fixed, &own)
	}
	if err == nil {
		explicit["pinion"], err = json.Marshal(own)
	}
	// Ansible keeps this name for itself.
	delete(explicit, "environment")
	delete(facts, "environment")
	return explicit, facts, err
}

// connected is a playbook that is about to log in, with the Target's outputs and the hosts' keys.
func connected(ctx context.Context, w *workdir.Workdir, p scannedPlaybook, hosts []target.Host) (ansible.Run, error) {
	known, err := w.Known(ctx)
	if err != nil {
		return ansible.Run{}, err
	}
	run, err := ansibleRun(ctx, w, p, hosts, known.Outputs)
	if err == nil && p.scan.Remote {
		reach(ctx, w, run.Hosts)
	}
	return run, err
}

func played(path string, report ansible.Report, outcome result.Outcome) result.Playbook {
	p := result.Playbook{Path: path, Outcome: outcome}
	for _, h := range report.Hosts {
		p.Hosts = append(p.Hosts, result.Host{Host: h.Host, OK: h.OK, Changed: h.Changed, Failed: h.Failed, Skipped: h.Skipped, Unreachable: h.Unreachable})
	}
	for _, t := range report.Tasks {
		p.Tasks = append(p.Tasks, result.Task{Task: t.Task, Host: t.Host, Status: string(t.Status), Message: t.Message})
	}
	return p
}
