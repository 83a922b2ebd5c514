package query

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// askWait is how long a reader waits to hear whether workflows are open. The ledger has enough to show without that.
const askWait = 3 * time.Second

// Standing is how a run stands now.
type Standing struct {
	result.Run
	// Writings say how far the writes that go on have come.
	Writings map[target.Name]job.Writing
	// Logs and Live are given only where one Target was asked for.
	Logs []job.Log
	// Live is the end of what the write that goes on has said. Its From counts the bytes before that.
	Live job.Said
}

// Focus narrows a question to one Target, with its logs and about so many bytes of a live one. The zero value asks for every Target.
type Focus struct {
	Target    target.Name
	LiveBytes int64
}

// Standing is Confirmed for a person to read. It is nil until the run has pinned its commit, and does not wait long for Temporal.
func (r Reader) Standing(ctx context.Context, scope target.Scope, run result.RunID, focus Focus) (*Standing, error) {
	s, _, err := r.standing(ctx, scope, run, focus)
	if s == nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, askWait)
	defer cancel()
	hurried := r
	hurried.Running = func(_ context.Context, id string) (bool, error) { return r.Running(asking, id) }
	confirmed, err := hurried.confirm(ctx, scope, run, focus, s)
	if errors.Is(err, errNoAnswer) {
		s.Warnings = append(s.Warnings, "Temporal did not say whether this run is still going. This is what the ledger has recorded so far.")
		return s, nil
	}
	return confirmed, err
}

func (r Reader) standing(ctx context.Context, scope target.Scope, id result.RunID, focus Focus) (s *Standing, records record.Records, err error) {
	if scope.Environment == "" {
		promotion, err := r.Promotion(ctx, scope.Project, id)
		if promotion == nil {
			return nil, nil, err
		}
		return &Standing{Run: *promotion}, nil, err
	}
	err = r.Ledger.View(ctx, scope, func(tx *ledger.Tx) (err error) {
		var run *result.Run
		if run, records, err = progress(tx, scope, id, focus.Target); run == nil || err != nil {
			return err
		}
		s = &Standing{Run: *run, Writings: map[target.Name]job.Writing{}}
		for name, known := range records {
			if open := known.Open; open != nil && open.RunKey == s.RunKey && open.Running() != nil {
				err = errors.Join(err, s.watch(tx, name, open, focus))
			}
		}
		if err == nil && focus.Target != "" {
			s.Logs, _, err = ledger.Logs.Get(tx, s.RunKey, focus.Target)
			s.Logs = slices.DeleteFunc(s.Logs, func(l job.Log) bool { return s.Live.Text != "" && l.Step == s.Writings[focus.Target].Step })
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return s, records, nil
}

// watch adds what is known of an attempt's write that goes on.
func (s *Standing) watch(tx *ledger.Tx, name target.Name, open *record.Attempt, focus Focus) error {
	step := open.Running().Name
	w, _, err := ledger.Writings.Get(tx, s.RunKey, name)
	if w.Elapsed = tx.Now.Sub(w.Began); w.Step != step {
		w = job.Writing{Step: step}
	}
	if s.Writings[name] = w; err != nil || name != focus.Target {
		return err
	}
	end, err := tx.LiveEnd(name, open.Number, step)
	var text strings.Builder
	for at := max(end-focus.LiveBytes, 0); at < end && err == nil; {
		var said job.Said
		if said, err = tx.LiveLog(name, open.Number, step, at); said.Text == "" {
			break
		} else if text.Len() == 0 {
			s.Live.From = said.From
		} else if said.From > at {
			text.WriteString("\n[some of the log is left out here]\n")
		}
		text.WriteString(said.Text)
		at = said.End()
	}
	s.Live.Text = text.String()
	return err
}
