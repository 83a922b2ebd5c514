package fingerprint

import (
	"cmp"

	"pinion/internal/playscan"
	"pinion/internal/registry"
)

// playbookScans holds what each playbook reads, since many Targets may share one.
type playbookScans map[string]playscan.Reads

// playbookReads lists the paths that a Target's playbooks read, and notes in c what else their scans found.
func (k *Taker) playbookReads(t *registry.Target, c *Coverage) (reads []string) {
	for _, p := range t.Playbooks {
		scan, known := k.playbooks[p.Path]
		if !known {
			scan = playscan.Scan(k.tree, p.Path)
			k.playbooks[p.Path] = scan
		}
		reads = append(append(reads, p.Path), scan.Paths...)
		c.Unresolved, c.Remote = cmp.Or(c.Unresolved, scan.Unresolved), c.Remote || scan.Remote
	}
	return reads
}
