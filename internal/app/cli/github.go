package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"pinion/internal/app/actions"
	"pinion/internal/app/client"
	"pinion/internal/app/render"
	"pinion/internal/rules/job"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/result"
)

// logsTimeout bounds the wait for all Targets' logs, which the verdict does not need.
const logsTimeout = time.Minute

func inActions() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// stepLog keeps commands in order with the result, and out of a JSON document.
func (s *starter) stepLog() actions.Log {
	if s.json {
		return actions.Log{To: os.Stderr}
	}
	return actions.Log{To: os.Stdout}
}

// forgetUnsetSecrets undoes GitHub's empty value for a secret that is not set, on which Temporal would turn to TLS.
func forgetUnsetSecrets() {
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value == "" && strings.HasPrefix(name, "TEMPORAL_") {
			_ = os.Unsetenv(name)
		}
	}
}

// caller is the job that runs this command. A local server forgets its runs, so there is none to attach to.
func (o *operation) caller() client.Caller {
	number := os.Getenv("GITHUB_RUN_ID")
	if _, err := strconv.ParseUint(number, 10, 64); err != nil || o.local || !inActions() {
		return client.Caller{}
	}
	attempt, _ := strconv.Atoi(os.Getenv("GITHUB_RUN_ATTEMPT"))
	return client.Caller{Name: "github-" + number, Job: os.Getenv("GITHUB_REPOSITORY") + " " + os.Getenv("GITHUB_JOB"), Attempt: attempt}
}

// logTargets gives each Target a group with its whole plan, its stages and, if there is a client, their logs.
func (o *operation) logTargets(ctx context.Context, conn *client.Client, run *result.Run) {
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	log := o.stepLog()
	for ; run != nil && inActions(); run = run.Replacement {
		for i := range run.Environments {
			o.logTargets(ctx, conn, &run.Environments[i])
		}
		for _, t := range run.Targets {
			detail := job.Detail{Run: run.Run, Target: t}
			if conn != nil {
				stored, err := client.Ask[*job.Detail](ctx, conn.Read, job.Question{Topic: job.DetailTopic, Scope: run.Scope, RunKey: run.RunKey, Target: t.Target})
				if err != nil {
					conn = nil
					fmt.Fprintf(log, "The logs cannot be read: %v\n", err)
				} else if stored != nil {
					detail.Logs = stored.Logs
				}
			}
			log.Group(fmt.Sprintf("%s / %s: %s", cmp.Or(run.Operation, o.kind), t.Target, t.Outcome), func() { render.Page{Writer: log}.Detail(detail) })
		}
	}
}

// tellGitHub writes the annotations, the step's outputs and its summary. Whatever becomes of them, the verdict stands.
func (o *operation) tellGitHub(run result.Run) {
	last := run
	for last.Outcome == result.Superseded && last.Replacement != nil {
		last = *last.Replacement
	}
	o.stepLog().AnnotateRun(last)
	o.appendTo("GITHUB_OUTPUT", func(w io.Writer, _ int) error { return actions.Outputs(w, last) })
	o.appendTo("GITHUB_STEP_SUMMARY", func(w io.Writer, used int) error {
		return actions.Summary{Run: run, Overview: overview}.Write(w, actions.SummaryLimit-used)
	})
}

func overview(run result.Run) string {
	var verdict, rest strings.Builder
	run.Targets, run.Replacement = nil, nil
	render.Page{Writer: &verdict}.Verdict(run)
	render.Page{Writer: &rest}.Run(run, render.Outline)
	return verdict.String() + strings.TrimSuffix(rest.String(), verdict.String())
}

func (s *starter) appendTo(variable string, write func(w io.Writer, used int) error) {
	path := os.Getenv(variable)
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		used, _ := file.Seek(0, io.SeekEnd) // What cannot seek holds nothing.
		err = errors.Join(write(file, int(used)), file.Close())
	}
	if err != nil {
		s.stepLog().Annotate(actions.Warning, "Report result", problem.List{{
			Cause: fmt.Sprintf("%s could not be written: %v.", variable, err), Remedy: "The run's outcome is unchanged, and the job's log has the result.",
		}})
	}
}
