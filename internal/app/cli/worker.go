package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"pinion/internal/adapter/devserver"
	"pinion/internal/adapter/tofu"
	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/platform/sandbox"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/job"
	"pinion/internal/rules/target"
)

type workerCommand struct {
	workFlags
	confine      confineFlags
	temporal     client.Settings
	repos        []string
	role, listen string
	dev, jsonLog bool
	port         int
}

// Worker runs the command worker, and returns its exit status.
func Worker() int {
	w := &workerCommand{}
	root := &cobra.Command{
		Use: "worker --repo URL…", Short: "Carry out Pinion's runs for the given repositories",
		Example: "  worker --dev --repo . --data-dir ~/pinion-data\n  worker --repo https://git.example.com/shop.git --ledger postgres://…",
		Args:    cobra.NoArgs, RunE: action(func(ctx context.Context, _ []string) error { return w.run(ctx) }),
	}
	f := root.Flags()
	f.StringArrayVar(&w.repos, "repo", nil, "`path or URL` of a repository to serve; repeat for more")
	f.StringVar(&w.role, "role", string(worker.AllRoles), "the work to take: plan, apply or all")
	f.StringVar(&w.listen, "listen", "", "`address` for the HTTP API, /healthz, /readyz and /metrics")
	f.BoolVar(&w.dev, "dev", false, "also run Temporal's development server, with its UI")
	f.IntVar(&w.port, "port", 7233, "with --dev, Temporal's port")
	f.StringVar(&w.temporal.UI, "ui-url", "", "`URL` of the Temporal UI, for links in results")
	f.BoolVar(&w.jsonLog, "json", false, "write the log as JSON, one object a line")
	root.AddCommand(copyLedger())
	w.add(f)
	w.confine.add(f)
	temporalFlags(f, &w.temporal)
	return execute(root)
}

func (w *workerCommand) settings(ctx context.Context) (worker.Settings, error) {
	switch role := worker.Role(w.role); {
	case len(w.repos) == 0:
		return worker.Settings{}, wrongCallf("name a repository to serve with --repo")
	case !slices.Contains([]worker.Role{worker.PlanRole, worker.ApplyRole, worker.AllRoles}, role):
		return worker.Settings{}, wrongCallf("--role takes plan, apply or all")
	case w.dev && (w.temporal.Address != "" || w.temporal.Namespace != ""):
		return worker.Settings{}, wrongCallf("--dev runs its own server: choose its port with --port, and leave out --address and --namespace")
	}
	ownRepo := ""
	if w.dev {
		ownRepo = w.repos[0]
	}
	s, err := w.workFlags.settings(ctx, w.repos, ownRepo)
	s.Role = worker.Role(w.role)
	s.WatchesForge = s.Role != worker.PlanRole
	return s, err
}

func (w *workerCommand) logger(level slog.Level) *slog.Logger {
	if w.jsonLog {
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func (w *workerCommand) run(ctx context.Context) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := w.logger(slog.LevelInfo)
	w.temporal.Log = w.logger(slog.LevelWarn)

	settings, err := w.settings(ctx)
	if err != nil {
		return err
	}
	if settings.Log = log; w.dev {
		settings.Trust = approval.TrustUnlisted
	}
	if err := sandbox.Shield(); err != nil {
		log.Warn("Programs that are not confined may be able to read the worker's environment", "why", err)
	}
	if settings.Confinement, err = w.confine.confinement(settings, w.dev || settings.Role == worker.PlanRole, log); err != nil {
		return err
	}
	h, err := worker.Open(ctx, settings)
	if err != nil {
		return err
	}
	defer h.Close()
	var listener net.Listener
	if w.listen != "" {
		if listener, err = net.Listen("tcp", w.listen); err != nil {
			return fmt.Errorf("%w: choose another address with --listen", err)
		}
		defer listener.Close()
	}
	server := &devserver.Server{}
	if w.dev {
		release, err := settings.Dir.Own(ctx, fmt.Sprintf("127.0.0.1:%d", w.port), func() { log.Info("Waiting for a starter --local on this data directory") })
		if err != nil {
			return err
		}
		defer release()
		options := devserver.Options{Port: w.port, Database: settings.Dir.Temporal(), Env: settings.Env}
		for _, attribute := range job.Attributes() {
			options.Keywords = append(options.Keywords, string(attribute))
		}
		if server, err = devserver.Start(ctx, options); err != nil {
			return err
		}
		defer server.Stop()
		w.temporal.Own, w.temporal.Address, w.temporal.UI = true, server.Address, cmp.Or(w.temporal.UI, server.UI)
		log.Info("Temporal is running", "address", server.Address, "ui", server.UI)
	}
	w.temporal.Metrics = h.Metrics.Temporal()
	conn, err := client.Connect(ctx, w.temporal)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !h.UseSearchAttributes(ctx, conn) {
		log.Info("The namespace lacks Pinion's search attributes, so runs are not labelled")
	}
	mismatched := make(chan error, 1)
	leave, err := h.Join(ctx, conn, mismatched)
	if err != nil {
		return err
	}
	defer leave()
	if err := h.Serve(conn); err != nil {
		return err
	}
	if listener != nil {
		go h.Listen(listener, conn)
	}
	go h.KeepUp(ctx, conn)
	if len(tofu.Programs(target.TofuEngine))+len(tofu.Programs(target.TerraformEngine)) == 0 {
		log.Warn("Every Target that has a root will fail: neither tofu nor terraform is on PATH")
	}
	log.Info("The worker is ready", "projects", h.Projects(), "role", settings.Role, "data", settings.Dir)

	select {
	case <-signals:
	case err = <-mismatched:
	case <-server.Ended:
		err = errors.New("Temporal's development server has ended: start the worker again to continue its runs")
	}
	log.Info("Draining: writes that have begun may finish; a second signal interrupts them", "deadline", w.drain)
	deadline, interrupt := context.WithTimeout(context.Background(), w.drain)
	defer interrupt()
	go func() { <-signals; interrupt() }()
	h.Drain(deadline)
	return err
}
