package cli

import (
	"context"
	"fmt"

	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/rules/job"
)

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
