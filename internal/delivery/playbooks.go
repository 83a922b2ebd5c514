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
	// Until the plan is applied, the hosts are not known.
	hosts, err := b.Records[b.Item.Name].Inventory(b.Declaration, b.target.Hosts)
	settled := plan.Empty()
	if err != nil && settled {
		return nil, err
	}
	for _, playbook := range b.target.Playbooks {
		run, err := b.playbook(ctx, playbook.Path, hosts, nil)
		if err != nil {
			return nil, err
		}
		preview, look := result.Playbook{Path: playbook.Path}, ansible.CheckSyntax
		if playbook.Check && settled && b.Run.Operation.OnlyReads() {
			if run, err = b.connected(ctx, playbook.Path, hosts); err != nil {
				return nil, err
			}
			run.Check, look = true, ansible.Play
		}
		report, err := look(ctx, run)
		if err != nil {
			return nil, err
		}
		if !report.OK() && (settled || report.Failure != ansible.MatchedNoHost) {
			return nil, refuse(result.Failed.Because("%s", report.Message).Then("%s", report.Next))
		}
		if run.Check {
			preview = played(playbook.Path, report, result.Ready)
			preview.CheckMode = true
		}
		previews = append(previews, preview)
	}
	return previews, nil
}

// ownVariable is what a playbook finds under the name pinion.
type ownVariable struct {
	target.ID
	Revision tree.Revision `json:"revision"`
	Outputs  target.Values `json:"outputs"`
}

func (b *bench) playbook(ctx context.Context, path string, hosts []target.Host, outputs target.Values) (run ansible.Run, err error) {
	run = ansible.Run{
		Checkout: b.checkout(), Playbook: path, Group: string(b.Item.Name), Vars: maps.Clone(b.target.Variables), Env: b.env,
		AddsHosts: playscan.Scan(b.Catalog.Tree, path).AddsHosts, Secrets: b.secrets, Log: b.log, Hold: []*os.File{b.Desk.Lock},
	}
	for _, h := range hosts {
		run.Hosts = append(run.Hosts, ansible.Host(h))
	}
	maps.Copy(run.Vars, b.inputs)
	delete(run.Vars, "environment") // Ansible keeps this name for itself.
	if run.Vars["pinion"], err = json.Marshal(ownVariable{b.ID(), b.Run.Revision, outputs}); err != nil {
		return run, err
	}
	if ref := b.choose(b.target.SSH.Key); ref != nil {
		if run.PrivateKey, err = b.secret(ctx, *ref); err != nil {
			return run, err
		}
	}
	run.Scratch, err = os.MkdirTemp(b.dir, "")
	return run, err
}

// connected is a playbook that is about to log in, with the Target's outputs and the hosts' keys.
func (b *bench) connected(ctx context.Context, path string, hosts []target.Host) (ansible.Run, error) {
	known, err := b.known(ctx)
	if err != nil {
		return ansible.Run{}, err
	}
	run, err := b.playbook(ctx, path, hosts, known.Outputs)
	if err == nil && playscan.Scan(b.Catalog.Tree, path).Remote {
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
		run, err := b.connected(ctx, w.Playbook, b.Records[w.Item.Name].Hosts)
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
	log, trusted := b.keepLog(w.Step), b.Records[w.Item.Name].HostKeys
	end.store = func(tx *ledger.Tx, r *record.Record) error {
		r.HostKeys = trusted
		return errors.Join(log(tx), amend(tx, w.Attempt, func(t *result.Target) {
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
