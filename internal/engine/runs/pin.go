package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"pinion/internal/adapter/git"
	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

// maxProblems keeps a result small. validate lists them all.
const maxProblems = 200

// Pin fixes the run's commit, resolves its registry and selects the work.
func (r *Runs) Pin(ctx context.Context, start job.Start) (job.Selection, error) {
	run := job.Run{
		Operation: start.Operation, ID: start.Run, Execution: start.Execution, Limits: r.Limits, Promoted: start.Promoted,
		Scope: target.Scope{Project: start.Project, Environment: start.Environment},
	}
	s, err := r.pin(ctx, start, &run)
	s.Run, s.Details = run, r.Scheduler.Link(run.ID, string(run.ID), "")
	if err != nil {
		s.Verdict, s.Problems, err = refusalOf(err)
	}
	return s, err
}

// refusalOf tells what a user must hear from what may be tried again.
func refusalOf(err error) (v result.Verdict, problems problem.List, _ error) {
	var refused result.Refusal
	var invalid *registry.InvalidError
	switch {
	case errors.As(err, &refused):
		v = refused.Verdict
	case errors.As(err, &invalid):
		problems = invalid.Problems[:min(len(invalid.Problems), maxProblems)]
		v = result.Failed.For(result.InvalidFile, "The declarations have %s, so no Target was started.", problem.Count(len(invalid.Problems), "error")).
			Then("Fix each error at the file and line shown, check with starter validate, and commit.")
	case errors.Is(err, registry.ErrEnvironment):
		v = result.Failed.For(result.WrongCall, "%s", problem.Sentence(err))
	case errors.Is(err, git.ErrShallow), errors.Is(err, git.ErrUnrelated):
		v = result.Failed.Because("The commit cannot be compared with main.").Then("%s", problem.Sentence(err))
	default:
		return v, nil, err
	}
	return v, problems, nil
}

func (r *Runs) pin(ctx context.Context, start job.Start, run *job.Run) (job.Selection, error) {
	if start.To != "" {
		return job.Selection{}, result.Failed.For(result.WrongCall, `Only Promote takes the input field "to".`).Then(`Give the environment in the field "environment".`).Err()
	}
	p, err := r.Projects.Get(start.Project)
	if err != nil {
		return job.Selection{}, err
	}
	s, err := p.Situation(ctx, start, run)
	if run.Revision != "" {
		settings, _ := p.Settings(ctx, string(run.Revision)) // Even a faulty file may name a webhook.
		run.Notifies = settings.Notices.Webhook != nil || r.Webhook != ""
	}
	if err != nil {
		return job.Selection{}, err
	}
	work := start.Work(run.Operation, run.Revision)
	var by result.Person
	if !run.Operation.OnlyReads() {
		if by.Name, err = r.Scheduler.Starter(ctx, run.ID); err != nil {
			return job.Selection{}, err
		}
	}
	if run.Started, s.Records, err = r.Attempts.StartRun(ctx, *run, work, by, start.Retried, s.Head); err != nil {
		return job.Selection{}, err
	}
	err = r.Ledger.View(ctx, run.Scope, func(tx *ledger.Tx) (err error) {
		if run.Promoted {
			run.Asked, err = tx.PromotionAsked(run.ID)
		}
		return errors.Join(err, tx.Borrow(s.Pinned.Registry, s.Records, s.Pinned.Names()...))
	})
	if err != nil {
		return job.Selection{}, err
	}
	selected := selection.Select(s)
	if others := s.Pinned.Others(); start.Environment == "" && len(others) > 0 {
		selected.Warnings = []string{fmt.Sprintf("It covers only the Targets that name no environment. For those in %s, give --env.", problem.Some(others, 10))}
	}
	if run.Operation.OnlyReads() {
		selected.Parallel = r.window(ctx, job.PlanQueue, len(selected.Items))
	} else if selected.Parallel == 0 {
		selected.Parallel = r.window(ctx, job.MainQueue, len(selected.Items))
	}
	selected.Parallel = min(selected.Parallel, job.MaxParallel)
	if encoded, _ := json.Marshal(selected); len(encoded) > job.MaxSelection {
		return job.Selection{}, result.Failed.Because("The %d selected Targets have more dependencies than one run can hold.", len(selected.Items)).
			Then("Drop the dependencies that others imply, or take the Targets in parts with --target.").Err()
	}
	run.Departed = selected.Run.Departed
	return selected, errors.Join(r.Attempts.KeepDepartures(ctx, *run, s, selected.Items), r.Attempts.KeepSelection(ctx, *run, selected.Items))
}

// window is the capacity of all workers together, where that matters.
func (r *Runs) window(ctx context.Context, queue job.Queue, items int) int {
	if items <= r.Capacity {
		return r.Capacity
	}
	return r.Capacity * max(r.Scheduler.Workers(ctx, queue), 1)
}
