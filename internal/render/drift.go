package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pinion/internal/discovery"
	"pinion/internal/inventory"
	"pinion/internal/problem"
)

func (p Page) findings(f discovery.Findings, d Depth) {
	p.strays("Unmanaged", f.Unmanaged, d)
	p.strays("Awaiting Import", f.AwaitingImport, d)
	p.line(0, "Coverage")
	for _, c := range f.Coverage.Scopes {
		p.line(2, fmt.Sprintf("%s (%s): %d found, %d managed, %d awaiting Import, %d excluded, %d unmanaged.",
			c.Name, c.Type, c.Found, c.Managed, c.AwaitingImport, len(c.Excluded), c.Unmanaged))
		for _, e := range c.Excluded {
			p.line(4, fmt.Sprintf("Excluded %s: %s", e.ID, e.Reason))
		}
		if !c.Complete {
			p.line(4, "Incomplete: "+c.Failure)
		}
	}
	p.line(2, strings.Join(f.Coverage.Limits, "\n"))
	fmt.Fprintln(p)
}

func (p Page) strays(title string, strays []discovery.Stray, d Depth) {
	if len(strays) == 0 {
		return
	}
	p.line(0, title)
	for _, s := range strays[:min(len(strays), d.changes)] {
		p.line(2, strings.Join([]string{s.Type, s.ID, s.Label}, " "))
	}
	if more := len(strays) - d.changes; more > 0 {
		p.line(2, "and "+problem.Count(more, "more object")+", which starter show lists")
	}
	fmt.Fprintln(p)
}

// Resources writes the inventory.
func (p Page) Resources(all []inventory.Resource) {
	if len(all) == 0 {
		p.line(0, "The inventory has no such resource. One appears with its Target's first Apply.")
		return
	}
	slices.SortFunc(all, func(a, b inventory.Resource) int {
		return cmp.Or(cmp.Compare(a.Environment, b.Environment), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Name, b.Name))
	})
	rows := [][]string{{"ID", "ENVIRONMENT", "APPLICATION", "NAME", "TYPE", "PROVIDER", "OWNER", "STATE", "HEALTH", "REFERENCE"}}
	for _, r := range all {
		state := string(r.State)
		if r.ExternalState != "" && r.ExternalState != inventory.Healthy {
			state += " (" + string(r.ExternalState) + ")"
		}
		rows = append(rows, []string{
			fmt.Sprint(r.ID), string(r.Environment), r.Application, r.Name, string(r.Type), r.Provider, r.Owner, state, string(r.Health), r.Reference,
		})
	}
	p.table(rows)
}
