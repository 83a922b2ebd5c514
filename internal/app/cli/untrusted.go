package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"pinion/internal/adapter/git"
	"pinion/internal/adapter/tofu"
	"pinion/internal/platform/process"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

const liveMissing = "The live Plan is missing: with no credentials and no state, no change was previewed and no permission checked."

// inspection is a Plan of a commit that is not trusted. It reaches no server, ledger, secret or state.
type inspection struct {
	repo     *git.Repository
	snapshot *git.Snapshot
	pinned   *selection.Catalog
	scratch  string
	cache    *tofu.Cache
}

func (o *operation) inspect(ctx context.Context, request job.Request) (run result.Run, err error) {
	if o.detach || len(o.passEnv) > 0 {
		return run, wrongCallf("--untrusted starts no run and passes on no variable, so it cannot be used with --detach or --pass-env")
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	top, err := o.top()
	if err != nil {
		return run, err
	}
	var in inspection
	if in.repo, err = git.Open(ctx, git.Source{Location: top}); err != nil {
		return run, err
	}
	if run.Revision, err = in.repo.Resolve(ctx, cmp.Or(request.Ref, "HEAD")); errors.Is(err, git.ErrUnknownRef) {
		return run, wrongCall{err}
	} else if err != nil {
		return run, err
	}
	run.Operation, run.Warnings = result.Plan, []string{liveMissing}
	in.snapshot, in.pinned, err = in.catalog(ctx, run.Revision, request.Environment)
	if invalid := new(registry.InvalidError); errors.As(err, &invalid) {
		run.Problems, run.Verdict = invalid.Problems, result.Failed.Because("The declarations have %s.", problem.Count(len(invalid.Problems), "error"))
		return run, nil
	} else if err != nil {
		return run, err
	}
	selected := in.choose(ctx, request)
	if run.Scope = in.pinned.Scope; selected.Verdict.Stops() {
		run.Verdict, run.WrongCall = selected.Verdict, selected.Verdict.Cause == result.WrongCall
		return run, nil
	}
	if in.scratch, err = os.MkdirTemp("", "pinion-untrusted-"); err != nil {
		return run, err
	}
	defer os.RemoveAll(in.scratch)
	in.cache = tofu.NewCache(filepath.Join(in.scratch, "providers"))
	for _, item := range selected.Items {
		run.Targets = append(run.Targets, in.target(ctx, item))
	}
	run.Reason = selected.WhyNone
	run.Conclude()
	run.Reason = "Validated only, with no live Plan. " + run.Reason
	o.logTargets(ctx, nil, &run)
	return run, ctx.Err()
}

func (in *inspection) catalog(ctx context.Context, rev tree.Revision, env target.Environment) (*git.Snapshot, *selection.Catalog, error) {
	snapshot, err := in.repo.Snapshot(ctx, rev)
	if err != nil {
		return nil, nil, err
	}
	catalog, err := selection.NewCatalog(nil, snapshot, rev, env)
	return snapshot, catalog, err
}

// choose selects what differs from the merge base or, where there is none to compare with, everything.
func (in *inspection) choose(ctx context.Context, request job.Request) job.Selection {
	base := in.base(ctx)
	selected := selection.Select(selection.Situation{
		Operation: result.Plan, Targets: request.Targets, All: request.All, Branch: true, Pinned: in.pinned, Head: base, Base: base,
	})
	for i, item := range selected.Items {
		if base == nil && !item.Forced {
			selected.Items[i].Because = "there is no merge base to compare with"
		} else if item.Because == "" {
			selected.Items[i].Because = "it takes an input from a selected Target"
		}
	}
	return selected
}

// base is nil for a commit on main, a shallow checkout, and a merge base without valid declarations.
func (in *inspection) base(ctx context.Context) *selection.Catalog {
	settings, _ := registry.ReadSettings(in.snapshot) // The catalog has read them.
	main, err := in.repo.Branch(ctx, settings.MainBranch)
	if err != nil {
		main, _ = in.repo.Resolve(ctx, "origin/"+settings.MainBranch)
	}
	if main == "" {
		return nil
	}
	rev, err := in.repo.MergeBase(ctx, in.pinned.Revision, main)
	if err != nil || rev == in.pinned.Revision {
		return nil
	}
	_, base, _ := in.catalog(ctx, rev, in.pinned.Environment)
	return base
}

func (in *inspection) target(ctx context.Context, item job.Item) result.Target {
	t, _ := in.pinned.Target(item.Name)
	verdict := result.Ready.Because("It is valid. The live Plan is missing.")
	if len(t.Before) > 0 {
		verdict = result.Ready.Because("Only its declaration is valid: its before commands do not run for a commit that is not trusted. The live Plan is missing.")
	} else if err := in.validate(ctx, t); err != nil {
		verdict = result.Failed.Because("%s", problem.Sentence(err))
	}
	done := job.Work{Run: job.Run{Revision: in.pinned.Revision}, Item: item, Declaration: t.Declaration}.Result(verdict)
	done.Deferred, done.Steps = true, []result.Step{result.NewStep(result.Validate, verdict)}
	return done
}

func (in *inspection) validate(ctx context.Context, t *registry.Target) error {
	if !t.Mode.RunsOpenTofu() {
		return nil
	}
	dir, err := os.MkdirTemp(in.scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	checkout, coverage := filepath.Join(dir, "checkout"), in.pinned.Coverage[t.Name]
	if err := os.Mkdir(checkout, 0o700); err != nil {
		return err
	}
	if err := in.snapshot.Checkout(ctx, checkout, git.CheckoutSpec{Needs: coverage.Needs}); err != nil {
		return err
	}
	env, _ := process.Allowed(os.Environ(), nil) // Only a name to pass can be refused.
	env["HOME"] = dir                            // The real one holds logins to clouds and registries.
	if t.NeedsCheckout() {
		if t, err = in.pinned.InCheckout(*t, git.Files(checkout)); err != nil {
			return err
		}
	}
	root, err := tofu.Open(ctx, tofu.Setup{
		Checkout: checkout, Dir: t.Root, Scratch: dir, Env: env, FetchEnv: process.Env{"GIT_TERMINAL_PROMPT": "0", "GIT_SSH_COMMAND": "ssh -o BatchMode=yes"},
		Engine: t.Engine, Version: t.Version, Backend: tofu.Backend{Backend: t.Backend}, VarFiles: t.VarFiles, Variables: t.RootVariables(nil),
		Cache: in.cache, Scan: t.Scan, Log: io.Discard,
	})
	if err != nil {
		return fmt.Errorf("%s: %w", t.Root, err)
	}
	return root.Validate(ctx)
}
