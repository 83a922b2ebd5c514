package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func (p Page) table(rows [][]string) {
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(oneLine(cell, 200), "-")
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // Like every other write of a summary.
}

// Statuses writes how each Target stands, and then what needs attention.
func (p Page) Statuses(project target.Project, all []job.TargetStatus) {
	if len(all) == 0 {
		p.line(0, fmt.Sprintf("Neither main nor the ledger has a Target of %s.", project))
		return
	}
	rows := [][]string{{"ENVIRONMENT", "TARGET", "OPERATION", "OUTCOME", "COMMIT", "ATTEMPT", "OBJECTS", "AT"}}
	for _, s := range all {
		at := ""
		if !s.At.IsZero() {
			at = s.At.Local().Format(time.DateTime)
		}
		rows = append(rows, []string{
			string(s.Environment), string(s.Target), string(s.Operation), string(s.Outcome), s.Revision.Short(), fmt.Sprint(s.Attempt), fmt.Sprint(s.Objects), at,
		})
	}
	p.table(rows)
	for _, s := range all {
		if s.Outcome.Good() {
			continue
		}
		in := " in " + inert(string(s.Run))
		if s.Cause == result.NotCurrent || s.Cause == result.MainNotKnown || s.Cause == result.LeftRegistry {
			in = "" // No run has said that.
		}
		fmt.Fprintf(p, "\n%s / %s: %s%s\n", s.Operation, s.Target, p.outcome(s.Outcome), in)
		p.verdict(s.Verdict)
	}
}

// Registry lists the Targets of one environment, with the user's own attributes.
func (p Page) Registry(r *registry.Registry) {
	rows := [][]string{{"TARGET", "MODE", "PROVIDER", "ACCOUNT", "REGION", "DEPENDS ON", "STATE KEY"}}
	for _, t := range r.Targets {
		rows = append(rows, []string{
			string(t.Name), string(t.Mode), t.Provider, t.Account, t.Region, strings.Trim(fmt.Sprint(t.DependsOn), "[]"), stateOf(t.Declaration),
		})
	}
	if len(r.Targets) > 0 {
		p.table(rows)
	}
	p.ownAttributes("metadata", r.Metadata)
	p.ownAttributes("spec", r.Spec)
	for _, t := range r.Targets {
		p.ownAttributes(string(t.Name), t.Attributes)
	}
}

func (p Page) ownAttributes(owner string, values target.Values) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+" = "+oneLine(string(values[name]), 80))
	}
	if len(pairs) > 0 {
		p.line(0, fmt.Sprintf("Attributes of %s: %s", owner, strings.Join(pairs, ", ")))
	}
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

func stateOf(d target.Declaration) string {
	if d.Workspace.IsDefault() {
		return string(d.StateKey)
	}
	return fmt.Sprintf("%s (workspace %s)", d.StateKey, d.Workspace)
}

// History writes attempts, newest first.
func (p Page) History(attempts []record.Entry) {
	if len(attempts) == 0 {
		p.line(0, "The ledger has no such attempt. Apply, Deploy, Destroy and Unlock each open one for a Target.")
		return
	}
	rows := [][]string{{"AT", "ENVIRONMENT", "TARGET", "ATTEMPT", "OPERATION", "COMMIT", "OUTCOME", "CHANGES", "REVIEW", "STARTED BY", "APPROVED BY", "AUTHORS"}}
	for _, e := range attempts {
		var authors []string
		for _, author := range e.Authors {
			name, _, _ := strings.Cut(author, " <")
			authors = append(authors, name)
		}
		var approvers []string
		for _, d := range e.Decisions {
			if d.Approved {
				approvers = append(approvers, d.Person().String())
			}
		}
		rows = append(rows, []string{
			e.At.Local().Format(time.DateTime), string(e.Environment), string(e.Target), fmt.Sprint(e.Attempt), string(e.Operation), e.Revision.Short(),
			string(e.Outcome), e.Tally, string(e.Review), e.StartedBy.String(), strings.Join(approvers, ", "), problem.Some(authors, 3),
		})
	}
	if slices.ContainsFunc(attempts, func(e record.Entry) bool { return len(e.Pulls) > 0 }) {
		rows[0] = append(rows[0], "PULL REQUESTS")
		for i, e := range attempts {
			var pulls []string
			for _, pull := range e.Pulls {
				pulls = append(pulls, fmt.Sprintf("%d by %s, merged by %s", pull.Number, pull.Author, pull.MergedBy))
			}
			rows[i+1] = append(rows[i+1], strings.Join(pulls, "; "))
		}
	}
	p.table(rows)
	for _, e := range attempts {
		if len(e.Excused) > 0 {
			p.line(0, fmt.Sprintf("Attempt %d of %s in %s was approved although %s.", e.Attempt, e.Target, e.Environment, strings.Join(e.Excused, "; ")))
		}
	}
}
