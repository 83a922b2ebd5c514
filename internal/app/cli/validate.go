package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"pinion/internal/adapter/git"
	"pinion/internal/app/actions"
	"pinion/internal/app/scaffold"
	"pinion/internal/app/worker"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

type validation struct {
	target.Scope
	Outcome  result.Outcome `json:"outcome"`
	Targets  []validated    `json:"targets"`
	Metadata target.Values  `json:"metadata,omitempty"`
	Spec     target.Values  `json:"spec,omitempty"`
	Errors   problem.List   `json:"errors,omitempty"`
	Warnings problem.List   `json:"warnings,omitempty"`
}

type validated struct {
	registry.Target
	Environment target.Environment `json:"environment"`
}

func (s *starter) validate() *cobra.Command {
	var format, workflows bool
	cmd := &cobra.Command{
		Use: "validate", Short: "Check the declarations in the working tree", Args: cobra.NoArgs,
		RunE: action(func(context.Context, []string) error {
			top, err := s.top()
			if err != nil {
				return err
			}
			files := git.WorkingTree(top)
			var more problem.List
			if format {
				if more, err = scaffold.Unformatted(files); err != nil {
					return err
				}
			}
			if workflows {
				more = append(more, scaffold.Uncovered(files)...)
			}
			_, faults, err := worker.CompilePolicies(files)
			if more = append(more, faults...); err != nil {
				return err
			}
			registries, problems, err := s.readRegistries(files)
			if err != nil {
				return err
			} else if len(problems) > 0 {
				return s.printValidation(nil, validation{Outcome: result.Failed, Targets: []validated{}, Errors: append(problems, more...)})
			}
			return s.printValidation(registries, validationOf(registries, files, more))
		}),
	}
	cmd.Flags().StringVar(&s.env, "env", "", "check only this environment (default: all)")
	cmd.Flags().BoolVar(&format, "format", false, "also check the layout that tofu fmt gives")
	cmd.Flags().BoolVar(&workflows, "workflows", false, "also check that the workflows cover every root and environment")
	return cmd
}

// readRegistries reads that of --env or, without it, those of all environments.
func (s *starter) readRegistries(files tree.Tree) (registries []*registry.Registry, problems problem.List, _ error) {
	environments := []target.Environment{target.Environment(s.env)}
	if s.env == "" {
		settings, err := registry.ReadSettings(files) // Reading a registry reports what is wrong with them too.
		if environments = settings.Environments(files); len(environments) == 0 {
			return nil, withoutMatrix(settings, err), nil
		}
	}
	for _, env := range environments {
		r, err := registry.Read(files, env)
		if invalid := new(registry.InvalidError); errors.As(err, &invalid) {
			problems = append(problems, invalid.Problems...).Sorted()
		} else if err != nil {
			return nil, nil, err
		}
		registries = append(registries, r)
	}
	return registries, problems, nil
}

// withoutMatrix lists the problems of a repository whose matrix setting leads to no environment.
func withoutMatrix(settings registry.Settings, unread error) (problems problem.List) {
	if invalid, ok := errors.AsType[*registry.InvalidError](unread); ok {
		problems = invalid.Problems
	}
	problems.Add(problem.Place{File: registry.SettingsFile}, fmt.Sprintf("No environment has a matrix at %s.", settings.Matrix),
		"Write one there, or change the path under matrix. A path without {environment} needs valid YAML that sets metadata.environment.")
	return problems
}

// validationOf adds what stops only one Target in a run: a root that does not parse, or a playbook that is refused.
func validationOf(registries []*registry.Registry, files tree.Tree, more problem.List) validation {
	first := registries[0]
	v := validation{Scope: first.Scope, Outcome: result.Ready, Targets: []validated{}, Metadata: first.Metadata, Spec: first.Spec, Errors: more}
	if len(registries) > 1 {
		v.Environment, v.Metadata, v.Spec = "", nil, nil // Each environment has its own.
	}
	for _, r := range registries {
		v.Warnings = append(v.Warnings, r.Warnings...)
		for _, t := range r.Targets {
			refusals, warnings := t.PlaybookFindings(files)
			v.Errors, v.Warnings = append(append(v.Errors, t.Scan.Broken...), refusals...), append(v.Warnings, warnings...)
			v.Targets = append(v.Targets, validated{t, r.Environment})
		}
	}
	if v.Errors, v.Warnings = v.Errors.Sorted(), v.Warnings.Sorted(); len(v.Errors) > 0 {
		v.Outcome = result.Failed
	}
	return v
}

func (s *starter) printValidation(registries []*registry.Registry, v validation) (err error) {
	for _, warning := range v.Warnings {
		warning.Cause = "Warning: " + warning.Cause
		page(os.Stderr).Problems(problem.List{warning})
	}
	page(os.Stderr).Problems(v.Errors)
	if inActions() {
		s.stepLog().Annotate(actions.Error, "Check repository", v.Errors)
		s.stepLog().Annotate(actions.Warning, "Check repository", v.Warnings)
	}
	if s.json {
		err = printJSON(v)
	} else if len(v.Errors) == 0 {
		for _, r := range registries {
			page(os.Stdout).Registry(r)
			fmt.Printf("%s/%s is valid: %s.\n", r.Project, r.Environment, problem.Count(len(r.Targets), "Target"))
		}
	}
	if len(v.Errors) > 0 {
		fmt.Fprintf(os.Stderr, "The declarations have %s.\n", problem.Count(len(v.Errors), "error"))
		return exitFailed
	}
	return err
}
