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
		Use: "resources", Short: "List the resources in the inventory, and who manages each", Args: cobra.NoArgs,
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
	cmd.Flags().StringVar(&f.Application, "app", "", "list only this application's resources")
	cmd.Flags().StringVar((*string)(&f.Type), "type", "", "list only resources of this type: native, delegated or external")
	cmd.Flags().StringVar(&f.Provider, "provider", "", "list only this provider's resources")
	return s.reach(cmd, true)
}
