package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pinion/internal/adapter/ansible"
	"pinion/internal/adapter/git"
	"pinion/internal/adapter/tofu"
	"pinion/internal/adapter/vault"
	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/platform/process"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

// doctorTimeout bounds all the checks together. It outlasts a query that first waits for a dead worker.
const doctorTimeout = 12 * time.Second

// health is how one check ended. Only failed fails the command.
type health string

const (
	passed    health = "ok"
	warned    health = "warning"
	failed    health = "failed"
	unchecked health = "unchecked"
)

type finding struct {
	Name   string `json:"name"`
	Status health `json:"status"`
	Detail string `json:"detail"`
	Next   string `json:"next,omitempty"`
}

type diagnosis struct {
	OK     bool      `json:"ok"`
	Checks []finding `json:"checks"`
}

// failedCheck takes an empty next to mean that the error has its remedy on its second line.
func failedCheck(name string, err error, next string) finding {
	cause := err.Error()
	if next == "" {
		cause, next, _ = strings.Cut(cause, "\n")
	}
	return finding{name, failed, strings.Join(strings.Fields(cause), " "), next}
}

func (s *starter) doctor() *cobra.Command {
	var onWorker bool
	cmd := s.reach(&cobra.Command{
		Use: "doctor", Short: "Check that Temporal, the workers and the ledger can be reached, or check a worker's machine", Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) (err error) {
			d := s.diagnose(ctx, onWorker)
			if s.json {
				err = printJSON(d)
			} else {
				d.print()
			}
			if err == nil && !d.OK {
				return exitFailed
			}
			return err
		}),
	}, true)
	cmd.Flags().BoolVar(&onWorker, "worker", false, "also check this machine's programs, Vault login and confinement, as a worker needs them")
	return cmd
}

// workerSettings mark an environment as a worker's. VAULT_ADDR and VAULT_TOKEN do not: people set those for themselves.
var workerSettings = []string{"PINION_LEDGER", "VAULT_ROLE_ID", "VAULT_AUTH_METHOD"}

// onlyAClient is all that doctor says of the workers' machines from one that only starts runs.
var onlyAClient = finding{"worker machines", unchecked, "Runs execute on the workers, so this machine needs none of their programs or credentials.",
	"To check a worker's programs, Vault login and confinement, run starter doctor --worker on its machine, with its environment."}

func (d diagnosis) print() {
	for _, f := range d.Checks {
		fmt.Printf("%-9s  %-16s  %s\n", f.Status, f.Name, f.Detail)
		if f.Next != "" {
			fmt.Printf("%29sNext: %s\n", "", f.Next)
		}
	}
}

func (s *starter) diagnose(ctx context.Context, onWorker bool) diagnosis {
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	var services, forge []finding
	var all sync.WaitGroup
	all.Go(func() { services = s.examineServices(ctx) })
	all.Go(func() { forge = s.examineForge(ctx) })
	machine := []finding{onlyAClient}
	if onWorker || s.local || slices.ContainsFunc(workerSettings, func(name string) bool { return os.Getenv(name) != "" }) {
		machine = s.examineMachine(ctx)
	}
	all.Wait()
	checks := slices.Concat(services, machine, forge)
	return diagnosis{!slices.ContainsFunc(checks, func(f finding) bool { return f.Status == failed }), checks}
}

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

func (s *starter) examineServices(ctx context.Context) []finding {
	if s.local {
		return []finding{s.examineOwnLedger(ctx)}
	}
	without := func(server finding) []finding {
		all := []finding{server}
		for _, name := range []string{"plan workers", "apply workers", "ledger"} {
			all = append(all, finding{Name: name, Status: unchecked, Detail: "Not checked, because the server check failed."})
		}
		return all
	}
	conn, err := client.Connect(ctx, s.temporal)
	if err != nil {
		return without(failedCheck("server", err, ""))
	}
	defer conn.Close()
	namespace, err := conn.CheckNamespace(ctx)
	if err != nil {
		return without(failedCheck("server", err, "Check --namespace and the credentials, or run: temporal operator namespace create --namespace "+namespace))
	}
	applying := examinePool(ctx, conn, worker.ApplyRole, job.MainQueue)
	all := []finding{
		{Name: "server", Status: passed, Detail: "Temporal answers for the namespace " + namespace + "."},
		examinePool(ctx, conn, worker.PlanRole, job.PlanQueue), applying,
	}
	if applying.Status != passed {
		return append(all, finding{Name: "ledger", Status: unchecked, Detail: "Not checked, because no apply worker is available to read it."})
	}
	// With no environment named, the worker has to ask its database which there are.
	if _, err := conn.Read(ctx, job.Question{Topic: job.StatusTopic}); err != nil {
		return append(all, failedCheck("ledger", err, "Check that an apply worker is running, and that the database in its --ledger or PINION_LEDGER is up."))
	}
	return append(all, finding{Name: "ledger", Status: passed, Detail: "An apply worker can read it."})
}

func examinePool(ctx context.Context, conn *client.Client, role worker.Role, queue job.Queue) finding {
	name := string(role) + " workers"
	switch n, err := conn.Polling(ctx, queue); {
	case err != nil:
		return failedCheck(name, err, "Check Temporal's health, and try again.")
	case n == 0:
		return finding{name, failed, fmt.Sprintf("No worker is polling the task queue %s.", queue),
			fmt.Sprintf("On a worker's machine, run worker --repo URL --role %s. If the workers are running but all busy, raise their --capacity.", role)}
	default:
		return finding{Name: name, Status: passed, Detail: fmt.Sprintf("%d polling the task queue %s.", n, queue)}
	}
}

func (s *starter) examineOwnLedger(ctx context.Context) finding {
	dir, err := s.dir(ctx, s.location())
	if err != nil {
		return failedCheck("ledger", err, "Run this in a Git repository, or give a --data-dir that you can write to.")
	}
	l, err := worker.OpenLedger(ctx, dir, s.dsn())
	if err == nil {
		defer l.Close()
		_, err = l.Scopes(ctx)
	}
	if err != nil {
		return failedCheck("ledger", err, "Check --ledger or PINION_LEDGER, and that its database is up.")
	}
	return finding{Name: "ledger", Status: passed, Detail: "It opens, and can be read."}
}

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
