// Package fingerprint sums up everything in Git that can affect a Target. When in doubt, it includes more.
package fingerprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

// Fingerprint is a Target's fingerprint, in parts so that a difference can be explained.
type Fingerprint struct {
	Declaration digest.Digest `json:"declaration"`
	// Paths holds the content of each file and folder that the Target reads.
	Paths map[string]tree.Hash `json:"paths"`
	// Grants is by content, so moving or reformatting a permission file changes nothing.
	Grants []grant.Grant `json:"grants,omitempty"`
}

// Sum is the fingerprint as one value.
func (p Fingerprint) Sum() digest.Digest { return digest.Of(p) }

// Equal reports whether nothing that can affect the Target differs.
func (p Fingerprint) Equal(other Fingerprint) bool {
	return p.sameWork(other) && slices.Equal(p.Grants, other.Grants)
}

func (p Fingerprint) sameWork(other Fingerprint) bool {
	return p.Declaration == other.Declaration && maps.Equal(p.Paths, other.Paths)
}

// BringsChange reports whether p differs from old by more than deleted grants.
func (p Fingerprint) BringsChange(old Fingerprint) bool {
	return !p.sameWork(old) || slices.ContainsFunc(p.Grants, func(g grant.Grant) bool { return !slices.Contains(old.Grants, g) })
}

// Explain says what differs from old, as in "modules/net/main.tf changed". Given both trees it names files;
// with a nil tree it names what the fingerprints hold.
func (p Fingerprint) Explain(old Fingerprint, now, then tree.Tree) string {
	var changed []string
	for name, hash := range p.Paths {
		if old.Paths[name] != hash {
			changed = append(changed, differing(name, now, then)...)
		}
	}
	for name := range old.Paths {
		if _, kept := p.Paths[name]; !kept {
			changed = append(changed, differing(name, now, then)...)
		}
	}
	slices.Sort(changed)
	var parts []string
	if len(changed) > 0 {
		parts = append(parts, problem.Some(slices.Compact(changed), 3))
	} else if !maps.Equal(p.Paths, old.Paths) {
		parts = append(parts, "what it reads")
	}
	if p.Declaration != old.Declaration && !slices.ContainsFunc(changed, isOwnDeclaration) {
		parts = append(parts, "its declaration")
	}
	if !slices.Equal(p.Grants, old.Grants) {
		parts = append(parts, "its permissions")
	}
	if len(parts) == 3 {
		return fmt.Sprintf("%s changed, as did %s and %s", parts[0], parts[1], parts[2])
	}
	return fmt.Sprintf("%s changed", strings.Join(parts, " and "))
}

func isOwnDeclaration(name string) bool {
	return strings.HasSuffix(name, "/target.yaml") || strings.HasSuffix(name, "/target.yml")
}

// differing narrows a path down to the files in it that differ. It only words a reason, so a failure to read
// falls back to the path itself.
func differing(name string, now, then tree.Tree) []string {
	if now == nil || then == nil {
		return []string{name}
	}
	a, errA := tree.Lstat(now, name)
	b, errB := tree.Lstat(then, name)
	if errA == nil && errB == nil && a == b {
		return nil
	}
	if a.Kind != tree.Dir || b.Kind != tree.Dir {
		return []string{name}
	}
	entries, _ := now.List(name)
	earlier, _ := then.List(name)
	var found []string
	for _, e := range slices.Concat(entries, earlier) {
		if child := name + "/" + e.Name; !slices.ContainsFunc(found, func(f string) bool { return tree.Within(child, f) }) {
			found = append(found, differing(child, now, then)...)
		}
		if len(found) > 100 {
			return []string{name}
		}
	}
	return found
}
