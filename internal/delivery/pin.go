package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"pinion/internal/digest"
	"pinion/internal/git"
	"pinion/internal/job"
	"pinion/internal/ledger"
	"pinion/internal/problem"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/selection"
	"pinion/internal/target"
	"pinion/internal/tree"
)

// maxProblems keeps a result small. validate lists them all.
const maxProblems = 200

// Pin fixes the run's commit, resolves its registry and selects the work.
func (e *Engine) Pin(ctx context.Context, start job.Start) (job.Selection, error) {
	run := job.Run{
		Operation: start.Operation, ID: start.Run, Limits: e.Limits,
		Scope: target.Scope{Project: start.Project, Environment: start.Environment},
	}
	s, err := e.pin(ctx, start, &run)
	run.Departed = s.Run.Departed
	s.Run, s.Details = run, e.Scheduler.Link(run.ID, string(run.ID), "")

	var refused refusal
	var invalid *registry.InvalidError
	switch {
	case errors.As(err, &refused):
		s.Verdict, s.WrongCall = refused.Verdict, refused.wrongCall
	case errors.As(err, &invalid):
		s.Problems = invalid.Problems[:min(len(invalid.Problems), maxProblems)]
		s.Verdict = result.Failed.Because("The declarations have %s, so no Target was started.", problem.Count(len(invalid.Problems), "error")).
			Then("Correct them and commit; starter validate checks a working tree.")
	case errors.Is(err, registry.ErrEnvironment):
		s.Verdict, s.WrongCall = result.Failed.Because("%s", problem.Sentence(err)), true
	case errors.Is(err, git.ErrShallow), errors.Is(err, git.ErrUnrelated):
		s.Verdict = result.Failed.Because("The commit cannot be compared with main.").Then("%s", problem.Sentence(err))
	default:
		return s, err
	}
	return s, nil
}

func (e *Engine) pin(ctx context.Context, start job.Start, run *job.Run) (job.Selection, error) {
	p, err := e.project(start.Project)
	if err != nil {
		return job.Selection{}, err
	}
	s, err := p.situation(ctx, start, run)
	if err != nil {
		return job.Selection{}, err
	}
	err = e.Ledger.Update(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		work := workOf(run.Operation, run.Revision, start.Request)
		if run.Started, err = tx.Start(ledger.Run{ID: run.ID, Execution: start.Execution, Work: work, Started: tx.Now}); err != nil {
			return err
		}
		if s.Records, err = tx.Records(); err != nil || run.Operation != result.Apply {
			return err
		}
		return forgetDeparted(tx, s)
	})
	if err != nil {
		return job.Selection{}, err
	}
	selected := selection.Select(s)
	if run.Operation.OnlyReads() {
		selected.Parallel = e.window(ctx, job.PlanQueue, len(selected.Items))
	} else if selected.Parallel == 0 {
		selected.Parallel = e.window(ctx, job.MainQueue, len(selected.Items))
	}
	selected.Parallel = min(selected.Parallel, job.MaxParallel)
	if encoded, _ := json.Marshal(selected); len(encoded) > job.MaxSelection {
		return job.Selection{}, refuse(result.Failed.Because("The %d selected Targets have more dependencies than one run can hold.", len(selected.Items)).
			Then("Drop the dependencies that others imply, or take the Targets in parts with --target."))
	}
	return selected, nil
}

// window is the capacity of all workers together, where that matters.
func (e *Engine) window(ctx context.Context, queue job.Queue, items int) int {
	if items <= e.Capacity {
		return e.Capacity
	}
	return e.Capacity * max(e.Scheduler.Workers(ctx, queue), 1)
}

func workOf(op result.Operation, rev tree.Revision, r job.Request) digest.Digest {
	targets := slices.Compact(slices.Sorted(slices.Values(r.Targets)))
	return digest.Of([]digest.Digest{digest.Of(op), digest.Of(rev), digest.Of(targets), digest.Of(r.All)})
}

func (e *Engine) project(name target.Project) (*Project, error) {
	if p := e.Projects[name]; p != nil {
		return p, nil
	}
	return nil, refusal{wrongCall: true, Verdict: result.Failed.
		Because("This worker does not serve the project %q.", problem.Clip(string(name), 120)).
		Then("Start every worker with its --repo, or name another. %s", problem.Choose(string(name), slices.Sorted(maps.Keys(e.Projects))))}
}

// situation reads all that selection needs from Git, and fills in the run's revision and environment.
func (p *Project) situation(ctx context.Context, start job.Start, run *job.Run) (s selection.Situation, err error) {
	head, err := p.head(ctx)
	if errors.Is(err, git.ErrUnknownRef) {
		return s, refuse(result.Failed.Because("The repository has no branch %s.", p.main).
			Then("Fetch it, or name the main branch as main_branch in %s.", registry.SettingsFile))
	}
	if err != nil {
		return s, err
	}
	if run.Revision, err = p.resolve(ctx, start.Ref, head); err != nil {
		return s, err
	}
	base, err := p.base(ctx, start, run.Revision, head)
	if err != nil {
		return s, err
	}
	s = selection.Situation{Operation: start.Operation, Targets: start.Targets, All: start.All, Branch: base != run.Revision}
	s.Trees = func(rev tree.Revision) tree.Tree {
		files, _ := p.history.Files(ctx, rev) // Without them, a reason is only less exact.
		return files
	}
	if s.Pinned, err = p.catalog(ctx, run.Revision, start.Environment); err != nil {
		return s, err
	}
	if s.Pinned.Project != p.Name {
		return s, refuse(result.Failed.Because("This commit names the project %s, where the worker serves %s.", s.Pinned.Project, p.Name).
			Then("Keep the name: state keys and the ledger's records depend on it."))
	}
	run.Scope = s.Pinned.Scope
	if s.Head, err = p.otherCatalog(ctx, head, run.Environment); err != nil {
		return s, err
	}
	s.Base, err = p.otherCatalog(ctx, base, run.Environment)
	return s, err
}

func (p *Project) resolve(ctx context.Context, ref string, head tree.Revision) (tree.Revision, error) {
	if ref == "" {
		return head, nil
	}
	rev, err := p.history.Resolve(ctx, ref)
	if errors.Is(err, git.ErrUnknownRef) {
		return "", refusal{wrongCall: true, Verdict: result.Failed.Because("The repository has no branch, tag or commit %q.", problem.Clip(ref, 120)).
			Then("Check the spelling of --ref, and push the commit if the worker has its own clone.")}
	}
	return rev, err
}

// base is the commit itself if it is on main, and otherwise its merge base. Only Plan may leave main.
func (p *Project) base(ctx context.Context, start job.Start, rev, head tree.Revision) (tree.Revision, error) {
	onMain, err := p.contains(ctx, head, rev)
	switch {
	case onMain || err != nil && !errors.Is(err, git.ErrShallow):
		return rev, err
	case start.Operation != result.Plan:
		return "", cmp.Or(err, refuse(result.Blocked.Because("%s runs from %s only, and %s is not on it.", start.Operation, p.main, rev.Short()).
			Then("Merge it first. starter plan previews a branch.")))
	}
	if checkedOut, _ := p.repo.Head(ctx); checkedOut != rev {
		if known, err := p.repo.OnABranch(ctx, rev); !known {
			return "", cmp.Or(err, refuse(result.Blocked.Because("%s is on none of the repository's branches.", rev.Short()).
				Then("Push it to a branch, and plan again.")))
		}
	}
	return p.repo.MergeBase(ctx, rev, head)
}
