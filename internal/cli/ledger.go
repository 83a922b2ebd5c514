package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/delivery"
	"pinion/internal/gate"
	"pinion/internal/git"
	"pinion/internal/host"
	"pinion/internal/job"
	"pinion/internal/problem"
	"pinion/internal/render"
	"pinion/internal/result"
	"pinion/internal/runs"
	"pinion/internal/target"
)

// source is where status and show get their answers.
type source struct {
	scope target.Scope
	read  runs.Pages
	// client is nil in local mode, which reads the ledger itself.
	client *runs.Client
	close  func()
}

func (s *starter) source(ctx context.Context) (src source, err error) {
	src.scope.Environment = target.Environment(s.env)
	if !s.local {
		if src.client, src.scope.Project, err = s.connect(ctx); err == nil {
			src.read, src.close = src.client.Read, src.client.Close
		}
		return src, err
	}
	dir, err := s.dir(ctx, s.location())
	if err != nil {
		return src, err
	}
	if src.scope.Project, err = s.projectName(); err != nil {
		p, err := delivery.OpenProject(ctx, git.Source{Location: s.location(), MirrorDir: dir.Mirrors(), Credentials: git.CredentialsFromEnv(os.Getenv)})
		if err != nil {
			return src, err
		}
		src.scope.Project = p.Name
	}
	l, err := host.OpenLedger(ctx, dir, s.dsn())
	if err != nil {
		return src, err
	}
	reader := delivery.Reader{Ledger: l, Running: func(context.Context, string) (bool, error) { return dir.Owned(), nil }}
	src.read, src.close = reader.Read, l.Close
	return src, nil
}

type standings struct {
	Project target.Project `json:"project"`
	Targets []job.Standing `json:"targets"`
}

func (s *starter) status() *cobra.Command {
	return s.reach(&cobra.Command{
		Use: "status [TARGET…]", Short: "Show how each Target stands", ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			src, err := s.source(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			all, err := runs.Ask[[]job.Standing](ctx, src.read, job.Question{Topic: job.StandingTopic, Scope: src.scope})
			if err != nil {
				return err
			}
			if all, err = named(all, append(args, s.targets...)); err != nil {
				return err
			}
			for i := range all {
				src.addAwaited(ctx, &all[i])
				all[i].Next = s.localise(all[i].Next)
			}
			if s.json {
				return printJSON(standings{src.scope.Project, all})
			}
			page(os.Stdout).Standings(src.scope.Project, all)
			return nil
		}),
	}, true)
}

// named keeps the given Targets or, given none, all.
func named(all []job.Standing, names []string) ([]job.Standing, error) {
	var known []string
	for _, t := range all {
		known = append(known, string(t.Target))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, wrongCallf("no Apply has come to a Target %q. %s", name, problem.Choose(name, known))
		}
	}
	return slices.DeleteFunc(all, func(t job.Standing) bool { return len(names) > 0 && !slices.Contains(names, string(t.Target)) }), nil
}

// addAwaited asks a running Target's slot, since the ledger does not know of approvals.
func (src source) addAwaited(ctx context.Context, t *job.Standing) {
	if t.Outcome != result.Running || src.client == nil {
		return
	}
	id := target.Scope{Project: src.scope.Project, Environment: t.Environment}.ID(t.Target)
	if status, err := src.client.SlotStatus(ctx, id); err == nil && status.Awaiting != nil {
		t.Awaiting = status.Awaiting
		t.Verdict = result.Pending.Because("It is waiting for an approval of %s: %s.", t.Awaiting.Plan, strings.Join(t.Awaiting.Because, "; ")).
			Then("For the plan: %s\nTo approve it: %s", gate.Show(id), gate.Approve(id, t.Awaiting.Digest))
	}
}

func (s *starter) show() *cobra.Command {
	var run string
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
			src, err := s.source(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			q := job.Question{Scope: src.scope, Run: result.RunID(run), Target: name}
			if name == "" {
				return s.showRun(ctx, src, q)
			}
			return s.showTarget(ctx, src, q)
		}),
	}
	cmd.Flags().StringVar(&run, "run", "", "the run's `ID` (default: the latest)")
	return s.reach(cmd, true)
}

func (s *starter) showRun(ctx context.Context, src source, q job.Question) error {
	q.Topic = job.RunTopic
	run, err := runs.Ask[*result.Run](ctx, src.read, q)
	if err != nil {
		return err
	} else if run == nil {
		return fmt.Errorf("the ledger has no result of such a run of %s: it may still be going on, and starter status shows how", q.Project)
	}
	if s.localiseRun(run); s.json {
		return printJSON(run)
	}
	page(os.Stdout).Run(*run, render.Whole)
	if len(run.Targets) > 0 {
		fmt.Println("  For a Target's logs, add --target and its name.")
	}
	return nil
}

func (s *starter) showTarget(ctx context.Context, src source, q job.Question) error {
	q.Topic = job.DetailTopic
	detail, err := runs.Ask[*job.Detail](ctx, src.read, q)
	if err != nil {
		return err
	} else if detail == nil {
		return wrongCallf("the ledger has no such result for %s: starter status lists the Targets that it knows", q.Target)
	}
	standing := job.Standing{Target: q.Target, Environment: detail.Environment, Verdict: detail.Verdict}
	src.addAwaited(ctx, &standing)
	detail.Verdict, detail.Awaiting = standing.Verdict, standing.Awaiting
	if s.localiseTarget(&detail.Target); s.json {
		return printJSON(detail)
	}
	page(os.Stdout).Detail(*detail)
	return nil
}
