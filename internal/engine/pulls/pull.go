package pulls

import (
	"context"
	"errors"
	"slices"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

// mergeWait is how long after a merge its commit may take to show on main.
const mergeWait = time.Hour

// pullLook is a look at a pull request.
type pullLook struct {
	*look
	pull     forge.Pull
	comments []forge.Comment
	notes    *notes[forge.PullNotes]
	main     forge.MainNotes
}

// atPull plans an open pull request, and follows a merged one to the end of its Apply.
func (l *look) atPull(ctx context.Context) (err error) {
	p := pullLook{look: l}
	// The notes come first: if they still stand at the end, no later look has seen a newer head.
	if p.notes, err = read(ctx, l, ledger.PullRequest(l.watch.Pull)); err != nil {
		return err
	}
	p.notes.now.Withdrawn = slices.DeleteFunc(p.notes.now.Withdrawn, func(id result.RunID) bool {
		running, err := l.Scheduler.Running(ctx, string(id))
		return !running && err == nil
	})
	defer func() { l.seen.Cancel = p.notes.now.Withdrawn }()
	if p.pull, err = l.forge.Pull(ctx, l.watch.Pull); errors.Is(err, forge.ErrNotFound) {
		p.pull.State = forge.Closed
	} else if err != nil {
		return err
	}
	elsewhere := p.pull.State == forge.Closed || p.pull.Base != l.project.Main
	if elsewhere || p.pull.State == forge.Merged {
		p.replace(ctx, forge.Round{})
	}
	if elsewhere {
		l.seen.Done = true
		return p.notes.keep(ctx)
	}
	main, err := read(ctx, l, ledger.MainBranch)
	if p.main = main.now; err != nil {
		return err
	}
	var again bool
	if p.comments, err = l.forge.Comments(ctx, p.pull.Number); err == nil {
		again, err = p.runCommands(ctx)
	}
	if err != nil {
		return errors.Join(err, p.markUnchecked(ctx))
	}
	if p.pull.State == forge.Merged {
		return p.merged(ctx)
	}
	return p.open(ctx, again)
}

// replace gives up the Plan for another.
func (p pullLook) replace(ctx context.Context, next forge.Round) {
	n := &p.notes.now
	n.Withdrawn, n.Plan = append(n.Withdrawn, p.withdraw(ctx, n.Plan, n.Plan.Revision != next.Revision)...), next
}

// open reports on the Plan of the head.
func (p pullLook) open(ctx context.Context, again bool) error {
	plan := &p.notes.now.Plan
	p.notePipeline(&p.notes.now)
	if p.pull.Fork {
		return p.fork(ctx)
	}
	report, start, err := p.currentPlan(ctx, again)
	if err != nil {
		return errors.Join(err, p.markUnchecked(ctx))
	}
	if pruned(report) {
		return p.notes.keep(ctx) // The status and the comment stand.
	} else if plan.Told != report.Gist() {
		plan.Told = ""
	}
	if err := p.notes.keep(ctx); err != nil {
		return err
	}
	p.seen.Start = start
	if report.Outcome.Good() {
		// A green status may merge the pull request at once, and its Apply needs the review that the comment makes.
		return errors.Join(p.updateComment(ctx, report), p.setStatus(ctx, plan, report), p.notes.keep(ctx))
	}
	return errors.Join(p.setStatus(ctx, plan, report), p.updateComment(ctx, report), p.notes.keep(ctx))
}

// notePipeline has the status set again in a new pipeline, which could otherwise pass whatever the Plan has found.
func (p pullLook) notePipeline(n *forge.PullNotes) {
	if n.Pipeline != p.pull.Pipeline {
		n.Pipeline, n.Plan.Told = p.pull.Pipeline, ""
	}
}

// currentPlan keeps one Plan of the head. That is made again when someone asks, when main has made it untrue, and when
// its result was pruned before the status had it.
func (p pullLook) currentPlan(ctx context.Context, again bool) (forge.Report, []job.Start, error) {
	plan := &p.notes.now.Plan
	if again || plan.Revision != p.pull.Head || len(plan.Runs) == 0 {
		return p.planAgain(ctx)
	}
	told := plan.Ended && plan.Told != ""
	report, start, err := p.advance(ctx, plan, forge.Round{})
	if again = pruned(report) && !told; err == nil && !again && plan.Ended {
		again, err = p.outdated(ctx, plan)
	}
	if again && err == nil {
		return p.planAgain(ctx)
	}
	return report, start, err
}

func (p pullLook) planAgain(ctx context.Context) (forge.Report, []job.Start, error) {
	main, err := p.project.Head(ctx)
	if err != nil {
		return forge.Report{}, nil, err
	}
	next, err := p.newRound(ctx, result.Plan, p.pull.Head, main)
	if err != nil {
		return forge.Report{}, nil, err
	}
	p.replace(ctx, next)
	return p.advance(ctx, &p.notes.now.Plan, forge.Round{})
}

// fork refuses a commit that nobody who may push has put on a branch. One that somebody has keeps the status that
// it has there, or any stranger could turn it red.
func (p pullLook) fork(ctx context.Context) error {
	plan, report := &p.notes.now.Plan, forge.Report{Operation: result.Plan, Revision: p.pull.Head, Verdict: forge.FromAFork}
	if plan.Revision != p.pull.Head {
		p.replace(ctx, forge.Round{Operation: result.Plan, Revision: p.pull.Head, Ended: true})
	}
	if plan.Told == "" {
		own, err := p.project.Owns(ctx, p.pull.Head)
		if own {
			plan.Told = report.Gist()
		} else if err != nil {
			return err
		}
	}
	if err := p.notes.keep(ctx); err != nil {
		return err
	}
	return errors.Join(p.setStatus(ctx, plan, report), p.updateComment(ctx, report), p.notes.keep(ctx))
}

// merged shows the Apply that brought the merge. Main's workflow starts that, and wakes this one with its news.
func (p pullLook) merged(ctx context.Context) error {
	round, past, err := p.applying(ctx, p.main, p.pull.MergeCommit)
	if err = errors.Join(err, p.notes.keep(ctx)); err != nil {
		return err
	}
	if round == nil {
		if p.seen.Done = past || time.Since(p.pull.Updated) > mergeWait; p.seen.Done {
			return nil
		}
		p.seen.Going = p.pull.Updated
		return p.wake(ctx, 0)
	}
	merge := forge.Merge{Number: p.pull.Number, URL: p.pull.URL, Author: p.pull.Author, MergedBy: p.pull.MergedBy}
	err = p.Reader.Ledger.Update(ctx, p.scope(""), func(tx *ledger.Tx) error {
		merges, err := ledger.Merges(round.Revision).Get(tx)
		if slices.Contains(merges, merge) || err != nil {
			return err
		}
		return ledger.Merges(round.Revision).Put(tx, append(slices.DeleteFunc(merges, func(m forge.Merge) bool { return m.Number == merge.Number }), merge))
	})
	if err != nil {
		return err
	}
	report, start, err := p.advance(ctx, round, p.main.Newest())
	// Its runs are main's to start again.
	if p.seen.Done = round.Ended; err != nil || pruned(report) || len(start) > 0 {
		return err
	}
	return errors.Join(p.updateComment(ctx, report), p.notes.keep(ctx))
}
