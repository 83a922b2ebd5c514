// Package problem describes what is wrong in a user's file: the place, the cause and the remedy.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Place is a line of a file in the repository. Line 0 means the file as a whole.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one fault.
type Problem struct {
	Place
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

func (p Problem) String() string { return fmt.Sprintf("%s: %s %s", p.Place, p.Cause, p.Remedy) }

// List collects problems, so that one run reports them all.
type List []Problem

// Add notes a problem. Cause and remedy are whole sentences.
func (l *List) Add(at Place, cause, remedy string) {
	*l = append(*l, Problem{Place: at, Cause: cause, Remedy: remedy})
}

// Sorted orders the problems by place, and drops the repeats that shared roots and anchors cause.
func (l List) Sorted() List {
	sorted := slices.Clone(l)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Remedy, b.Remedy))
	})
	return slices.Compact(sorted)
}

func (l List) String() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
