package pulls

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/tree"
)

const (
	// keptApplies is how many ended rounds a pull request that is heard of late can still find.
	keptApplies = 50
	// mostMerges bounds the commits, between two looks, whose pull requests the forge is asked for.
	mostMerges = 20
)

// atMain applies main's head, plans the merge queue, and wakes each pull request that has news.
func (l *look) atMain(ctx context.Context) error {
	n, err := read(ctx, l, ledger.MainBranch)
	if err != nil {
		return err
	}
	main, before, wasUnread := &n.now, n.now.Newest().Revision, n.now.Unread
	var unread error
	if !l.watch.OnlyRuns {
		if unread = l.readBranches(ctx, main); unread == nil {
			main.Unread = ""
		} else {
			l.askForHead(ctx, main)
		}
	}
	var start []job.Start
	var setStatuses []func() error
	moved := main.Newest().Revision != before || main.Unread != wasUnread
	for _, round := range l.unsettled(ctx, main) {
		report, due, err := l.advance(ctx, round, main.Newest())
		if err != nil {
			return err
		}
		start, l.seen.Stands = append(start, due...), fmt.Sprintf("%s of %s: %s", round.Operation, round.Revision.Short(), report.Status().Summary)
		if round.Told != report.Gist() {
			merges, err := read(ctx, l, ledger.Merges(round.Revision))
			if err != nil {
				return err
			}
			for _, merge := range merges.now {
				main.Owed = append(main.Owed, merge.Number)
			}
			round.Told, moved = "", moved || round.Operation != result.Plan && report.Outcome != result.Running
			setStatuses = append(setStatuses, func() error { return l.setStatus(ctx, round, report) })
		}
	}
	if l.hurry(ctx, main.Applies); moved {
		main.Owed = slices.AppendSeq(main.Owed, maps.Keys(main.Open))
	}
	if err := n.keep(ctx); err != nil {
		return err
	}
	l.seen.Start = start
	for _, set := range setStatuses {
		unread = errors.Join(unread, set())
	}
	if !l.watch.OnlyRuns {
		unread = errors.Join(unread, l.findMerged(ctx, main), l.findOpen(ctx, main))
	}
	main.Owed = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(main.Owed))), func(pull forge.Number) bool {
		err := l.wake(ctx, pull)
		unread = errors.Join(unread, err)
		return err == nil
	})
	return errors.Join(unread, n.keep(ctx))
}

// readBranches begins a round for each commit that is new at the head of main or of a branch of the merge queue.
func (l *look) readBranches(ctx context.Context, main *forge.MainNotes) error {
	head, err := l.project.Head(ctx)
	if err != nil {
		return err
	}
	if last := main.Newest(); head != last.Revision {
		round, err := l.newRound(ctx, result.Apply, head, last.Revision)
		if round.MainSince = last.Began; err != nil {
			return err
		}
		surplus := len(main.Applies) - keptApplies
		main.Applies = append(slices.DeleteFunc(main.Applies, func(old forge.Round) bool {
			surplus--
			return surplus >= 0 && old.Ended
		}), round)
	}
	queued, err := l.project.Repo.Tips(ctx, forge.QueueBranches(l.project.Main))
	if err != nil {
		return err
	}
	main.Queued = slices.DeleteFunc(main.Queued, func(round forge.Round) bool {
		left := !slices.Contains(queued, round.Revision)
		if left {
			l.seen.Cancel = append(l.seen.Cancel, l.withdraw(ctx, round, true)...)
		}
		return left
	})
	for _, commit := range queued {
		if !slices.ContainsFunc(main.Queued, func(round forge.Round) bool { return round.Revision == commit }) {
			round, err := l.newRound(ctx, result.Plan, commit, head)
			if err != nil {
				return err
			}
			main.Queued = append(main.Queued, round)
		}
	}
	return nil
}

// askForHead learns from the forge whether main has moved while Git is down, since that may outdate a green Plan.
func (l *look) askForHead(ctx context.Context, main *forge.MainNotes) {
	// If the forge is down too, the steps that follow report it.
	switch head, _ := l.forge.LastChange(ctx, l.project.Main, ""); head {
	case "":
	case main.Newest().Revision:
		main.Unread = ""
	default:
		main.Unread = head
	}
}

// unsettled are the rounds that go on, or whose commits have not been told how they ended.
func (l *look) unsettled(ctx context.Context, main *forge.MainNotes) (rounds []*forge.Round) {
	if last := len(main.Applies) - 1; last >= 0 {
		l.adopt(ctx, &main.Applies[last])
	}
	for _, all := range [][]forge.Round{main.Queued, main.Applies} {
		for i := range all {
			if !all[i].Ended || all[i].Told == "" {
				rounds = append(rounds, &all[i])
			}
		}
	}
	return rounds
}

// adopt follows the newest whole Apply of the round's commit, whoever started it. So a commit that CI has applied is not
// applied again, and a failure that someone has fixed with starter apply turns green. One from before the previous
// head says nothing of today: main has been put back.
func (l *look) adopt(ctx context.Context, round *forge.Round) {
	for i := range round.Runs {
		run, scope := &round.Runs[i], l.scope(round.Runs[i].Environment)
		var newest result.RunID
		// An unreachable ledger is reported in the next step.
		_ = l.Reader.Ledger.View(ctx, scope, func(tx *ledger.Tx) (err error) {
			newest, err = tx.NewestOf(round.MainSince, job.Request{}.Work(round.Operation, round.Revision), job.Request{All: true}.Work(round.Operation, round.Revision))
			return err
		})
		if newest == "" || newest == run.ID {
			continue
		}
		own, unknown := l.resultSoFar(ctx, round.Operation, scope, run.ID)
		other, err := l.resultSoFar(ctx, round.Operation, scope, newest)
		if unknown == nil && err == nil && other.Outcome != "" && (own.Outcome == "" || own.Revision != "") {
			*run, round.Ended = forge.Run{Environment: run.Environment, ID: newest, Pinned: true}, false
		}
	}
}

// findMerged finds the pull requests behind main's new commits, which may have come and gone between two looks.
func (l *look) findMerged(ctx context.Context, main *forge.MainNotes) error {
	head := main.Newest().Revision
	for back := 0; head != main.Asked && back < mostMerges; back++ {
		commit, err := l.project.Repo.Resolve(ctx, fmt.Sprintf("%s~%d", head, back))
		if err != nil || commit == main.Asked || back > 0 && main.Asked == "" {
			break // The history may be shorter than that.
		}
		if pull, err := l.forge.MergedAs(ctx, commit); err == nil {
			main.Owed = append(main.Owed, pull.Number)
		} else if !errors.Is(err, forge.ErrNotFound) {
			return err
		}
	}
	main.Asked = head
	return nil
}

// findOpen finds the pull requests that have opened, changed or closed.
func (l *look) findOpen(ctx context.Context, main *forge.MainNotes) error {
	pulls, err := l.forge.Pulls(ctx, l.project.Main)
	if err != nil {
		return err
	}
	open := map[forge.Number]digest.Digest{}
	for _, pull := range pulls {
		open[pull.Number] = digest.Of(pull)
	}
	for _, pull := range slices.AppendSeq(slices.Collect(maps.Keys(open)), maps.Keys(main.Open)) {
		// Someone may have terminated its workflow.
		if watched, _ := l.Scheduler.Running(ctx, job.Watch{Project: l.watch.Project, Pull: pull}.ID()); !watched || open[pull] != main.Open[pull] {
			main.Owed = append(main.Owed, pull)
		}
	}
	main.Open = open
	return nil
}

// applying finds the round that was the first to apply a commit. It is nil if main has not been seen with it yet, and
// past is true if it came before the rounds that are kept.
func (l *look) applying(ctx context.Context, main forge.MainNotes, commit tree.Revision) (_ *forge.Round, past bool, _ error) {
	for i, round := range slices.Backward(main.Applies) {
		if has, err := l.project.Brings(ctx, round.Main, round.Revision, commit); has || err != nil {
			return &main.Applies[i], false, err
		}
	}
	if len(main.Applies) == 0 {
		return nil, false, nil
	}
	past, err := l.project.Contains(ctx, main.Newest().Revision, commit)
	return nil, past, err
}
