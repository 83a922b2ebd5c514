package delivery

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"time"

	"pinion/internal/ansible"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
)

const (
	// bootWait is how long a host that OpenTofu has just made gets to answer, unless the row says otherwise.
	bootWait = 5 * time.Minute
	sshPort  = 22
)

// RecordFacts stores the Target's hosts as its inventory.
func (e *Engine) RecordFacts(ctx context.Context, a job.Attempt) (result.Verdict, error) {
	c, err := e.recalled(ctx, a.Work)
	if err != nil {
		return result.Verdict{}, err
	}
	t, _ := c.Catalog.Target(c.Item.Name)
	known := c.Records[t.Name]
	hosts, err := known.Inventory(t.Declaration, t.Hosts)
	switch {
	case c.TearsDown():
		hosts = nil
	case err != nil && len(t.Playbooks) > 0:
		return result.Failed.Because("%s", problem.Sentence(err)).Then("Correct the output, and merge that."), nil
	}
	if reflect.DeepEqual(hosts, known.Hosts) {
		return result.Verdict{}, nil
	}
	return e.whileOpen(ctx, a, func(_ *ledger.Tx, r *record.Record) error {
		r.Hosts = hosts
		return nil
	})
}

// reach waits for hosts that may still be booting, and gives each the key that is trusted for it. It reports no
// failure: Ansible may have its own way to a host, and says best why it has none.
func (b *bench) reach(ctx context.Context, hosts []ansible.Host) {
	r, wait := b.Records[b.Item.Name], b.target.SSH.Wait
	if !b.Run.Operation.OnlyReads() && r.Open.Wrote() && r.Open.Steps[len(r.Open.Steps)-1].Name == result.ApplyPlan {
		wait = cmp.Or(wait, bootWait)
	}
	if wait > 0 {
		booting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if err := ansible.AwaitSSH(booting, hosts); err != nil {
			fmt.Fprintf(b.log, "Waited %s for SSH: %v\n", wait, err)
		}
	}
	for i, h := range hosts {
		if !b.target.SSH.TrustFirstUse || len(h.HostKeys) > 0 {
			continue
		}
		address := net.JoinHostPort(h.Address, strconv.Itoa(cmp.Or(h.Port, sshPort)))
		if r.HostKeys[address] == nil {
			keys, err := ansible.ScanHostKeys(ctx, h)
			if err != nil {
				fmt.Fprintf(b.log, "No key to trust from %s: %v\n", address, err)
				continue
			}
			if r.HostKeys == nil {
				r.HostKeys = map[string][]string{}
			}
			r.HostKeys[address] = keys
		}
		hosts[i].HostKeys = r.HostKeys[address]
	}
	b.Records[b.Item.Name] = r
}
