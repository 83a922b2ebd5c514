package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"pinion/internal/adapter/devserver"
	"pinion/internal/app/client"
	"pinion/internal/app/worker"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/job"
)

var errServerGone = errors.New("Temporal's development server has ended; starter status shows what was done")

// location is --repo, or the top of the working tree that it lies in.
func (s *starter) location() string {
	if top, err := s.top(); err == nil {
		return top
	}
	return s.repo
}

// inCI goes by the variable that most systems set, and by those of the ones that do not.
func inCI() bool {
	return slices.ContainsFunc([]string{"CI", "GITHUB_ACTIONS", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID"}, func(name string) bool {
		return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(os.Getenv(name)))
	})
}

// startLocal runs a server and a worker, and fills in the request's project. The context that it returns ends
// with errServerGone if the server does.
func (f *follower) startLocal(ctx context.Context, request *job.Request) (_ context.Context, end func(), err error) {
	var undo []func()
	end = func() {
		for _, step := range slices.Backward(undo) {
			step()
		}
	}
	defer func(end func()) {
		if err != nil {
			end()
		}
	}(end)

	f.limits.Unattended = !isTerminal(os.Stdin) || !isTerminal(os.Stderr)
	settings, err := f.settings(ctx, []string{f.location()}, f.location())
	if err != nil {
		return nil, nil, err
	}
	settings.Trust = approval.TrustTerminal
	if !f.kind.OnlyReads() && inCI() && f.dataDir == "" {
		if settings.KeepsState = false; settings.Ledger == "" {
			return nil, nil, wrongCallf("in CI, the default data directory is deleted with the runner, and the ledger and any local state would be lost: " +
				"give --ledger a permanent database and keep each state in a remote backend, or give --data-dir a permanent folder")
		}
	}
	if !f.kind.OnlyReads() {
		release, err := settings.Dir.Own(ctx, "", func() { f.say("Waiting for another starter --local on %s.", settings.Dir) })
		if err != nil {
			return nil, nil, err
		}
		undo = append(undo, release)
	}
	h, err := worker.Open(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	undo = append(undo, h.Close)
	if request.Project == "" {
		request.Project = h.Projects()[0]
	}
	server, err := devserver.Start(ctx, devserver.Options{Env: settings.Env})
	if err != nil {
		return nil, nil, err
	}
	undo = append(undo, server.Stop)
	if f.conn, err = client.Connect(ctx, client.Settings{Own: true, Address: server.Address}); err != nil {
		return nil, nil, err
	}
	if err := h.Serve(f.conn); err != nil {
		return nil, nil, err
	}

	context.AfterFunc(f.insisted, h.Interrupt)
	context.AfterFunc(f.cancelled, func() { time.AfterFunc(f.drain, h.Interrupt) })
	served, gone := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() { <-server.Ended; gone(errServerGone) }()
	undo = append(undo, func() {
		// After a run's end only a cancelled plan can be left. After the server's, a write can.
		if served.Err() == nil {
			h.Interrupt()
		}
		h.Abandon()
	})
	return served, end, nil
}
