package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"pinion/internal/registry"
	"pinion/internal/target"
)

const firstTarget = `# Each folder under targets/ is one OpenTofu root. This one needs no cloud.
resource "terraform_data" "greeting" {
  input = "Hello from Pinion"
}

output "greeting" {
  value = terraform_data.greeting.output
}
`

type scaffold struct {
	Written []string `json:"written"`
}

func (s *starter) init() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Write pinion.yaml and a first Target, overwriting nothing", Args: cobra.NoArgs,
		RunE: action(func(context.Context, []string) error {
			if err := os.MkdirAll(s.repo, 0o755); err != nil {
				return err
			}
			top, err := s.top()
			if err != nil {
				return err
			}
			done, err := scaffoldIn(top, cmp.Or(s.project, projectFor(top)))
			switch {
			case err != nil:
				return err
			case s.json:
				return printJSON(done)
			case len(done.Written) == 0:
				fmt.Printf("%s is set up already, so nothing was written. To check it: starter validate\n", top)
			default:
				fmt.Printf("Wrote %s in %s.\nRuns read only commits, so commit that to main. Then: starter plan --local\n", strings.Join(done.Written, " and "), top)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&s.project, "project", "", "the project's name (default: the folder's)")
	return cmd
}

func projectFor(dir string) string {
	name := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(filepath.Base(dir), "-"), "-")
	if !target.ValidName(name) {
		return "infrastructure"
	}
	return name
}

func scaffoldIn(top, project string) (scaffold, error) {
	missing := func(name string) bool {
		_, err := os.Lstat(filepath.Join(top, name))
		return errors.Is(err, fs.ErrNotExist)
	}
	done := scaffold{Written: []string{}}
	write := func(name, content string) error {
		path := filepath.Join(top, name)
		done.Written = append(done.Written, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	if !missing(registry.SettingsFile) || !missing("pinion.yml") {
		return done, nil
	}
	err := write(registry.SettingsFile, "project: "+project+"\n"+mainBranchOf(top))
	if err == nil && missing(registry.TargetsDir) {
		err = write(registry.TargetsDir+"/hello/main.tf", firstTarget)
	}
	return done, err
}

// mainBranchOf is the setting for a checkout whose branch is master, as git init still makes it.
func mainBranchOf(top string) string {
	if head, _ := os.ReadFile(filepath.Join(top, ".git", "HEAD")); strings.TrimSpace(string(head)) == "ref: refs/heads/master" {
		return "main_branch: master\n"
	}
	return ""
}
