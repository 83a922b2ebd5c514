package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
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
