package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/adapter/git"
	"pinion/internal/app/scaffold"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

const nextOnGitHub = `Next:
1. Merge pinion.yaml and targets/ first. Pinion sees only what is committed.
2. Check with starter plan that nothing existing would be created again.
3. Write the URL and SHA-256 checksum of Pinion's archive in .github/actions/install-starter/action.yml.
4. On GitHub, set the variable TEMPORAL_ADDRESS, and add Temporal's credentials as secrets.
5. Merge the workflows last, since that runs the first Apply. Then require the check "Plan result".`

type initialised struct {
	Written []string `json:"written"`
	Notes   []string `json:"notes,omitempty"`
}

func (s *starter) init() *cobra.Command {
	var github bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write pinion.yaml and a Target for each root, overwriting nothing", Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			if err := os.MkdirAll(s.repo, 0o755); err != nil {
				return err
			}
			top, err := s.top()
			if err != nil {
				return err
			}
			project := cmp.Or(s.project, scaffold.Name(filepath.Base(top), "infrastructure"))
			options := scaffold.Options{Project: target.Project(project), MainBranch: "main", GitHub: github, Disk: os.DirFS(top)}
			// A folder that is no repository yet ignores nothing.
			if repo, err := git.Open(ctx, git.Source{Location: top}); err == nil {
				options.MainBranch = mainBranchOf(ctx, repo)
				if options.Ignored, err = repo.Ignored(ctx); err != nil {
					return err
				}
			}
			lacking, err := scaffold.For(git.WorkingTree(top), options)
			if err != nil {
				return err
			}
			done := initialised{Written: []string{}}
			for _, note := range lacking.Notes {
				done.Notes = append(done.Notes, note.String())
			}
			for _, file := range lacking.Files {
				if err := create(filepath.Join(top, file.Path), file.Content); err != nil {
					return err
				}
				done.Written = append(done.Written, file.Path)
			}
			if s.json {
				return printJSON(done)
			}
			printScaffold(top, done.Written, lacking.Notes, github)
			return nil
		}),
	}
	cmd.Flags().StringVar(&s.project, "project", "", "the project's name (default: the folder's)")
	cmd.Flags().BoolVar(&github, "github", false, "also write the workflows Plan, Apply and Drift, and a README")
	return cmd
}

// printScaffold puts the notes after the files, where a long list cannot push them off the screen.
func printScaffold(top string, written []string, notes []scaffold.Note, github bool) {
	if len(written) > 0 {
		fmt.Printf("Wrote in %s:\n  %s\n", top, strings.Join(shortened(written, "git status lists them all"), "\n  "))
	}
	for _, note := range notes {
		note.Items = shortened(note.Items, "see starter init --json, or a Target's own file")
		fmt.Fprintf(page(os.Stderr), "\n%s\n", note)
	}
	if len(notes) > 0 {
		fmt.Fprintln(os.Stderr)
	}
	plan := "starter plan --local"
	if settings, _ := registry.ReadSettings(git.WorkingTree(top)); settings.NamesEnvironments() { // For has read them.
		plan += " --env NAME"
	}
	switch {
	case len(written) == 0:
		fmt.Printf("There is nothing to add in %s, so nothing was written. To check it: starter validate\n", top)
	case github:
		fmt.Println(nextOnGitHub)
	case slices.ContainsFunc(notes, func(n scaffold.Note) bool { return !n.Routine }):
		fmt.Println("Act on the notes, and run starter validate. Then commit to the main branch, since Pinion sees only what is committed,\nand check that " + plan + " finds no changes.")
	case len(notes) > 0:
		fmt.Println("If the notes are right, commit these files to the main branch, since Pinion sees only what is committed.\nThen run: " + plan)
	default:
		fmt.Println("Commit these files to the main branch, since Pinion sees only what is committed. Then run: " + plan)
	}
}

func shortened(lines []string, rest string) []string {
	const most = 12
	if len(lines) <= most+1 {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more: %s", len(lines)-most, rest))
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

// mainBranchOf is origin's default branch in a clone. Elsewhere it is the first usual one that exists or, failing
// that, the one that is checked out.
func mainBranchOf(ctx context.Context, repo *git.Repository) string {
	pointer := func(file, prefix string) string {
		content, _ := os.ReadFile(filepath.Join(repo.CommonDir(), file)) // It need not exist.
		if branch, found := strings.CutPrefix(strings.TrimSpace(string(content)), "ref: "+prefix); found && target.ValidName(branch) {
			return branch
		}
		return ""
	}
	if branch := pointer("refs/remotes/origin/HEAD", "refs/remotes/origin/"); branch != "" {
		return branch
	}
	for _, usual := range []string{"main", "master", "trunk"} {
		if _, err := repo.Branch(ctx, usual); err == nil {
			return usual
		}
	}
	return cmp.Or(pointer("HEAD", "refs/heads/"), "main")
}
