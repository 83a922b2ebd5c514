package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"pinion/internal/change"
	"pinion/internal/events"
	"pinion/internal/gate"
	"pinion/internal/grant"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/record"
	"pinion/internal/result"
	"pinion/internal/state"
	"pinion/internal/tofu"
)

const (
	// After a write, the state is read even if the worker is stopping, but not for ever.
	pullTimeout = time.Minute
	pullTries   = 3
)

// ApplyPlan applies a plan that this worker saved. With no outcome, the plan is gone and nothing has begun.
func (e *Engine) ApplyPlan(ctx context.Context, w job.Write) (result.Verdict, error) {
	saved, found := e.plans.take(w.Saved.ID)
	if !found {
		return e.Observe(ctx, w)
	}
	// Behind a very long apply, work is better taken and kept waiting than left to time out in the queue.
	defer e.holdSeat(w.Run.Limits.Queued() / 2)()
	saved.leaveSeat()
	keep := false
	defer func() {
		if !keep {
			saved.close()
		}
	}()
	ctx, done, err := e.turn(ctx)
	if err != nil {
		return result.Verdict{}, err
	}
	defer done()
	return e.startOrObserve(ctx, w, saved.Case, saved.survey.plan, func(ctx context.Context, inFlight func([]change.Address)) ending {
		a := saved.apply(ctx, inFlight)
		// A refused state that could not be moved stays where it is, until the desk is cleared.
		keep = a.rescue != nil && strings.HasPrefix(a.rescue.File, saved.dir)
		return a.ending(w, saved.survey)
	})
}

// applied is the evidence of one apply. Its text is masked.
type applied struct {
	verdict result.Verdict
	doubt   string
	// untouched is nil unless OpenTofu exited by itself and left a whole log.
	untouched func(change.Address) bool
	statuses  map[change.Address]change.Status
	// after is nil if the state could not be read.
	after       *state.State
	rescue      *record.Rescue
	log         func(*ledger.Tx) error
	addWarnings func(*result.Target)
}

func (s savedPlan) apply(ctx context.Context, inFlight func([]change.Address)) (a applied) {
	changes := s.survey.plan.Changes
	ran, err := s.root.Apply(ctx, s.Desk.Lock, func(log *events.Log) {
		statuses := log.Statuses(changes)
		inFlight(slices.Concat(withStatus(statuses, change.Unfinished), withStatus(statuses, change.NotStarted, change.Unknown)))
	})
	a.statuses, a.rescue = ran.Log.Statuses(changes), s.rescue()
	var unread error
	if a.rescue == nil {
		a.after, unread = s.reread()
	}
	a.verdict, a.doubt = s.judge(ran, err, a.rescue)
	if err != nil || ran.Log.Whole() && !ran.Exit.Killed {
		a.untouched = func(address change.Address) bool { return !ran.Log.Started(address) }
	}
	if unread != nil && a.verdict.Outcome != result.Blocked {
		a.doubt = cmp.Or(a.doubt, "the state could not be read afterwards: "+unread.Error())
	}
	a.verdict, a.doubt, a.log = s.masked(a.verdict), problem.Clip(s.secrets.String(a.doubt), maxReason), s.keepLog(result.ApplyPlan)
	if s.warn(ran.Log.Warnings...); a.after != nil {
		s.warnOfHiddenReads(*a.after)
	}
	a.addWarnings = s.addWarnings
	return a
}

func (s savedPlan) judge(ran tofu.Applied, neverStarted error, rescue *record.Rescue) (v result.Verdict, doubt string) {
	lockID, locked := ran.Log.Locked()
	engine := s.target.Engine
	done := len(withStatus(ran.Log.Statuses(s.survey.plan.Changes), change.Done))
	progress := fmt.Sprintf("%d of %s", done, problem.Count(len(s.survey.plan.Changes), "change"))
	switch {
	case neverStarted != nil:
		return result.Failed.Because("%s was not started, and nothing was changed: %s.", engine.Title(), neverStarted).Then("Run again."), ""
	case rescue != nil:
		return gate.Unsaved(s.target, *rescue), ""
	case ran.Exit.Killed:
		return v, engine.Title() + " was killed"
	case ran.Exit.OK() && s.survey.plan.Empty():
		return record.Done(""), ""
	case ran.Exit.OK():
		return record.Done(s.survey.plan.Tally()), ""
	case !ran.Log.Whole():
		return v, engine.Title() + " or a provider ended without saying what it had done"
	case locked:
		return gate.Locked(s.target, lockID), ""
	case ran.Exit.Interrupted:
		return result.Failed.Because("%s was interrupted after %s, since the worker was stopping or could not reach the ledger.", engine.Title(), progress).
			Then("Run again: the state holds what finished."), ""
	}
	return result.Failed.Because("%s apply failed after %s: %s", engine.Program(), progress, problem.Sentence(errors.New(strings.Join(ran.Log.Errors, "\n")))).
		Then("Mend that, and run again. For the log: %s", gate.Show(s.ID())), ""
}

func (s savedPlan) rescue() *record.Rescue {
	file, mark := s.root.Unsaved()
	if file == "" {
		return nil
	}
	host, _ := os.Hostname() // The file's name is the better clue anyway.
	name := fmt.Sprintf("%s-%s", strings.ReplaceAll(s.ID().String(), "/", "-"), time.Now().UTC().Format("20060102T150405.000"))
	if kept, err := s.Dir.Rescue(file, name); err == nil {
		file = kept
	}
	// Its secrets may be in the log. An encrypted one cannot be read here.
	if data, err := os.ReadFile(file); err == nil {
		_, _ = state.Parse(data, s.secrets)
	}
	return &record.Rescue{State: mark, Refused: s.stored.Mark, File: file, Host: host}
}

func (s savedPlan) reread() (*state.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	for try := 1; ; try++ {
		after, err := s.pull(ctx, s.root)
		if err == nil {
			return &after, nil
		} else if try == pullTries {
			return nil, err
		}
		time.Sleep(time.Duration(try) * time.Second / 2)
	}
}

// ending turns the evidence into the ledger's entries.
func (a applied) ending(w job.Write, s survey) ending {
	end := ending{verdict: a.verdict, doubt: a.doubt, inFlight: withStatus(a.statuses, change.Unfinished)}
	end.store = func(tx *ledger.Tx, r *record.Record) error {
		if a.after != nil {
			r.Observe(*a.after, s.stored)
		}
		if a.verdict.Outcome == result.Succeeded {
			r.Unadopted = false
		}
		if a.rescue != nil {
			r.Rescued = a.rescue
		}
		// A host that was made anew has a new key.
		if slices.ContainsFunc(s.plan.Changes, func(c change.Change) bool { return c.Destructive() && a.statuses[c.Address] != change.NotStarted }) {
			r.HostKeys = nil
		}
		return errors.Join(a.revive(tx, w, r), a.log(tx), amend(tx, w.Attempt, func(t *result.Target) {
			if a.addWarnings != nil {
				a.addWarnings(t)
			}
			for i, c := range t.Changes {
				t.Changes[i].Status = cmp.Or(a.statuses[c.Address], c.Status)
			}
		}))
	}
	return end
}

// revive gives back the grants that this step spent on objects which OpenTofu provably never touched.
func (a applied) revive(tx *ledger.Tx, w job.Write, r *record.Record) error {
	if a.untouched == nil || a.verdict.Outcome == result.Succeeded || a.doubt != "" {
		return nil
	}
	book, err := tx.Book(w.Item.Name)
	spent := grant.Book{}
	for _, g := range record.Find(r.Open.Steps, w.Step).Spent {
		spent[g] = book[g]
	}
	return errors.Join(err, tx.Enter(w.Item.Name, spent.Revive(a.untouched)))
}

func withStatus(statuses map[change.Address]change.Status, wanted ...change.Status) []change.Address {
	var addresses []change.Address
	for address, status := range statuses {
		if slices.Contains(wanted, status) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}
