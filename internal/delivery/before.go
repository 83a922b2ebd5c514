package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"pinion/internal/gate"
	"pinion/internal/git"
	"pinion/internal/problem"
	"pinion/internal/process"
	"pinion/internal/registry"
	"pinion/internal/result"
)

// beforeTimeout ends a command that hangs, and is far beyond any that only renders files.
const beforeTimeout = 30 * time.Minute

// runBefore runs the Target's before commands, and resolves a root that only its checkout shows.
func (b *bench) runBefore(ctx context.Context) error {
	t := b.target
	for _, command := range t.Before {
		if err := b.runCommand(ctx, command); err != nil {
			return refuse(result.Failed.Because("The command %s at %s %s", command.Words[0], command.At, problem.Clip(b.secrets.String(err.Error()), maxReason/2)).
				Then("It runs at the top of a fresh checkout: try it there. For the log: %s", gate.Show(b.ID())))
		}
	}
	if !t.NeedsCheckout() {
		return nil
	}
	seen, err := b.Catalog.InCheckout(*t, git.Files(b.checkout()))
	if invalid, ok := errors.AsType[*registry.InvalidError](err); ok {
		return refuse(gate.Faulty(invalid.Problems[0]))
	} else if err == nil {
		b.target = seen
	}
	return err
}

func (b *bench) runCommand(ctx context.Context, command registry.Command) error {
	ctx, cancel := context.WithTimeout(ctx, beforeTimeout)
	defer cancel()
	said := &transcript{}
	exit, err := process.Run(ctx, process.Command{
		Path: command.Words[0], Args: command.Words[1:], Dir: b.checkout(), Output: io.MultiWriter(b.log, said), Grace: time.Second, Expendable: true,
		Env: b.env.With(process.Env{
			"PINION_PROJECT": string(b.Run.Project), "PINION_ENVIRONMENT": string(b.Run.Environment),
			"PINION_TARGET": string(b.target.Name), "PINION_ROOT": b.target.Root,
		}),
	})
	switch lines := strings.Split(strings.TrimSpace(b.secrets.String(said.take())), "\n"); {
	case err != nil:
		return fmt.Errorf("did not start: %w.", err)
	case exit.Interrupted:
		return fmt.Errorf("did not end within %s.", beforeTimeout)
	case !exit.OK():
		return fmt.Errorf("ended with status %d: %s", exit.Code, strings.Join(lines[max(len(lines)-5, 0):], "\n"))
	}
	return nil
}
