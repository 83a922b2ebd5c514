// Package selection decides which Targets a run works on, why, and in what order.
package selection

import (
	"fmt"
	"slices"

	"pinion/internal/parse/rootscan"
	"pinion/internal/rules/fingerprint"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Catalog is one commit's registry with its fingerprints. A nil Catalog declares nothing: it stands for a commit
// whose declarations are missing or invalid.
type Catalog struct {
	*registry.Registry
	Revision tree.Revision
	Tree     tree.Tree
	Coverage map[target.Name]fingerprint.Coverage
}

// NewCatalog resolves a commit. Its errors are those of registry.Read. Scans may be nil.
func NewCatalog(scans *rootscan.Memory, t tree.Tree, revision tree.Revision, env target.Environment) (*Catalog, error) {
	r, err := registry.ReadWith(scans, t, env)
	if err != nil {
		return nil, err
	}
	c := &Catalog{Registry: r, Revision: revision, Tree: t, Coverage: map[target.Name]fingerprint.Coverage{}}
	taker := fingerprint.NewTaker(t)
	for i := range r.Targets {
		if c.Coverage[r.Targets[i].Name], err = taker.Take(&r.Targets[i]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Declares reports whether the commit has the Target.
func (c *Catalog) Declares(name target.Name) bool {
	if c == nil {
		return false
	}
	_, ok := c.Target(name)
	return ok
}

// Places reports whether the commit has the Target, here or in an environment to which its record will move.
func (c *Catalog) Places(name target.Name) bool {
	return c != nil && (c.Declares(name) || c.Elsewhere(name) != "")
}

// Agrees reports whether a Target is the same in both commits, or in neither.
func (c *Catalog) Agrees(other *Catalog, name target.Name) bool {
	if !c.Declares(name) || !other.Declares(name) {
		return c.Declares(name) == other.Declares(name)
	}
	return c == other || c.Coverage[name].Equal(other.Coverage[name].Fingerprint)
}

// Trees finds an earlier commit's files, or returns nil. They only make a reason more exact.
type Trees func(tree.Revision) tree.Tree

// Outstanding says why a Target is not current, or "" if it is. It does not look at an open attempt.
func (c *Catalog) Outstanding(name target.Name, records record.Records, trees Trees) string {
	t, _ := c.Target(name)
	why := c.HoldsUp(name, records, trees)
	if why == "" && behindInCycle(t, records) {
		return "a state that it reads in a cycle changed"
	} else if owners := missed(t, records); why == "" && len(owners) > 0 {
		return fmt.Sprintf("it reads the state of %s in %s, whose outputs changed", owners[0].Name, owners[0].Environment)
	}
	return why
}

// HoldsUp is the part of Outstanding that a Target's dependents have to wait for.
func (c *Catalog) HoldsUp(name target.Name, records record.Records, trees Trees) string {
	t, _ := c.Target(name)
	_, shortened := records[name].ShortenedSchema(t.Declaration)
	switch r := records[name]; {
	case r.Uncertain != nil:
		return fmt.Sprintf("attempt %d ended uncertain", r.Uncertain.Attempt)
	case r.Applied == nil && r.Latest == nil:
		return "it has never been applied"
	case r.Applied == nil && !r.Latest.Verdict.Outcome.Good():
		return fmt.Sprintf("its latest %s was %s", r.Latest.Operation, r.Latest.Verdict.Outcome)
	case r.Applied == nil && r.Latest.Operation == result.Destroy:
		return "it has been destroyed"
	case r.Applied == nil && r.Left != "":
		return fmt.Sprintf("it comes from the environment %s", r.Left)
	case r.Applied == nil:
		return "it has not been applied as declared"
	case !r.Applied.Fingerprint.Equal(c.Coverage[name].Fingerprint):
		var then tree.Tree
		if trees != nil {
			then = trees(r.Applied.Revision)
		}
		return c.difference(name, r.Applied.Fingerprint, then)
	case shortened:
		return "its state_key now names another schema"
	case !t.Retire && r.Applied.Inputs != records.Inputs(t.Declaration):
		return fmt.Sprintf("an input from %s changed", problem.Some(t.Sources(), 3))
	}
	return ""
}

func (c *Catalog) difference(name target.Name, old fingerprint.Fingerprint, then tree.Tree) string {
	coverage := c.Coverage[name]
	reason := coverage.Explain(old, c.Tree, then)
	if coverage.Unresolved != "" {
		reason += fmt.Sprintf(", and what %s reads cannot be resolved", coverage.Unresolved)
	}
	return reason
}

// Dependents lists the Targets that depend on one, directly or not: as declared, or as they were last applied.
func (c *Catalog) Dependents(name target.Name, records record.Records) []target.Name {
	direct := map[target.Name][]target.Name{}
	for _, t := range c.Targets {
		for _, upstream := range t.DependsOn {
			direct[upstream] = append(direct[upstream], t.Name)
		}
	}
	for dependent, r := range records {
		for _, upstream := range r.DependsOn {
			direct[upstream] = append(direct[upstream], dependent)
		}
	}
	found, seen := []target.Name{name}, map[target.Name]bool{name: true}
	for i := 0; i < len(found); i++ {
		for _, dependent := range direct[found[i]] {
			if !seen[dependent] {
				seen[dependent], found = true, append(found, dependent)
			}
		}
	}
	return slices.Sorted(slices.Values(found[1:]))
}
