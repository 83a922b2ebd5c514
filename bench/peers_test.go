package bench

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// bareLoop is the least that saves, shows and applies a plan for each Target.
func (repo *repository) bareLoop() {
	repo.bare("init", "plan -out saved", "show -json saved", "apply saved")
}

func (repo *repository) bare(commands ...string) {
	var group errgroup.Group
	group.SetLimit(repo.parallel)
	for _, target := range repo.targets {
		group.Go(func() error {
			for _, command := range commands {
				if _, err := repo.try(filepath.Join(repo.dir, "targets", target), "tofu", strings.Fields(command)...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	repo.must(group.Wait())
}

func (repo *repository) terragrunt(args ...string) {
	repo.run(repo.dir, "terragrunt", append([]string{"run", "--all", "--parallelism", fmt.Sprint(repo.parallel)}, args...)...)
}

// terragruntSaved does what Apply does: it saves each plan and its JSON, and applies those plans.
func (repo *repository) terragruntSaved() {
	plans := filepath.Join(repo.data, "plans")
	repo.terragrunt("--out-dir", plans, "--json-out-dir", filepath.Join(repo.data, "json"), "--", "plan")
	repo.terragrunt("--out-dir", plans, "--", "apply")
}

// terragruntFiltered applies what the last commit changed, with no saved plan.
func (repo *repository) terragruntFiltered() {
	repo.terragrunt("--filter", "[HEAD~1...HEAD]", "--", "apply", "-auto-approve")
}
