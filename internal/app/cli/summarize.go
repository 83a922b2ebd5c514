package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pinion/internal/app/render"
	"pinion/internal/platform/mask"
	"pinion/internal/rules/change"
	"pinion/internal/rules/gate"
)

func (s *starter) summarize() *cobra.Command {
	return &cobra.Command{
		Use: "summarize PLAN.json", Short: "List the changes in the output of tofu show -json", Args: cobra.ExactArgs(1),
		RunE: action(func(_ context.Context, args []string) error {
			file := os.Stdin
			if args[0] != "-" {
				var err error
				if file, err = os.Open(args[0]); err != nil {
					return wrongCall{err}
				}
				defer file.Close()
			}
			plan, err := readPlan(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if s.json {
				return printJSON(plan)
			}
			page(os.Stdout).Changes(0, plan, render.Whole)
			fmt.Println(gate.Summary(plan, 0))
			return nil
		}),
	}
}

func readPlan(file *os.File) (change.Plan, error) {
	if info, err := file.Stat(); err == nil && info.Size() > change.MaxPlanSize {
		return change.Plan{}, change.ErrPlanTooLarge
	}
	// PowerShell saves a command's output as UTF-16, or with a byte order mark.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), change.MaxPlanSize+1))
	if err != nil {
		return change.Plan{}, err
	} else if len(data) > change.MaxPlanSize {
		return change.Plan{}, change.ErrPlanTooLarge
	}
	raw, err := change.Parse(data)
	if err != nil {
		return change.Plan{}, err
	}
	return change.Classify(raw, &mask.Set{})
}
