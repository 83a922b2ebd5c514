package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pinion/internal/app/client"
	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
)

// followPause is as long as a worker takes between two pieces.
const followPause = time.Second / 2

func (s *starter) logs() *cobra.Command {
	var run string
	var follow bool
	cmd := &cobra.Command{
		Use: "logs TARGET", Short: "Print a Target's logs, also while it writes", Args: cobra.MaximumNArgs(1), ValidArgsFunction: s.completeTargets,
		RunE: action(func(ctx context.Context, args []string) error {
			name, err := s.oneTarget(args)
			if err != nil || name == "" {
				return cmp.Or(err, wrongCallf("name the Target whose logs you want"))
			}
			src, err := s.reachLedger(ctx)
			if err != nil {
				return err
			}
			defer src.close()
			return s.printLogs(ctx, src, job.Question{
				Topic: job.LogTopic, Scope: src.scope, RunKey: result.RunKey{Run: result.RunID(run)}, Target: name, Cursor: job.LogCursor{Waits: follow},
			})
		}),
	}
	cmd.Flags().StringVar(&run, "run", "", "the run's `ID` (default: the one that is going on, or else the latest)")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the Target has finished")
	return s.reach(cmd, true)
}

// printLogs holds one piece at a time. With --json, each is a document on a line of its own.
func (s *starter) printLogs(ctx context.Context, src ledgerAccess, q job.Question) error {
	var step result.StepName
	for begun := false; ; begun = true {
		piece, err := client.Ask[*job.LogPiece](ctx, src.read, q)
		switch {
		case begun && q.Cursor.Waits && errors.Is(err, client.ErrNoAnswer):
			continue // Its worker is being replaced, and the question has taken some seconds.
		case err != nil:
			return err
		case piece == nil && q.Run != "":
			return fmt.Errorf("%s has no logs in %s: that run has not selected it", q.Target, q.Run)
		case piece == nil:
			return wrongCallf("the ledger has no logs of %s: starter status lists the Targets that it knows", q.Target)
		}
		q.RunKey, q.Environment, q.Cursor = piece.RunKey, piece.Environment, piece.Next
		switch {
		case piece.Text != "" && s.json:
			err = json.NewEncoder(jsonOutput()).Encode(piece.Log)
		case piece.Text != "":
			page(os.Stdout).LogPiece(*piece, step)
			step = piece.Step
		case piece.Verdict.Outcome.Final() || !q.Cursor.Waits:
			fmt.Fprintf(page(os.Stderr), "%s in %s: %s\n", q.Target, q.Run, piece.Verdict.Outcome)
			return nil
		default:
			err = endpoint.Sleep(ctx, followPause)
		}
		if err != nil {
			return err
		}
	}
}
