package pulls

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// follow reads one run's result so far, and notes in the run what later looks need. Due means that it is to be started.
func (l *look) follow(ctx context.Context, round forge.Round, run *forge.Run, newest forge.Round) (_ result.Run, due bool, _ error) {
	if i := slices.IndexFunc(l.watch.Refused, func(r job.Refused) bool { return r.Run == run.ID }); i >= 0 {
		run.Refused = result.Failed.Because("%s", l.watch.Refused[i].Verdict.Reason)
	}
	found, err := l.resultSoFar(ctx, round.Operation, l.scope(run.Environment), run.ID)
	if err != nil {
		return result.Run{}, false, err
	}
	pinned := found.Revision != ""
	run.Pinned = run.Pinned || pinned
	switch {
	case found.Outcome == "":
		return l.followUnstarted(ctx, round, *run, newest)
	case pinned && (found.Revision != round.Revision || found.Operation != round.Operation):
		found = result.Run{Verdict: forge.Lost(round.Operation)} // Someone has given its ID to another run.
	case round.Operation == result.Plan && found.Outcome.Final():
		run.Covers = covered(found)
	}
	return found, false, nil
}

// followUnstarted is follow for a run that is not going on, and of which the ledger has nothing.
func (l *look) followUnstarted(ctx context.Context, round forge.Round, run forge.Run, newest forge.Round) (_ result.Run, due bool, _ error) {
	due, verdict := run.Unbegun(time.Now())
	if verdict.Outcome.Final() || round.Operation == result.Plan || !newest.Began.After(round.Began) {
		return result.Run{Verdict: verdict}, due, nil
	}
	found, err := l.overtaken(ctx, round.Operation, round.Successor(run, newest), newest.Ended)
	return found, false, err
}

// start gives the run a new ID, and returns the request for it.
func (l *look) start(round forge.Round, run *forge.Run) job.Start {
	scope := l.scope(run.Environment)
	run.Start(forge.RunID(round.Operation, scope, l.watch.Pull, round.Revision.Short()+"-"+strings.ToLower(rand.Text()[:4])), time.Now())
	return job.Start{
		Operation: round.Operation, RunKey: result.RunKey{Run: run.ID},
		Request: job.Request{Project: scope.Project, Environment: scope.Environment, Ref: string(round.Revision), Targets: []target.Name{}},
	}
}

// overtaken is the result of a run that had not begun when a newer commit came. Started now, it would repeat whatever
// that commit's run has failed at.
func (l *look) overtaken(ctx context.Context, op result.Operation, successor *forge.Run, ended bool) (result.Run, error) {
	run := result.Run{Verdict: result.Superseded.For(result.MainMoved, "A newer commit came before this one was applied.")}
	switch {
	case successor != nil && successor.Pinned:
		replacement, err := l.resultSoFar(ctx, op, l.scope(successor.Environment), successor.ID)
		if replacement.Outcome != "" {
			run.Replacement = &replacement
		}
		return run, err
	case successor != nil && !ended:
		run.Verdict = result.Verdict{Outcome: result.Running}
	}
	return run, nil
}

// resultSoFar is a run's result so far, with those that have taken over from it. It is zero for a run that is not going on,
// and of which the ledger has nothing.
func (l *look) resultSoFar(ctx context.Context, op result.Operation, scope target.Scope, id result.RunID) (result.Run, error) {
	if run, known := l.runs[id]; known || id == "" {
		return run, nil
	}
	l.runs[id] = result.Run{} // That ends a chain which leads back here.
	found, err := l.Reader.Confirmed(ctx, scope, id)
	run := *cmp.Or(found, &result.Run{})
	if run.Cause == result.Unfinished {
		// The report on a lost run is the last one, so a Target that outlives the run would show as Running for ever.
		run.Targets = slices.DeleteFunc(run.Targets, func(t result.Target) bool { return !t.Outcome.Final() })
	}
	if run.Operation = cmp.Or(run.Operation, op); run.SupersededBy != "" {
		var replacement result.Run
		if replacement, err = l.resultSoFar(ctx, op, scope, run.SupersededBy); replacement.Outcome == "" {
			replacement.Verdict = forge.Lost(op)
		}
		replacement.Run, run.Replacement = run.SupersededBy, &replacement
	}
	l.runs[id] = run
	return run, err
}

func covered(run result.Run) (names []target.Name) {
	for _, t := range run.Targets {
		names = append(append(names, t.Target), t.DependsOn...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
