package workdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"pinion/internal/adapter/git"
	"pinion/internal/platform/process"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
)

// addedFiles matches the files that Pinion itself puts in a root.
const addedFiles = "zz_pinion_*"

// Checkout is the top of the checkout.
func (w *Workdir) Checkout() string { return filepath.Join(w.Dir, "checkout") }

// checkOut makes the private folder, and checks out the pinned commit.
func (w *Workdir) checkOut(ctx context.Context) (err error) {
	if err := w.checkConfinement(); err != nil {
		return err
	}
	if w.Dir, err = w.Worker.Own.Scratch(); err != nil {
		return err
	}
	p := w.Project
	if w.Access, err = w.access(); err != nil {
		return err
	}
	w.Secrets.Add(w.Access.Secrets...)
	snapshot, err := p.Repo.Snapshot(ctx, w.Run.Revision)
	if err != nil {
		return err
	}
	coverage := w.Catalog.Coverage[w.Target.Name]
	spec := git.CheckoutSpec{Needs: coverage.Needs, MainBranch: p.Main, Ignore: []string{addedFiles}}
	anything := coverage.Unresolved != "" && len(w.Target.Watch) == 0
	if anything {
		spec.Needs = []string{"."}
	}
	if err = w.write(ctx, snapshot, spec); err == nil {
		return w.setApart()
	} else if !errors.As(err, new(*git.UnavailableError)) {
		return err
	}
	v := result.Blocked.Because("%s", problem.Sentence(err))
	if anything {
		v = v.Then("%s may read any file. Make this file available or, if it is not needed, list the files that are needed under watch.", coverage.Unresolved)
	}
	return v.Err()
}

// beforeTimeout ends a command that hangs, and is far beyond any that only renders files.
const beforeTimeout = 30 * time.Minute

// runBefore runs the Target's before commands, and resolves a root that only its checkout shows.
func (w *Workdir) runBefore(ctx context.Context) error {
	t := w.Target
	for _, command := range t.Before {
		if err := w.runCommand(ctx, command); err != nil {
			return result.Failed.Because("The command %s at %s %s", command.Words[0], command.At, problem.Clip(w.Secrets.String(err.Error()), MaxReason/2)).
				ThenRun(result.Show(w.ID()), "It runs at the top of a fresh checkout: try it there. For the log:").Err()
		}
	}
	if !t.NeedsCheckout() {
		return nil
	}
	seen, err := w.Catalog.InCheckout(*t, w.Files(w.Checkout()))
	if invalid, ok := errors.AsType[*registry.InvalidError](err); ok {
		return gate.Faulty(invalid.Problems[0]).Err()
	} else if err == nil {
		w.Target = seen
	}
	return err
}

func (w *Workdir) runCommand(ctx context.Context, command registry.Command) error {
	ctx, cancel := context.WithTimeout(ctx, beforeTimeout)
	defer cancel()
	said := &Transcript{}
	exit, err := process.Run(ctx, process.Command{
		Path: command.Words[0], Args: command.Words[1:], Dir: w.Checkout(), Output: io.MultiWriter(w.Log, said), Grace: time.Second, Expendable: true, Box: w.Box,
		Env: w.Env.With(process.Env{
			"PINION_PROJECT": string(w.Run.Project), "PINION_ENVIRONMENT": string(w.Run.Environment),
			"PINION_TARGET": string(w.Target.Name), "PINION_ROOT": w.Target.Root,
		}),
	})
	switch lines := strings.Split(strings.TrimSpace(w.Secrets.String(said.Take())), "\n"); {
	case err != nil:
		return fmt.Errorf("did not start: %w.", err)
	case exit.Interrupted:
		return fmt.Errorf("did not end within %s.", beforeTimeout)
	case !exit.OK():
		return fmt.Errorf("ended with status %d: %s", exit.Code, strings.Join(lines[max(len(lines)-5, 0):], "\n"))
	}
	return nil
}
