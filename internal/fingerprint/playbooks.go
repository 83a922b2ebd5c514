package fingerprint

import (
	"cmp"
	"strings"

	"pinion/internal/playscan"
	"pinion/internal/registry"
)

// playbookScans holds what each playbook reads with each inventory, since many Targets may share one.
type playbookScans map[string]playscan.Reads

// playbookReads lists the paths that a Target's playbooks read, and notes in c what else their scans found.
func (k *Taker) playbookReads(t *registry.Target, c *Coverage) (reads []string) {
	for _, p := range t.Playbooks {
		key := strings.Join(append([]string{p.Path}, p.Inventory...), "\x00")
		scan, known := k.playbooks[key]
		if !known {
			scan = playscan.Scan(k.tree, p.Path, p.Inventory...)
			k.playbooks[key] = scan
		}
		reads = append(append(reads, p.Path), scan.Paths...)
		c.Unresolved, c.Remote = cmp.Or(c.Unresolved, scan.Unresolved), c.Remote || scan.Remote
	}
	return reads
}
