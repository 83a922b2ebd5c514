// Package pulls plans a forge's pull requests, applies its main branch, and tells it how both stand. Each look starts
// from what the forge, Git and the ledger say now, so an event that is lost, late or repeated changes nothing.
package pulls

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/query"
	"pinion/internal/engine/source"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Scheduler is what a look asks of the workflow system.
type Scheduler interface {
	attempt.Scheduler
	// WakeWatch wakes a watching workflow, and starts it if need be.
	WakeWatch(ctx context.Context, w job.Watch) error
	// Wake has a workflow look again, if it is running.
	Wake(ctx context.Context, workflowID string) error
	// Decide signals a Target's slot.
	Decide(ctx context.Context, id target.ID, signal string, d job.Decision) error
}

// Watcher is safe for concurrent use. One workflow for each subject keeps its looks in order.
type Watcher struct {
	Forges    map[target.Project]forge.Forge
	Reader    query.Reader
	Attempts  *attempt.Attempts
	Scheduler Scheduler
	// Comment words a report, and Page links to a run's page or is "".
	Comment func(forge.Report) string
	Page    func(scope target.Scope, run result.RunID, until time.Time) string
	Limits  job.Limits
	Log     *slog.Logger
}

// look is one look at one subject.
type look struct {
	*Watcher
	watch   job.Watch
	project *source.Project
	forge   forge.Forge
	seen    job.Seen
	// runs are those that it has read.
	runs map[result.RunID]result.Run
}

// Look finds what there is to start and to cancel. It returns that even if the forge could not be told.
func (w *Watcher) Look(ctx context.Context, watch job.Watch) (job.Seen, error) {
	l := &look{
		Watcher: w, watch: watch, project: w.Reader.Projects[watch.Project], forge: w.Forges[watch.Project], seen: job.Seen{Limits: w.Limits},
		runs: map[result.RunID]result.Run{},
	}
	if l.forge == nil {
		return job.Seen{Done: true}, nil
	}
	at := l.atPull
	if watch.Pull == 0 {
		at = l.atMain
	}
	if err := at(ctx); err != nil {
		l.seen.Trouble, l.seen.Done = problem.Clip(problem.Sentence(err), 1000), false
		w.Log.Warn("Polling the forge failed, and will be tried again", "workflow", watch.ID(), "cause", l.seen.Trouble)
	}
	return l.seen, nil
}

func (l *look) wake(ctx context.Context, pull forge.Number) error {
	return l.Scheduler.WakeWatch(ctx, job.Watch{Project: l.watch.Project, Pull: pull, Limits: l.Limits})
}

func (l *look) scope(env target.Environment) target.Scope {
	return target.Scope{Project: l.watch.Project, Environment: env}
}

// notes are a subject's, as one look has read and changed them.
type notes[T any] struct {
	now     T
	subject ledger.Subject[T]
	stored  digest.Digest
	look    *look
}

func read[T any](ctx context.Context, l *look, subject ledger.Subject[T]) (*notes[T], error) {
	n := &notes[T]{subject: subject, look: l}
	err := l.Reader.Ledger.View(ctx, l.scope(""), func(tx *ledger.Tx) (err error) {
		n.now, err = subject.Get(tx)
		return err
	})
	n.stored = digest.Of(n.now)
	return n, err
}

var errOvertaken = errors.New("a later poll has replaced this one")

// keep stores the notes, unless a later look has stored its own: a worker may come back after it was given up for
// dead. No run is started, and no report is given, before this has passed.
func (n *notes[T]) keep(ctx context.Context) error {
	now := digest.Of(n.now)
	transact := n.look.Reader.Ledger.Update
	if now == n.stored {
		transact = n.look.Reader.Ledger.View
	}
	err := transact(ctx, n.look.scope(""), func(tx *ledger.Tx) error {
		switch found, err := n.subject.Get(tx); {
		case err != nil:
			return err
		case digest.Of(found) != n.stored:
			return errOvertaken
		case now == n.stored:
			return nil
		}
		return n.subject.Put(tx, n.now)
	})
	if err != nil {
		return fmt.Errorf("the ledger did not take the notes: %w", err)
	}
	n.stored = now
	return nil
}
