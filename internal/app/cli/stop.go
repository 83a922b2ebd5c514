package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func (s *starter) stop() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use: "stop TARGET", Short: "Interrupt what a Target is doing, even in the middle of a write", Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			name, err := s.oneTarget(args)
			if err != nil || name == "" {
				return cmp.Or(err, wrongCallf("name the Target to stop"))
			}
			access, err := s.reachLedger(ctx)
			if err != nil {
				return err
			}
			defer access.close()
			id := target.Scope{Project: access.scope.Project, Environment: cmp.Or(access.scope.Environment, target.DefaultEnvironment)}.ID(name)
			found, err := access.stop(ctx, job.Stop{ID: id, By: cmp.Or(strings.TrimSpace(by), client.Whoami())})
			switch {
			case err != nil:
				return err
			case found.Attempt == 0:
				return fmt.Errorf("%s has no open attempt in %s, so nothing was stopped: starter status shows what each Target is doing", name, id.Environment)
			case s.json:
				return printJSON(found)
			}
			effect := "It starts no further write."
			if found.Step != "" {
				effect = fmt.Sprintf("Its step %q is interrupted, once.", found.Step)
			}
			fmt.Printf("Attempt %d of %s was asked to stop. %s\nTo see how it ends: %s\n", found.Attempt, name, effect, result.StatusCommand.On(id).Line(s.reaching()))
			return nil
		}),
	}
	cmd.Flags().StringVar(&by, "by", "", "who stops it, for the record (default: user@host)")
	return s.reach(cmd, true)
}
