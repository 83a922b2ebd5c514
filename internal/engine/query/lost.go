package query

import (
	"context"
	"errors"
	"fmt"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

var errNoAnswer = errors.New("Temporal did not say whether the run is still going")

// Confirmed is SoFar, checked against the run's workflow. A run whose workflow has ended without a result is Failed, and
// one that has yet to pin its commit is Running. It is nil if there is no workflow, and the ledger has nothing.
func (r Reader) Confirmed(ctx context.Context, scope target.Scope, id result.RunID) (*result.Run, error) {
	s, _, err := r.standing(ctx, scope, id, Focus{})
	if err == nil {
		s, err = r.confirm(ctx, scope, id, Focus{}, s)
	}
	if s == nil || err != nil {
		return nil, err
	}
	return &s.Run, nil
}

// confirm decides whether a run is lost. It takes what the ledger had of the run, which may be nil.
func (r Reader) confirm(ctx context.Context, scope target.Scope, id result.RunID, focus Focus, s *Standing) (*Standing, error) {
	// A promotion is Superseded a moment before it names its successor.
	if s != nil && s.Outcome.Final() && (s.Outcome != result.Superseded || s.SupersededBy != "") {
		return s, nil
	}
	running, err := r.Running(ctx, string(id))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	if running {
		if s == nil {
			s = &Standing{}
		}
		if s.Outcome == "" || s.Outcome.Final() {
			s.Verdict = result.Verdict{Outcome: result.Running}
		}
		return s, nil
	}
	// It may have ended well since the ledger was read.
	s, records, err := r.standing(ctx, scope, id, focus)
	if s != nil && !s.Outcome.Final() {
		r.markLost(ctx, scope, &s.Run, records)
	}
	return s, err
}

// markLost fails a run and its unfinished Targets, apart from those whose slots have outlived it.
func (r Reader) markLost(ctx context.Context, scope target.Scope, run *result.Run, records record.Records) {
	run.Verdict = run.Operation.Says(forge.Lost(run.Operation))
	for i := range run.Targets {
		t := &run.Targets[i]
		if open := records[t.Target].Open; open != nil && open.RunKey == run.RunKey {
			if going, err := r.going(ctx, scope.ID(t.Target), open); !going && err == nil {
				t.Verdict, t.Awaiting = gate.Status(scope.ID(t.Target), records, gate.Head{}, false).Verdict, nil
			}
		} else if !t.Outcome.Final() {
			t.Verdict = run.Verdict
		}
	}
}
