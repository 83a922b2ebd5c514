package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pinion/internal/adapter/git"
	"pinion/internal/app/client"
	"pinion/internal/app/render"
	"pinion/internal/rules/job"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// starter holds the flags of whichever of its commands is run.
type starter struct {
	workFlags
	temporal           client.Settings
	repo, project, env string
	local, json        bool
	targets            []string
	// flags are the running command's.
	flags *pflag.FlagSet
}

// Starter runs the command starter, and returns its exit status.
func Starter() int {
	s := &starter{}
	root := &cobra.Command{
		Use: "starter", Short: "Plan and apply the infrastructure that a Git repository declares",
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { s.flags = cmd.Flags(); return s.check() },
		RunE:              func(cmd *cobra.Command, _ []string) error { return errors.Join(cmd.Help(), exitWrongCall) },
	}
	root.PersistentFlags().StringVar(&s.repo, "repo", ".", "`path` of the repository; with --local, also a URL")
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print one JSON document")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		s.operation(result.Plan, "Preview what a commit would change"),
		s.operation(result.Apply, "Apply main to every Target that is not up to date"),
		s.promote(),
		s.operation(result.Drift, "Compare main with the real infrastructure, and find objects that no Target manages"),
		s.operation(result.Deploy, "Release serverless services, without changing infrastructure"),
		s.operation(result.Destroy, "Tear down the ephemeral Targets, each after an approval"),
		s.decision(job.ApproveSignal, "Approve a Target's plan that is waiting for an approval"),
		s.decision(job.RejectSignal, "Reject a Target's plan that is waiting for an approval"),
		s.stop(), s.unlock(), s.status(), s.show(), s.logs(), s.history(), s.resources(), s.validate(), s.summarize(), s.init(), s.doctor(),
	)
	return execute(root)
}

// page is where text goes, with this command's flags in those that it suggests.
func (s *starter) page(f *os.File) render.Page {
	p := page(f)
	p.Flags = s.reaching()
	return p
}

// reach adds the flags of a command that needs a worker, standing or local.
func (s *starter) reach(cmd *cobra.Command, local bool) *cobra.Command {
	f := cmd.Flags()
	f.StringVar(&s.env, "env", "", "the environment; a run needs it with a matrix, or if no Target is in default")
	f.StringVar(&s.project, "project", "", "the project (default: from pinion.yaml in --repo)")
	f.StringArrayVar(&s.targets, "target", nil, "a Target's `name`")
	if local {
		f.BoolVar(&s.local, "local", false, "use no server: run Temporal and a worker for this one command")
		s.add(f)
	}
	temporalFlags(f, &s.temporal)
	_ = cmd.RegisterFlagCompletionFunc("target", s.completeTargets) // It fails only for an unknown flag.
	return cmd
}

// check refuses flags that would be ignored, since local mode is never a silent choice.
func (s *starter) check() (err error) {
	local := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(workFlags).add(local)
	s.flags.Visit(func(f *pflag.Flag) {
		switch {
		case !s.local && local.Lookup(f.Name) != nil:
			err = wrongCallf("--%s is a worker's setting: add --local, or give it to the worker", f.Name)
		case s.local && (f.Name == "address" || f.Name == "detach"):
			err = wrongCallf("--local runs its own server for this one command, so it cannot be used with --%s", f.Name)
		}
	})
	for _, name := range append([]string{s.env, s.project}, s.targets...) {
		if name != "" && !target.ValidName(name) {
			return wrongCallf("%q cannot be a name. %s", name, target.NameRule)
		}
	}
	return err
}

// top is the top of the working tree that holds --repo.
func (s *starter) top() (string, error) {
	dir, err := filepath.Abs(s.repo)
	if info, missing := os.Stat(dir); err != nil || missing != nil || !info.IsDir() {
		return "", wrongCallf("--repo must be a folder on this machine for this command")
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		for _, mark := range []string{registry.SettingsFile, "pinion.yml", ".git"} {
			if _, err := os.Lstat(filepath.Join(at, mark)); err == nil {
				return at, nil
			}
		}
	}
	return dir, nil
}

// projectName comes from --project, or from the working tree.
func (s *starter) projectName() (target.Project, error) {
	if s.project != "" {
		return target.Project(s.project), nil
	}
	top, err := s.top()
	if err != nil {
		return "", err
	}
	settings, err := registry.ReadSettings(git.WorkingTree(top))
	if settings.Project == "" {
		return "", fmt.Errorf("the project is not known: run this in its repository, or give --repo or --project\n%w", err)
	}
	return settings.Project, nil
}

// oneTarget is named by an argument or by --target. It is "" if neither is given.
func (s *starter) oneTarget(args []string) (target.Name, error) {
	switch names := slices.Concat(args, s.targets); {
	case len(names) == 0:
		return "", nil
	case len(names) > 1:
		return "", wrongCallf("name only one Target")
	case !target.ValidName(names[0]):
		return "", wrongCallf("%q cannot be a name. %s", names[0], target.NameRule)
	default:
		return target.Name(names[0]), nil
	}
}

func (s *starter) completeTargets(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if top, err := s.top(); err == nil {
		if r, err := registry.Read(git.WorkingTree(top), target.Environment(s.env)); err == nil {
			for _, name := range r.Names() {
				names = append(names, string(name))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (s *starter) connect(ctx context.Context) (*client.Client, target.Project, error) {
	project, err := s.projectName()
	if err != nil {
		return nil, "", err
	}
	conn, err := client.Connect(ctx, s.temporal)
	return conn, project, err
}
