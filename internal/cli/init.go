package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/git"
	"pinion/internal/scaffold"
	"pinion/internal/target"
)

const nextOnGitHub = `Then, on GitHub: set the variables PINION_URL, PINION_SHA256 and TEMPORAL_ADDRESS, add Temporal's
credentials as secrets, and require the check "Plan result".`

type initialised struct {
	Written []string `json:"written"`
	Notes   []string `json:"notes,omitempty"`
}

func (s *starter) init() *cobra.Command {
	var github bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write pinion.yaml and a Target for each root, overwriting nothing", Args: cobra.NoArgs,
		RunE: action(func(context.Context, []string) error {
			if err := os.MkdirAll(s.repo, 0o755); err != nil {
				return err
			}
			top, err := s.top()
			if err != nil {
				return err
			}
			project := cmp.Or(s.project, scaffold.Name(filepath.Base(top), "infrastructure"))
			lacking, err := scaffold.For(git.WorkingTree(top), scaffold.Options{Project: target.Project(project), MainBranch: mainBranchOf(top), GitHub: github})
			if err != nil {
				return err
			}
			done := initialised{Written: []string{}, Notes: lacking.Notes}
			for _, file := range lacking.Files {
				if err := create(filepath.Join(top, file.Path), file.Content); err != nil {
					return err
				}
				done.Written = append(done.Written, file.Path)
			}
			if s.json {
				return printJSON(done)
			}
			done.print(top, github)
			return nil
		}),
	}
	cmd.Flags().StringVar(&s.project, "project", "", "the project's name (default: the folder's)")
	cmd.Flags().BoolVar(&github, "github", false, "also write the workflows Plan, Apply and Drift, and a README")
	return cmd
}

func (done initialised) print(top string, github bool) {
	for _, note := range done.Notes {
		fmt.Fprintln(page(os.Stderr), note)
	}
	if len(done.Written) == 0 {
		fmt.Printf("%s is set up already, so nothing was written. To check it: starter validate\n", top)
		return
	}
	next := "Then: starter plan --local"
	if github {
		next = nextOnGitHub
	}
	fmt.Printf("Wrote in %s:\n  %s\nRuns read only commits, so commit that to main. %s\n", top, strings.Join(done.Written, "\n  "), next)
}

// create fails on a file that exists, whatever the letter case on this disk.
func create(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// mainBranchOf is origin's default branch in a clone. Elsewhere it is main, or master as git init still makes it.
func mainBranchOf(top string) string {
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(top, ".git", name))
		return strings.TrimSpace(string(content))
	}
	if branch, cloned := strings.CutPrefix(read("refs/remotes/origin/HEAD"), "ref: refs/remotes/origin/"); cloned && target.ValidName(branch) {
		return branch
	}
	if read("HEAD") == "ref: refs/heads/master" {
		return "master"
	}
	return "main"
}
