package query

import (
	"context"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// logReader gives a Target's logs in one run, a piece at a time: the stored log of each step that has ended, and the
// live one of a write that has not.
type logReader struct {
	ctx context.Context
	Reader
}

// logs reads bad news twice: a workflow that Temporal no longer has may have ended well since the ledger was read.
func (r Reader) logs(ctx context.Context, q job.Question, environments []target.Environment) (*job.LogPiece, error) {
	piece, err := first(ctx, r.Ledger, q, environments, logReader{ctx, r}.next)
	if err == nil && (piece == nil || piece.Verdict.Outcome.Final() && !piece.Verdict.Outcome.Good()) {
		return first(ctx, r.Ledger, q, environments, logReader{ctx, r}.next)
	}
	return piece, err
}

func (l logReader) next(tx *ledger.Tx, q job.Question) (*job.LogPiece, error) {
	r, err := tx.Record(q.Target)
	if err != nil {
		return nil, err
	}
	if q.RunKey, err = l.choose(tx, q, r); err != nil || q.Run == "" {
		return nil, err
	}
	d, err := detail(tx, q)
	if err != nil {
		return nil, err
	}
	piece := &job.LogPiece{RunKey: q.RunKey, Environment: q.Environment, Next: q.Cursor}
	var running result.StepName
	open := r.Open != nil && r.Open.RunKey == q.RunKey
	if open && r.Open.Running() != nil {
		running = r.Open.Running().Name
	}
	if d != nil {
		if err := read(tx, q.Target, *d, running, piece); err != nil || piece.Text != "" {
			return piece, err
		}
	}
	if d != nil && d.Outcome.Final() {
		piece.Verdict = d.Verdict
		return piece, nil
	}
	going, err := l.Running(l.ctx, string(q.Run))
	if open && err == nil {
		going, err = l.going(l.ctx, q.ID(q.Target), r.Open)
	}
	switch {
	case going:
		piece.Verdict = result.Verdict{Outcome: result.Running}
	case open:
		piece.Verdict = gate.Status(q.ID(q.Target), record.Records{q.Target: r}, gate.Head{}, false).Verdict
	case d != nil:
		piece.Verdict = result.Failed.Because("Its run ended without a result for it.")
	default:
		return nil, err
	}
	return piece, err
}

// choose takes, where no run is named, that of the open attempt, or else a run that may yet open one.
func (l logReader) choose(tx *ledger.Tx, q job.Question, r record.Record) (result.RunKey, error) {
	if q.Run == "" && r.Open != nil {
		return r.Open.RunKey, nil
	} else if q.Run == "" && q.Cursor.Waits {
		unended, err := tx.Unended()
		for _, run := range unended {
			if going, _ := l.Running(l.ctx, string(run.Run)); going && !result.Plan.Names(run.Run) && !result.Drift.Names(run.Run) {
				return run, nil
			}
		}
		if err != nil {
			return q.RunKey, err
		}
	}
	return which(tx, q.RunKey, ledger.Results, q.Target)
}

// read fills in the piece's text, if there is any after its cursor.
func read(tx *ledger.Tx, name target.Name, d job.Detail, running result.StepName, piece *job.LogPiece) error {
	at := &piece.Next
	if at.Step != "" {
		if err := readLive(tx, name, d.Attempt, at.Step, piece); err != nil || piece.Text != "" || at.Step == running {
			return err
		}
		at.Finished, at.Step, at.Position = append(at.Finished, at.Step), "", 0
	}
	for _, log := range d.Logs {
		if !slices.Contains(at.Finished, log.Step) {
			piece.Log, at.Finished = log, append(at.Finished, log.Step)
			return nil
		}
	}
	if running == "" {
		return nil
	}
	return readLive(tx, name, d.Attempt, running, piece)
}

func readLive(tx *ledger.Tx, name target.Name, attempt int, step result.StepName, piece *job.LogPiece) error {
	said, err := tx.LiveLog(name, attempt, step, piece.Next.Position)
	if said.Text != "" {
		piece.Log, piece.Skipped = job.Log{Step: step, Text: said.Text}, said.From-piece.Next.Position
		piece.Next.Step, piece.Next.Position = step, said.End()
	}
	return err
}
