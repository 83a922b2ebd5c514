package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// SoFar is the result of a run's newest execution. Until that has ended it is Running, with the Targets that have begun.
// It is nil if no worker has pinned the run, or if its results are no longer kept. It reads only the ledger, and so cannot
// tell that a run was lost: Confirmed can. A scope with no environment is that of a promotion.
func (r Reader) SoFar(ctx context.Context, scope target.Scope, run result.RunID) (soFar *result.Run, err error) {
	if scope.Environment == "" {
		return r.Promotion(ctx, scope.Project, run)
	}
	err = r.Ledger.View(ctx, scope, func(tx *ledger.Tx) (err error) {
		soFar, _, err = progress(tx, scope, run, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	return soFar, nil
}

// progress reads just one Target, if it is named. The records are those of a run that has not ended.
func progress(tx *ledger.Tx, scope target.Scope, id result.RunID, only target.Name) (*result.Run, record.Records, error) {
	key, err := tx.Newest(id)
	if err != nil || id == "" {
		return nil, nil, err
	}
	if ended, err := tx.Ended(key); err != nil {
		return nil, nil, err
	} else if ended {
		run, err := concluded(tx, key, only)
		return run, nil, err
	}
	revision, origin, err := tx.Pinned(key)
	if err != nil || revision == "" {
		return nil, nil, err
	}
	results, err := resultsOf(tx, key, only)
	var records record.Records
	if err == nil && !origin.Operation.OnlyReads() {
		records, err = tx.Records(named(only)...)
	}
	for name, known := range records {
		if open := known.Open; open != nil && open.RunKey == key {
			results[name] = inAttempt(scope.ID(name), results[name], open)
		} else if t, found := results[name]; found && !t.Outcome.Final() {
			results[name] = overtaken(t, known)
		}
	}
	run := &result.Run{
		Operation: origin.Operation, Scope: scope, RunKey: key, Revision: revision, Verdict: result.Verdict{Outcome: result.Running}, Targets: []result.Target{},
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		run.Targets = append(run.Targets, results[name].Filled())
	}
	return run, records, err
}

func named(only target.Name) []target.Name {
	if only == "" {
		return nil
	}
	return []target.Name{only}
}

// inAttempt is a Target's result while its attempt is open.
func inAttempt(id target.ID, draft result.Target, open *record.Attempt) result.Target {
	if draft.Attempt != open.Number {
		draft = result.Target{Target: id.Name, Revision: open.Revision, Attempt: open.Number}
	}
	if draft.Verdict, draft.Awaiting = (result.Verdict{Outcome: result.Running}), open.Awaiting; open.Awaiting != nil {
		draft.Verdict = gate.AwaitingApproval(id, open.Run, *open.Awaiting)
	}
	return draft
}

// overtaken is the result of an attempt that another run has closed, and whose own slot never completed it.
func overtaken(draft result.Target, known record.Record) result.Target {
	if draft.Verdict = gate.Over(draft.Attempt); known.Latest != nil && known.Latest.Number == draft.Attempt {
		draft.Verdict = cmp.Or(known.Latest.Verdict, draft.Verdict)
	}
	return draft
}

// resultsOf reads a run's results in full: all of them, or just one.
func resultsOf(tx *ledger.Tx, key result.RunKey, only target.Name) (map[target.Name]result.Target, error) {
	if only == "" {
		return ledger.Results.All(tx, key)
	}
	results := map[target.Name]result.Target{}
	t, found, err := ledger.Results.Get(tx, key, only)
	if found {
		results[only] = t
	}
	return results, err
}
