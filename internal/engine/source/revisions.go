package source

import (
	"cmp"
	"context"
	"errors"

	"pinion/internal/adapter/git"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// Situation reads all that selection needs from Git, and fills in the run's revision and environment.
func (p *Project) Situation(ctx context.Context, start job.Start, run *job.Run) (s selection.Situation, err error) {
	head, err := p.mainHead(ctx)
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
	run.Main, run.Branch = head, s.Branch
	s.Trees = func(rev tree.Revision) tree.Tree {
		files, _ := p.history.Files(ctx, rev) // Without them, a reason is only less exact.
		return files
	}
	if s.Pinned, err = p.Catalog(ctx, run.Revision, start.Environment); err != nil {
		return s, err
	}
	if s.Pinned.Project != p.Name {
		return s, result.Failed.Because("This commit names the project %s, where the worker serves %s.", s.Pinned.Project, p.Name).
			Then("Change project in pinion.yaml back: state keys and the ledger's records depend on it.").Err()
	}
	if run.Scope = s.Pinned.Scope; s.Branch {
		if run.Queued, err = p.Repo.OnlyUnder(ctx, forge.QueueBranches(p.Main), run.Revision); err != nil {
			return s, err
		}
		// Main's policies judge the branch. Its own would stop every Target once they are merged.
		if _, problems, err := p.Policies(ctx, run.Revision); len(problems) > 0 || err != nil {
			return s, cmp.Or[error](err, &registry.InvalidError{Problems: problems})
		}
	}
	if s.Head, err = p.OtherCatalog(ctx, head, run.Environment); err != nil {
		return s, err
	}
	s.Base, err = p.OtherCatalog(ctx, base, run.Environment)
	return s, err
}

func (p *Project) mainHead(ctx context.Context) (tree.Revision, error) {
	head, err := p.Head(ctx)
	if errors.Is(err, git.ErrUnknownRef) {
		return "", result.Failed.Because("The repository has no branch %s.", p.Main).
			Then("Fetch it, or name the main branch as main_branch in %s.", registry.SettingsFile).Err()
	}
	return head, err
}

func (p *Project) resolve(ctx context.Context, ref string, head tree.Revision) (tree.Revision, error) {
	if ref == "" {
		return head, nil
	}
	rev, err := p.history.Resolve(ctx, ref)
	if errors.Is(err, git.ErrUnknownRef) {
		return "", result.Failed.For(result.WrongCall, "The repository has no branch, tag or commit %q.", problem.Clip(ref, 120)).
			Then("Check the spelling of --ref, and push the commit if the worker has its own clone.").Err()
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
		return "", cmp.Or(err, result.Blocked.Because("%s runs from %s only, and %s is not on it.", start.Operation, p.Main, rev.Short()).
			Then("Merge it first. starter plan previews a branch.").Err())
	}
	if checkedOut, _ := p.Repo.Head(ctx); checkedOut != rev {
		if known, err := p.Repo.OnABranch(ctx, rev); !known {
			return "", cmp.Or(err, result.Blocked.Because("%s is on none of the repository's branches.", rev.Short()).
				Then("Push it to a branch, and plan again.").Err())
		}
	}
	return p.Repo.MergeBase(ctx, rev, head)
}

// Lineage places the pinned commit and the recorded ones in main's history.
func (p *Project) Lineage(ctx context.Context, pinned, tip tree.Revision, r record.Record) (record.Admission, error) {
	var failures error
	within := func(tip, rev tree.Revision) bool {
		found, err := p.contains(ctx, tip, rev)
		failures = errors.Join(failures, err)
		return found
	}
	a := record.Admission{Revision: pinned, Main: tip, Rewritten: r.Wrote != "" && !within(tip, r.Wrote)}
	switch {
	case !within(tip, pinned):
		// Main was rewritten under this run, and has the same Target at its head.
		a.Revision = tip
	case r.Revision != "" && pinned != tip && within(tip, r.Revision) && !within(pinned, r.Revision):
		a.Revision = r.Revision
	}
	return a, failures
}

// Authors lists those of what has changed in a Target since its last successful Apply.
func (p *Project) Authors(ctx context.Context, c gate.Case) ([]string, error) {
	from, to := c.Record().LastSuccess(), c.Run.Revision
	if from == to {
		return nil, nil
	}
	commits, err := p.commits.get([2]tree.Revision{from, to}, func() ([]tree.Commit, error) { return p.history.Commits(ctx, from, to) })
	return c.Catalog.Authors(c.Item.Name, commits), err
}

// FormerGuard is the Target's guard as of its last successful Apply. For a record that has none, that commit says.
func (p *Project) FormerGuard(ctx context.Context, c gate.Case) (approval.Guard, error) {
	r := c.Record()
	if kept := cmp.Or(r.Guard, c.Records[c.Item.Replaces].Guard); kept != nil {
		return *kept, nil
	}
	applied := cmp.Or(r.LastSuccess(), r.Revision)
	if applied == "" {
		return approval.Guard{}, nil
	}
	then, err := p.OtherCatalog(ctx, applied, cmp.Or(r.Left, c.Run.Environment))
	if errors.Is(err, git.ErrUnknownRef) {
		return approval.Guard{}, nil // It has left main's history, which takes an approval of its own.
	}
	for _, name := range []target.Name{c.Item.Name, c.Item.Renames} {
		if err == nil && then.Declares(name) {
			t, _ := then.Target(name)
			return t.Guard, nil
		}
	}
	return approval.Guard{}, err
}
