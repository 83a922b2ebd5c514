package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

type resourceList struct {
	Resources []inventory.Resource `json:"resources"`
}

func (s *starter) resources() *cobra.Command {
	var f inventory.Filter
	cmd := &cobra.Command{
		Use: "resources", Short: "List what there is, and who manages it", Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			if f.Type != "" && !slices.Contains(inventory.Types(), f.Type) {
				return wrongCallf("there is no type %q. %s", f.Type, problem.Choose(string(f.Type), inventory.Types()))
			}
			src, err := s.reachLedger(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			f.Scope = src.scope
			for _, name := range s.targets {
				f.Targets = append(f.Targets, target.Name(name))
			}
			all, err := client.Ask[[]inventory.Resource](ctx, src.read, job.Question{Topic: job.ResourcesTopic, Scope: src.scope, Filter: f})
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(resourceList{all})
			}
			page(os.Stdout).Resources(all)
			return nil
		}),
	}
	cmd.Flags().StringVar(&f.Application, "app", "", "only this application's")
	cmd.Flags().StringVar((*string)(&f.Type), "type", "", "only native, delegated or external ones")
	cmd.Flags().StringVar(&f.Provider, "provider", "", "only this provider's")
	return s.reach(cmd, true)
}
