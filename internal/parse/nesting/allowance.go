package nesting

import (
	"fmt"
	"sync"

	"pinion/internal/rules/problem"
)

const (
	maxPiecesInAll = 1_000_000
	maxBytesInAll  = 16 << 20
	// Work below these takes a few megabytes, and need not wait for other work.
	fewPieces = 10_000
	fewBytes  = 512 << 10
)

// largeWork is the whole process's, as its memory is.
var largeWork sync.Mutex

// Turn lets one large piece of parsing run at a time. Whoever has one must end it, and may not use another until then.
type Turn struct{ taken bool }

// Take waits for other large work to end.
func (t *Turn) Take() {
	if !t.taken {
		largeWork.Lock()
		t.taken = true
	}
}

// End is for when what was parsed is no longer held.
func (t *Turn) End() {
	if t.taken {
		t.taken = false
		largeWork.Unlock()
	}
}

// Allowance bounds the files whose syntax trees are held together.
type Allowance struct {
	Turn          *Turn
	pieces, bytes int
}

// Configuration finds what keeps a file in HCL's native or JSON syntax from being parsed safely, or nil.
func (a *Allowance) Configuration(source []byte, file string) *problem.Problem {
	if excess := a.Text(source, file); excess != nil {
		return excess
	}
	return structure(source, file)
}

// Text only counts a file in. One that is refused costs nothing.
func (a *Allowance) Text(source []byte, file string) *problem.Problem {
	count := piecesOf(source, file)
	switch {
	case count > maxPieces:
		return tooLarge(file)
	case a.pieces+count > maxPiecesInAll || a.bytes+len(source) > maxBytesInAll:
		return &problem.Problem{
			Place: problem.Place{File: file},
			Cause: fmt.Sprintf("With this file, the root and its local modules hold more than %d tokens, or %d MiB.",
				maxPiecesInAll, maxBytesInAll>>20),
			Remedy: "Split the root, or move bulky data into a file that jsondecode(file()) reads.",
		}
	}
	if a.pieces, a.bytes = a.pieces+count, a.bytes+len(source); a.pieces > fewPieces || a.bytes > fewBytes {
		a.Turn.Take()
	}
	return nil
}
