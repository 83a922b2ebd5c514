package outline

import (
	"fmt"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/grant"
	"pinion/internal/rules/result"
)

// Move is a next move, with what is to be copied set apart from the advice that leads up to it.
type Move struct {
	Advice string
	// Command is "" if there is none to run, and File if there is no permission file to paste.
	Command, File string
}

// Moves takes a verdict's next move apart. The draft may be nil.
func Moves(v result.Verdict, draft *grant.Draft) (moves []Move) {
	if draft != nil {
		if advice, found := strings.CutSuffix(v.Next, "\n"+draft.Indented()); found {
			return []Move{{Advice: advice, File: draft.Content}}
		}
	}
	if v.Remedy != (result.Remedy{}) {
		moves = append(moves, Move{Advice: v.Remedy.Advice, Command: v.Remedy.Call.String()})
	} else if v.Next != "" {
		moves = append(moves, Move{Advice: v.Next})
	}
	if draft != nil && v.Stops() {
		moves = append(moves, Move{Advice: "The plan also needs this permission file, as " + draft.Path + ":", File: draft.Content})
	}
	return moves
}

// Beside reports whether there is more to say of a change than the tool's text of the plan does.
func Beside(t result.Target, c change.Change) bool {
	return t.PlanText == "" || !c.InText || c.Status != "" && c.Status != change.Done
}

// Approvers names who approved a Target's plan, or is "".
func Approvers(t result.Target) string {
	var names []string
	for _, person := range t.ApprovedBy {
		names = append(names, person.String())
	}
	if a := t.Approval; a == nil && len(names) == 0 || a != nil && (!a.Approved || a.Partial) {
		return ""
	} else if len(names) == 0 {
		return a.Person().String()
	}
	return strings.Join(names, " and ")
}

// Playbook names one, and says whether it has run.
func Playbook(p result.Playbook) string {
	switch {
	case p.CheckMode:
		return "Playbook " + p.Path + " (in check mode)"
	case p.Outcome == "":
		return "Playbook " + p.Path + " (not run)"
	}
	return "Playbook " + p.Path
}

// Host counts a playbook's tasks on one host.
func Host(h result.Host) string {
	return fmt.Sprintf("%s: %d ok, %d changed, %d skipped, %d failed, %d unreachable", h.Host, h.OK, h.Changed, h.Skipped, h.Failed, h.Unreachable)
}
