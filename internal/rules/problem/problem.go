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

const (
	// most leaves room for several problems in each of 2,000 rows.
	most = 10_000
	// maxSentence keeps a problem readable when it quotes a huge key or value.
	maxSentence = 2000
)

// Add notes a problem, unless the list is full. Cause and remedy are whole sentences.
func (l *List) Add(at Place, cause, remedy string) {
	if len(*l) == most {
		cause, remedy = fmt.Sprintf("There are more than %d problems, and the rest are not listed.", most), "Fix the ones that are listed, and run starter validate to see the rest."
	}
	if !l.Full() {
		*l = append(*l, Problem{Place: at, Cause: Clip(cause, maxSentence), Remedy: Clip(remedy, maxSentence)})
	}
}

// Full reports whether the list takes no more, so that looking for more is of no use.
func (l List) Full() bool { return len(l) > most }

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
