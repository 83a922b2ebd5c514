package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/app/render"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

func (s *starter) show() *cobra.Command {
	var run string
	var planJSON bool
	cmd := &cobra.Command{
		Use: "show [TARGET]", Short: "Show a Target's full plan and logs, or a whole run",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			if len(args) == 1 && strings.Contains(args[0], "/") {
				run, args = args[0], nil
			}
			name, err := s.oneTarget(args)
			if err != nil {
				return err
			}
			src, err := s.reachLedger(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			q := job.Question{Scope: src.scope, RunKey: result.RunKey{Run: result.RunID(run)}, Target: name}
			switch {
			case name == "" && planJSON:
				return wrongCallf("--plan-json needs a Target")
			case name == "":
				return s.showRun(ctx, src, q)
			case planJSON:
				return showPlanJSON(ctx, src, q)
			}
			return s.showTarget(ctx, src, q)
		}),
	}
	cmd.Flags().StringVar(&run, "run", "", "the run's `ID` (default: the one that awaits an approval, or else the latest)")
	cmd.Flags().BoolVar(&planJSON, "plan-json", false, "print the plan as tofu show -json does, without its sensitive values")
	return s.reach(cmd, true)
}

func (s *starter) showRun(ctx context.Context, src ledgerAccess, q job.Question) error {
	q.Topic = job.RunTopic
	run, err := client.Ask[*result.Run](ctx, src.read, q)
	if err != nil {
		return err
	} else if run == nil {
		return fmt.Errorf("the ledger has no result of such a run of %s: it may still be running, and starter status shows its progress", q.Project)
	}
	if s.word(run); s.json {
		return printJSON(run)
	}
	s.page(os.Stdout).Run(*run, render.Whole)
	if len(run.Targets) > 0 {
		fmt.Println("  For a Target's logs, add --target and its name.")
	}
	return nil
}

func (s *starter) showTarget(ctx context.Context, src ledgerAccess, q job.Question) error {
	q.Topic = job.DetailTopic
	detail, err := client.Ask[*job.Detail](ctx, src.read, q)
	if err != nil {
		return err
	} else if detail == nil {
		return wrongCallf("the ledger has no such result for %s: starter status lists the Targets that it knows", q.Target)
	}
	if detail.Verdict, detail.Details = detail.Worded(s.reaching()), details(detail.Details, detail.Run, s.reaching()); s.json {
		return printJSON(detail)
	}
	s.page(os.Stdout).Detail(*detail)
	return nil
}

func showPlanJSON(ctx context.Context, src ledgerAccess, q job.Question) error {
	q.Topic = job.PlanTopic
	plan, err := client.Ask[job.PlanJSON](ctx, src.read, q)
	if err != nil {
		return err
	} else if plan == nil {
		return fmt.Errorf("the ledger has no such plan of %s: it keeps the JSON of a plan that changes something, up to 32 MiB", q.Target)
	}
	unpacked, err := plan.Open()
	if err == nil {
		_, err = io.Copy(jsonOutput(), io.MultiReader(unpacked, strings.NewReader("\n")))
	}
	return err
}
