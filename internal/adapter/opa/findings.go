package opa

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
)

// An Answer goes into a workflow's history, once for each Target.
const (
	maxMessages     = 50
	maxMessageBytes = 1000
	maxListBytes    = 16 << 10
	maxFaults       = 10
)

var msgKey = ast.StringTerm("msg")

// findings collects an Answer. An evaluation that was given up on may still add to it while it is read.
type findings struct {
	mask     func(string) string
	mu       sync.Mutex
	messages map[effect]map[string]bool
	// faults has the first fault at each place.
	faults map[problem.Place]problem.Problem
}

func newFindings(mask func(string) string) *findings {
	return &findings{
		mask:     mask,
		messages: map[effect]map[string]bool{deny: {}, warn: {}, needsApproval: {}},
		faults:   map[problem.Place]problem.Problem{},
	}
}

// take notes what a rule's query gave. conftest passes over the shapes that are faults here.
func (f *findings) take(r rule, value ast.Value) {
	if !r.whole {
		f.message(r, value)
	} else if items, isCollection := value.(interface{ Foreach(func(*ast.Term)) }); isCollection {
		items.Foreach(func(item *ast.Term) { f.message(r, item.Value) })
	} else if !r.helper {
		f.fault(r.at, fmt.Sprintf("%s is of type %s, and not a set of messages.", r.name, ast.ValueName(value)),
			fmt.Sprintf("Write `%s contains msg if`, or give the rule another name.", r.name))
	}
}

func (f *findings) message(r rule, value ast.Value) {
	shape := "a value of type " + ast.ValueName(value)
	if fields, isObject := value.(ast.Object); isObject {
		shape = "an object with no string as its msg"
		if msg := fields.Get(msgKey); msg != nil {
			value = msg.Value
		}
	}
	text, isString := value.(ast.String)
	if isString {
		shape = "an empty message"
	}
	if text == "" {
		f.fault(r.at, fmt.Sprintf("%s gave %s.", r.name, shape), "Give a string that says what is wrong, or an object with one as its msg.")
		return
	}
	shown := problem.Clip(f.mask(string(text)), maxMessageBytes)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.messages[r.effect][shown] = true
}

// fault takes text that is masked already.
func (f *findings) fault(at problem.Place, cause, remedy string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.faults[at]; !known {
		f.faults[at] = problem.Problem{Place: at, Cause: problem.Clip(cause, maxMessageBytes), Remedy: problem.Clip(remedy, maxMessageBytes)}
	}
}

func (f *findings) answer() policy.Answer {
	f.mu.Lock()
	defer f.mu.Unlock()
	faults := problem.List(slices.Collect(maps.Values(f.faults))).Sorted()
	if more := len(faults) - maxFaults; more > 0 {
		faults = append(faults[:maxFaults], problem.Problem{
			Place: faults[maxFaults].Place, Cause: fmt.Sprintf("The list leaves out %s from here on.", problem.Count(more, "more fault")), Remedy: "Fix the ones that are listed, and run again to see the rest.",
		})
	}
	return policy.Answer{
		Deny: first(f.messages[deny]), Warn: first(f.messages[warn]), NeedsApproval: first(f.messages[needsApproval]), Faults: faults,
	}
}

func first(messages map[string]bool) []string {
	all := slices.Sorted(maps.Keys(messages))
	bytes := 0
	for i, message := range all {
		if bytes += len(message); i == maxMessages || bytes > maxListBytes {
			return append(slices.Clone(all[:i]), "… and "+problem.Count(len(all)-i, "more message"))
		}
	}
	return all
}
