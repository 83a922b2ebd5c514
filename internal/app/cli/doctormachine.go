package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"pinion/internal/adapter/ansible"
	"pinion/internal/adapter/git"
	"pinion/internal/adapter/tofu"
	"pinion/internal/adapter/vault"
	"pinion/internal/platform/process"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

// examineMachine checks what only a worker needs, whether it stays up or runs for one command.
func (s *starter) examineMachine(ctx context.Context) []finding {
	need := s.needs()
	programs := []requirement{
		{"temporal", "temporalio-cli", "--version", "--local and worker --dev", s.local},
		{"git", "git", "--version", "every checkout", s.local},
		{"tofu", "opentofu", "--version", "OpenTofu roots", need.tofu},
		{"ansible-playbook", "ansible-core", "--version", "playbooks", need.playbooks},
		{"ssh", "openssh", "-V", "playbooks", need.playbooks},
	}
	if need.terraform || len(tofu.Programs(target.TerraformEngine)) > 0 {
		programs = append(programs, requirement{"terraform", "terraform", "--version", "engine: terraform", need.terraform})
	}
	tools := make([]finding, len(programs))
	var secrets finding
	var all sync.WaitGroup
	for i, p := range programs {
		all.Go(func() { tools[i] = p.examine(ctx) })
	}
	all.Go(func() { secrets = examineVault(ctx, need.vault) })
	all.Wait()
	return append(tools, secrets, examineConfinement())
}

// needs are what this machine must have. Without --local, the work is done on the workers' machines.
type needs struct{ tofu, terraform, playbooks, vault bool }

func (s *starter) needs() (n needs) {
	if !s.local {
		return n
	}
	r, err := registry.Read(git.WorkingTree(s.location()), target.Environment(s.env))
	if err != nil {
		return needs{tofu: true} // The repository's own faults are for validate.
	}
	for _, t := range r.Targets {
		n.tofu = n.tofu || t.Mode.RunsOpenTofu() && t.Engine != target.TerraformEngine
		n.terraform = n.terraform || t.Engine == target.TerraformEngine
		n.playbooks = n.playbooks || len(t.Playbooks) > 0
		n.vault = n.vault || len(t.Secrets) > 0 || t.Encryption != nil || t.SSH.Key != target.Credential{}
	}
	return n
}

type requirement struct {
	program, condaPackage, versionFlag, purpose string
	needed                                      bool
}

func (r requirement) examine(ctx context.Context) finding {
	f := finding{r.program, warned, "Not on PATH. It is needed for " + r.purpose + ".",
		"Install it if this machine does that work; conda-forge has it as " + r.condaPackage + "."}
	if r.needed {
		f.Status = failed
	}
	path, err := process.Find(r.program, r.condaPackage)
	if engine := target.Engine(r.program); err != nil && (engine == target.TofuEngine || engine == target.TerraformEngine) {
		if numbered := tofu.Programs(engine); len(numbered) > 0 {
			path, err = numbered[0], nil
		}
	}
	if err != nil {
		return f
	}
	var said strings.Builder
	env, _ := process.Allowed(os.Environ(), nil) // It refuses only names that are passed.
	env["CHECKPOINT_DISABLE"] = "1"              // Terraform would ask its vendor for a newer version.
	if r.program == "ansible-playbook" {
		version, err := ansible.CheckVersion(ctx, env)
		if err != nil {
			f.Detail = problem.Sentence(err)
			return f
		}
		return finding{Name: r.program, Status: passed, Detail: "ansible-core " + version}
	}
	ended, err := process.Run(ctx, process.Command{Path: path, Args: []string{r.versionFlag}, Env: env, Output: &said, Grace: time.Second, Expendable: true})
	first, _, _ := strings.Cut(strings.TrimSpace(said.String()), "\n")
	if err != nil || !ended.OK() {
		f.Detail = fmt.Sprintf("%s %s fails, saying %.200q.", path, r.versionFlag, first)
		return f
	}
	return finding{Name: r.program, Status: passed, Detail: cmp.Or(versionLine.FindString(said.String()), first)}
}

// versionLine passes over the warnings that a program may print first.
var versionLine = regexp.MustCompile(`(?m)^[A-Za-z].*\d\.\d.*$`)

func examineVault(ctx context.Context, needed bool) finding {
	secrets, err := vault.FromEnv(os.Getenv)
	switch {
	case err != nil:
		return failedCheck("vault", err, "Change that VAULT_ or PINION_VAULT_ variable in the worker's environment, and run starter doctor again.")
	case secrets == nil && needed:
		return finding{"vault", failed, "The repository declares secrets, and VAULT_ADDR is not set.", "Set VAULT_ADDR, and VAULT_TOKEN or a login method."}
	case secrets == nil:
		return finding{Name: "vault", Status: unchecked, Detail: "VAULT_ADDR is not set here. A worker needs it only for Targets that use secrets."}
	}
	defer secrets.Close()
	if err := secrets.Check(ctx); err != nil {
		return failedCheck("vault", err, "")
	}
	return finding{Name: "vault", Status: passed, Detail: "It is unsealed, and accepts these credentials."}
}
