package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"

	"pinion/internal/ansible"
	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/gate"
	"pinion/internal/git"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/playscan"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// previewPlaybooks loads each playbook, so that a broken one stops the Target before any write. Only Plan and Drift
// run check mode, and only where the row opts in: check mode can write.
func (b *bench) previewPlaybooks(ctx context.Context, plan change.Plan) (previews []result.Playbook, err error) {
	if len(b.target.Playbooks) == 0 {
		return nil, nil
	}
	if _, err := ansible.CheckVersion(ctx, b.env); err != nil {
		return nil, err
	}
	// Until the plan is applied, the hosts are not known.
	hosts, err := b.Records[b.Item.Name].Inventory(b.Declaration, b.target.Hosts)
	settled := plan.Empty()
	if err != nil && settled {
		return nil, err
	}
	for _, declared := range b.target.Playbooks {
		playbook := b.scanned(declared)
		if err := b.checkPlaybook(playbook); err != nil {
			return nil, err
		}
		run, err := b.playbook(ctx, playbook, hosts, nil)
		if err != nil {
			return nil, err
		}
		preview, look := result.Playbook{Path: playbook.Path}, ansible.CheckSyntax
		if playbook.Check && settled && b.Run.Operation.OnlyReads() {
			if run, err = b.connected(ctx, playbook, hosts); err != nil {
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
			return nil, refuse(result.Failed.Because("%s", report.Message).Then("%s", report.Next))
		}
		b.warn(report.Warnings...)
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

func (b *bench) scanned(p target.Playbook) scannedPlaybook {
	return scannedPlaybook{p, playscan.Scan(git.Files(b.checkout()), p.Path, p.Inventory...)}
}

// checkPlaybook refuses what can be known without starting Ansible.
func (b *bench) checkPlaybook(p scannedPlaybook) error {
	for _, warning := range p.scan.Warnings {
		b.warn(warning.String())
	}
	if refusals := p.scan.Refusals(b.target.Sets); len(refusals) > 0 {
		return refuse(gate.Faulty(refusals[0]))
	}
	return nil
}

func (b *bench) playbook(ctx context.Context, p scannedPlaybook, hosts []target.Host, outputs target.Values) (run ansible.Run, err error) {
	run = ansible.Run{
		Checkout: b.checkout(), Dir: p.scan.Dir, Playbook: p.Path, Inventory: p.Inventory, Group: string(b.Item.Name), Env: b.env,
		AddsHosts: p.scan.AddsHosts, FactsBeatDefaults: b.Catalog.HasMatrix, Secrets: b.secrets, Log: b.log, Hold: []*os.File{b.Desk.Lock},
	}
	for _, h := range hosts {
		run.Hosts = append(run.Hosts, ansible.Host(h))
	}
	if ssh := b.target.SSH; len(hosts) == 0 && !b.target.DeclaresHosts() {
		run.Inventoried = &ansible.Inventoried{
			User: ssh.User, Port: ssh.Port, TrustFirstUse: ssh.TrustFirstUse, Trusted: b.Records[b.Item.Name].HostKeys,
		}
	}
	if run.Vars, run.Facts, err = b.playbookVariables(outputs); err != nil {
		return run, err
	}
	if ref := b.choose(b.target.SSH.Key); ref != nil {
		if run.PrivateKey, err = b.secret(ctx, *ref); err != nil {
			return run, err
		}
	}
	if run.Scratch, err = os.MkdirTemp(b.dir, ""); err == nil && len(p.scan.Install.Files) > 0 {
		run.Installed, err = b.installed(ctx, run, p.scan.Install)
	}
	if err == nil && !b.Catalog.HasMatrix {
		p.withhold(run.Facts, run.Installed)
	}
	return run, err
}

// withhold removes the facts that the playbook has a fallback for, which a value of any rank would beat.
func (p scannedPlaybook) withhold(facts target.Values, installed string) {
	if installed != "" {
		p.scan = p.scan.WithInstalled(git.Files(installed))
	}
	maps.DeleteFunc(facts, func(name string, _ json.RawMessage) bool { return p.scan.FallsBack(name) })
}

// installed returns the folder with the roles and collections that a playbook requires.
func (b *bench) installed(ctx context.Context, run ansible.Run, install playscan.Install) (string, error) {
	content, err := ansible.Content(run.Checkout, install)
	if err != nil {
		return "", err
	}
	run.Env = run.Env.With(b.access.Env)
	// What one project's credentials have fetched is not for another.
	content = digest.Of([]digest.Digest{digest.Of(b.Run.Project), content})
	return b.Desk.Installed(ctx, content, func(dir string) error { return ansible.Install(ctx, run, install.Files, dir) })
}

// ownVariable is what a playbook finds under the name pinion, besides the Target's facts.
type ownVariable struct {
	target.ID
	Namespace target.Name   `json:"namespace"`
	Revision  tree.Revision `json:"revision"`
	Outputs   target.Values `json:"outputs"`
}

func (b *bench) playbookVariables(outputs target.Values) (explicit, facts target.Values, err error) {
	explicit, facts = merged(b.target.Variables, b.inputs), merged(b.target.Implicit)
	maps.DeleteFunc(explicit, func(name string, _ json.RawMessage) bool { return !b.target.Sets(name) })
	own := merged(b.target.Attributes, facts)
	fixed, err := json.Marshal(ownVariable{b.ID(), b.Item.Name, b.Run.Revision, outputs})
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
func (b *bench) connected(ctx context.Context, p scannedPlaybook, hosts []target.Host) (ansible.Run, error) {
	known, err := b.known(ctx)
	if err != nil {
		return ansible.Run{}, err
	}
	run, err := b.playbook(ctx, p, hosts, known.Outputs)
	if err == nil && p.scan.Remote {
		b.reach(ctx, run.Hosts)
	}
	return run, err
}

// RunPlaybook runs one playbook as a step of the attempt.
func (e *Engine) RunPlaybook(ctx context.Context, w job.Write) (result.Verdict, error) {
	if v, err := e.Observe(ctx, w); v.Stops() || err != nil {
		return v, err
	}
	return e.afterPreview(ctx, w.Attempt, func(ctx context.Context, b *bench) (result.Verdict, error) {
		// This need not be the worker that made the preview.
		if _, err := ansible.CheckVersion(ctx, b.env); err != nil {
			return b.verdict(ctx, err)
		}
		declared := slices.IndexFunc(b.target.Playbooks, func(p target.Playbook) bool { return p.Path == w.Playbook })
		run, err := b.connected(ctx, b.scanned(b.target.Playbooks[declared]), b.Records[w.Item.Name].Hosts)
		if err != nil {
			return b.verdict(ctx, err)
		}
		return e.startOrObserve(ctx, w, b.Case, change.Plan{}, func(ctx context.Context, _ func([]change.Address)) ending {
			return b.play(ctx, w, run)
		})
	})
}

func (b *bench) play(ctx context.Context, w job.Write, run ansible.Run) (end ending) {
	report, err := ansible.Play(ctx, run)
	switch {
	case err != nil:
		end.verdict = b.masked(result.Failed.Because("Ansible was not started: %s.", err).Then("Mend that, and run again."))
	case report.OK():
		end.verdict = record.Done("the playbook " + w.Playbook)
	case report.Began && (report.Failure == ansible.Killed || report.Failure == ansible.Interrupted):
		end.doubt = "Ansible was " + string(report.Failure)
	default:
		end.verdict = b.masked(result.Failed.Because("%s", report.Message).Then("%s", report.Next))
	}
	b.warn(report.Warnings...)
	log, trusted := b.keepLog(w.Step), b.Records[w.Item.Name].HostKeys
	if len(report.HostKeys) > 0 {
		trusted = report.HostKeys
	}
	end.store = func(tx *ledger.Tx, r *record.Record) error {
		r.HostKeys = trusted
		return errors.Join(log(tx), amend(tx, w.Attempt, func(t *result.Target) {
			b.addWarnings(t)
			if i := slices.IndexFunc(t.Playbooks, func(p result.Playbook) bool { return p.Path == w.Playbook }); i >= 0 {
				t.Playbooks[i] = played(w.Playbook, report, cmp.Or(end.verdict.Outcome, result.Failed))
			}
		}))
	}
	return end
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
