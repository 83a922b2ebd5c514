package pulls

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/query"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// linkLife is how long the links to a round's pages work.
const linkLife = 30 * 24 * time.Hour

// newRound has a run for each environment of a commit. One whose settings are faulty gets main's, and its runs say
// what is wrong. Where environments have an order, one promotion stands for the Applies.
func (l *look) newRound(ctx context.Context, op result.Operation, rev, main tree.Revision) (forge.Round, error) {
	round := forge.Round{Operation: op, Revision: rev, Main: main}
	settings, environments, err := l.project.DeclaredEnvironments(ctx, rev)
	if err == nil {
		err = l.Reader.Ledger.View(ctx, l.scope(""), func(tx *ledger.Tx) error { round.Began = tx.Now; return nil })
	}
	var abandoned []query.Abandoned
	switch {
	case err != nil:
		return round, err
	case op == result.Apply && len(settings.Order()) > 0:
		round.Operation, round.Runs = result.Promote, []forge.Run{{}}
		return round, nil
	case len(environments) > 0:
		abandoned, err = l.Reader.Abandoned(ctx, settings, environments)
	case main != "":
		_, environments, _ = l.project.DeclaredEnvironments(ctx, main) // It may have left the history.
	}
	if len(environments) == 0 {
		environments = []target.Environment{target.DefaultEnvironment}
	}
	for _, env := range environments {
		round.Runs = append(round.Runs, forge.Run{Environment: env})
	}
	for _, left := range abandoned {
		round.Runs = append(round.Runs, forge.Run{Environment: left.Environment, Refused: left.Verdict})
	}
	return round, err
}

// advance reads how a round stands, and names the runs that are to start. Newest is the round of main's head.
func (l *look) advance(ctx context.Context, round *forge.Round, newest forge.Round) (forge.Report, []job.Start, error) {
	var sections []forge.Section
	var start []job.Start
	for i := range round.Runs {
		run := &round.Runs[i]
		found, due, err := l.follow(ctx, *round, run, newest)
		if err != nil {
			return forge.Report{}, nil, err
		}
		if due {
			start = append(start, l.start(*round, run))
		}
		sections = append(sections, l.section(*round, *run, found))
	}
	report, err := l.report(ctx, *round, sections)
	if err != nil {
		return forge.Report{}, nil, err
	}
	round.Ended = report.Outcome.Final()
	if !round.Ended && round.Began.After(l.seen.Going) {
		l.seen.Going = round.Began
	}
	return report, start, nil
}

// follow reads one run's result so far, and notes in the run what later looks need. Due means that it is to be started.
func (l *look) follow(ctx context.Context, round forge.Round, run *forge.Run, newest forge.Round) (_ result.Run, due bool, _ error) {
	if i := slices.IndexFunc(l.watch.Refused, func(r job.Refused) bool { return r.Run == run.ID }); i >= 0 {
		run.Refused = result.Failed.Because("%s", l.watch.Refused[i].Verdict.Reason)
	}
	found, err := l.standing(ctx, round.Operation, l.scope(run.Environment), run.ID)
	if err != nil {
		return result.Run{}, false, err
	}
	pinned := found.Revision != ""
	run.Pinned = run.Pinned || pinned
	switch {
	case found.Outcome == "":
		return l.unbegun(ctx, round, *run, newest)
	case pinned && (found.Revision != round.Revision || found.Operation != round.Operation):
		found = result.Run{Verdict: forge.Lost(round.Operation)} // Someone has given its ID to another run.
	case round.Operation == result.Plan && found.Outcome.Final():
		run.Covers = covered(found)
	}
	return found, false, nil
}

// unbegun is follow for a run that is not going on, and of which the ledger has nothing.
func (l *look) unbegun(ctx context.Context, round forge.Round, run forge.Run, newest forge.Round) (_ result.Run, due bool, _ error) {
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

// section completes a run's result with its names and links.
func (l *look) section(round forge.Round, run forge.Run, found result.Run) forge.Section {
	found.Operation, found.Scope, found.Run, found.Revision = round.Operation, l.scope(run.Environment), run.ID, round.Revision
	found.Details = cmp.Or(found.Details, l.Scheduler.Link(run.ID, string(run.ID), ""))
	section := forge.Section{Run: found}
	if run.Pinned || !found.Outcome.Final() {
		section.Page = l.Page(found.Scope, run.ID, round.Began.Add(linkLife))
	}
	return section
}

func (l *look) report(ctx context.Context, round forge.Round, sections []forge.Section) (forge.Report, error) {
	if round.Operation == result.Promote {
		return l.promoted(ctx, round, sections[0])
	}
	return forge.NewReport(round.Operation, round.Revision, sections), nil
}

// overtaken is the result of a run that had not begun when a newer commit came. Started now, it would repeat whatever
// that commit's run has failed at.
func (l *look) overtaken(ctx context.Context, op result.Operation, successor *forge.Run, ended bool) (result.Run, error) {
	run := result.Run{Verdict: result.Superseded.For(result.MainMoved, "A newer commit came before this one was applied.")}
	switch {
	case successor != nil && successor.Pinned:
		replacement, err := l.standing(ctx, op, l.scope(successor.Environment), successor.ID)
		if replacement.Outcome != "" {
			run.Replacement = &replacement
		}
		return run, err
	case successor != nil && !ended:
		run.Verdict = result.Verdict{Outcome: result.Running}
	}
	return run, nil
}

// standing is a run's result so far, with those that have taken over from it. It is zero for a run that is not going on,
// and of which the ledger has nothing.
func (l *look) standing(ctx context.Context, op result.Operation, scope target.Scope, id result.RunID) (result.Run, error) {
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
		if replacement, err = l.standing(ctx, op, scope, run.SupersededBy); replacement.Outcome == "" {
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

func pruned(r forge.Report) bool {
	return slices.ContainsFunc(r.Sections, func(s forge.Section) bool { return s.Cause == result.Pruned })
}

// tell sets the commit's status, if the report has news.
func (l *look) tell(ctx context.Context, round *forge.Round, report forge.Report) error {
	gist := report.Gist()
	if round.Told == gist {
		return nil
	}
	status := report.Status()
	status.Details = l.Comment(report)
	err := l.forge.SetStatus(ctx, round.Revision, status)
	if err == nil {
		round.Told = gist
	}
	return err
}

// withdraw names the runs of a Plan that goes on, and says on its commit that they are cancelled: that would otherwise
// stay pending.
func (l *look) withdraw(ctx context.Context, round forge.Round, tell bool) (runs []result.RunID) {
	if round.Ended || round.Revision == "" {
		return nil
	}
	for _, run := range round.Runs {
		if run.ID != "" {
			runs = append(runs, run.ID)
		}
	}
	if tell {
		// Nothing depends on that commit any more, and the forge may have forgotten it.
		_ = l.tell(ctx, &round, forge.Report{Operation: round.Operation, Revision: round.Revision, Verdict: forge.Withdrawn})
	}
	return runs
}
