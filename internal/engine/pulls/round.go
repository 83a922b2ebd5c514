package pulls

import (
	"cmp"
	"context"
	"slices"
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

func pruned(r forge.Report) bool {
	return slices.ContainsFunc(r.Sections, func(s forge.Section) bool { return s.Cause == result.Pruned })
}

// setStatus sets the commit's status, if the report has news.
func (l *look) setStatus(ctx context.Context, round *forge.Round, report forge.Report) error {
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
func (l *look) withdraw(ctx context.Context, round forge.Round, setStatus bool) (runs []result.RunID) {
	if round.Ended || round.Revision == "" {
		return nil
	}
	for _, run := range round.Runs {
		if run.ID != "" {
			runs = append(runs, run.ID)
		}
	}
	if setStatus {
		// Nothing depends on that commit any more, and the forge may have forgotten it.
		_ = l.setStatus(ctx, &round, forge.Report{Operation: round.Operation, Revision: round.Revision, Verdict: forge.Withdrawn})
	}
	return runs
}
