package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/query"
	"pinion/internal/engine/source"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// ledgerAccess is the way to the ledger: through a worker or, in local mode, directly.
type ledgerAccess struct {
	scope target.Scope
	read  client.Pages
	stop  func(context.Context, job.Stop) (job.Stopping, error)
	close func()
}

func (s *starter) reachLedger(ctx context.Context) (ledgerAccess, error) {
	scope := target.Scope{Project: target.Project(s.project), Environment: target.Environment(s.env)}
	if !s.local {
		conn, project, err := s.connect(ctx)
		if scope.Project = project; err != nil {
			return ledgerAccess{}, err
		}
		return ledgerAccess{scope, conn.Read, conn.Stop, conn.Close}, nil
	}
	dir, err := s.dir(ctx, s.location())
	if err != nil {
		return ledgerAccess{}, err
	}
	env, err := s.programEnv()
	if err != nil {
		return ledgerAccess{}, err
	}
	// With a project's name, the ledger can be read without its repository. Status then says that main is not known.
	projects := source.Projects{}
	p, unopened := worker.OpenProject(ctx, s.location(), dir, env)
	if unopened == nil {
		projects[p.Name], scope.Project = p, cmp.Or(scope.Project, p.Name)
	} else if scope.Project, err = s.projectName(); err != nil {
		return ledgerAccess{}, unopened
	}
	l, err := worker.OpenLedger(ctx, dir, s.dsn())
	if err != nil {
		return ledgerAccess{}, err
	}
	reader := query.Reader{Ledger: l, Projects: projects, Running: func(context.Context, string) (bool, error) { return dir.Owned(), nil }}
	return ledgerAccess{scope, reader.Read, (&attempt.Attempts{Ledger: l}).Stop, l.Close}, nil
}

type statuses struct {
	Project target.Project     `json:"project"`
	Targets []job.TargetStatus `json:"targets"`
	// Environments is left out for a project that has only the default one, and while main cannot be read.
	Environments []job.EnvironmentStatus `json:"environments,omitempty"`
}

func (s *starter) status() *cobra.Command {
	return s.reach(&cobra.Command{
		Use: "status [TARGET…]", Short: "Show the status of each Target and each environment", ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			src, err := s.reachLedger(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			all, err := client.Ask[[]job.TargetStatus](ctx, src.read, job.Question{Topic: job.StatusTopic, Scope: src.scope})
			if err != nil {
				return err
			}
			if all, err = named(all, append(args, s.targets...)); err != nil {
				return err
			}
			for i := range all {
				all[i].Verdict = all[i].Worded(s.reaching())
			}
			var environments []job.EnvironmentStatus
			// Each Target says so if main cannot be read.
			if len(args)+len(s.targets) == 0 && !slices.ContainsFunc(all, func(t job.TargetStatus) bool { return t.Cause == result.MainNotKnown }) {
				if environments, err = client.Ask[[]job.EnvironmentStatus](ctx, src.read, job.Question{Topic: job.PipelineTopic, Scope: src.scope}); err != nil {
					fmt.Fprintf(os.Stderr, "Warning: the status of the environments could not be read. %s\n", problem.Sentence(err))
				}
			}
			for i := range environments {
				environments[i].Verdict = environments[i].Worded(s.reaching())
			}
			if s.json {
				return printJSON(statuses{src.scope.Project, all, environments})
			}
			if page(os.Stdout).Statuses(src.scope.Project, all); len(environments) > 0 {
				fmt.Println()
				page(os.Stdout).Pipeline(environments)
			}
			return nil
		}),
	}, true)
}

// named keeps the given Targets or, given none, all.
func named(all []job.TargetStatus, names []string) ([]job.TargetStatus, error) {
	var known []string
	for _, t := range all {
		known = append(known, string(t.Target))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, wrongCallf("neither main nor the ledger has a Target %q. %s", name, problem.Choose(name, known))
		}
	}
	return slices.DeleteFunc(all, func(t job.TargetStatus) bool { return len(names) > 0 && !slices.Contains(names, string(t.Target)) }), nil
}
