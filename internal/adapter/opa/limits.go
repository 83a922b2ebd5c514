package opa

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
)

const (
	// maxValue bounds what one call builds. It has room for a range of a million numbers.
	maxValue = 64 << 20
	// itemBytes is about what one number of a range takes.
	itemBytes = 64
	maxGrowth = 512 << 20
	// glance is how often the heap is looked at.
	glance = 10 * time.Millisecond
)

// limits bound a piece of work.
type limits struct {
	time time.Duration
	// memory is how far the heap may grow meanwhile. Go does not say whose the growth is.
	memory uint64
}

// judgeLimits are for all the rules together, and are a hundred times what twenty need on a plan of 200 objects.
var judgeLimits = limits{time: 10 * time.Second, memory: maxGrowth}

// forPlan makes room for a large plan.
func (l limits) forPlan(bytes int) limits {
	mebibytes := bytes >> 20
	return limits{time: l.time + time.Duration(mebibytes)*2*time.Second, memory: l.memory + uint64(mebibytes)*(16<<20)}
}

// run returns an error, without waiting for the work, once it passes a limit. The caller then stops it if it can.
func (l limits) run(ctx context.Context, work func()) error {
	// What is live is known only as of the last collection, so the baseline has to count all that is there.
	ceiling := heap("/memory/classes/heap/objects:bytes") + l.memory
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("OPA crashed: %v", cause)
			}
		}()
		work()
		done <- nil
	}()
	late, look := time.After(l.time), time.Tick(glance)
	for {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-late:
			return fmt.Errorf("the time limit of %s passed", l.time)
		case <-look:
			if heap("/gc/heap/live:bytes") > ceiling {
				return fmt.Errorf("the memory in use grew by more than %d MiB", l.memory>>20)
			}
		}
	}
}

func heap(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// estimates give the bytes of a result, for the calls that could fill the memory between two looks at it. An operand
// of the wrong type counts as nothing, and is left for the function to refuse.
var estimates = map[string]func(operands []*ast.Term) float64{
	"numbers.range": func(o []*ast.Term) float64 { return itemBytes * math.Abs(number(o[1])-number(o[0])) },
	"numbers.range_step": func(o []*ast.Term) float64 {
		return itemBytes * math.Abs(number(o[1])-number(o[0])) / max(number(o[2]), 1)
	},
	"net.cidr_expand": func(o []*ast.Term) float64 { return itemBytes * addresses(o[0]) },
	"bits.lsh":        func(o []*ast.Term) float64 { return itemBytes * number(o[1]) },
	"array.concat":    func(o []*ast.Term) float64 { return valueBytes * (length(o[0]) + length(o[1])) },
	"concat":          func(o []*ast.Term) float64 { return length(o[0])*length(o[1]) + sizeOf(o[1:2]) },

	"array.flatten":             sizeOf,
	"internal.template_string":  sizeOf,
	"json.marshal":              sizeOf,
	"json.marshal_with_options": sizeOf,
	"sprintf":                   sizeOf,
	"yaml.marshal":              sizeOf,
}

func number(t *ast.Term) float64 {
	n, isNumber := t.Value.(ast.Number)
	if !isNumber {
		return 0
	}
	if f, fits := n.Float64(); fits {
		return f
	}
	return math.MaxFloat64
}

func length(t *ast.Term) float64 {
	switch v := t.Value.(type) {
	case ast.String:
		return float64(len(v))
	case interface{ Len() int }:
		return float64(v.Len())
	}
	return 0
}

func addresses(t *ast.Term) float64 {
	text, _ := t.Value.(ast.String)
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil {
		return 0
	}
	return math.Exp2(float64(prefix.Addr().BitLen() - prefix.Bits()))
}

// sizeOf counts a shared value each time that it appears, as writing it out would. It stops counting past maxValue.
func sizeOf(terms []*ast.Term) float64 {
	var size byteCount
	_ = slices.ContainsFunc(terms, size.overflows)
	return float64(size)
}

type byteCount int

func (c *byteCount) overflows(t *ast.Term) bool {
	const punctuation = 4
	*c += punctuation
	switch v := t.Value.(type) {
	case ast.String:
		*c += byteCount(len(v))
	case ast.Number:
		*c += byteCount(len(v))
	case *ast.Array:
		v.Until(c.overflows)
	case ast.Set:
		v.Until(c.overflows)
	case ast.Object:
		v.Until(func(key, value *ast.Term) bool { return c.overflows(key) || c.overflows(value) })
	}
	return *c > maxValue
}
