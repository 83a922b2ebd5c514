package tofu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"pinion/internal/events"
	"pinion/internal/process"
)

const (
	// stopDelay is how long a command other than apply gets to end after its interrupt.
	stopDelay = 10 * time.Second
	// maxComplaint is how much of standard error is kept to word a failure. The log gets all of it.
	maxComplaint = 64 << 10
)

// command is any but apply. It is killed with its worker.
type command struct {
	// name is its one or two words.
	name string
	// options come before the variables, and operands after.
	options, operands []string
	// variables is for a command that loads the configuration, whose module sources and backend may use one.
	variables bool
	// startsPrograms is for a command that may hand its environment to a program of the root's.
	startsPrograms bool
	env            process.Env
	output         io.Writer
}

// run launches OpenTofu itself: terraform-exec would spend a process on asking each root's version.
func (r *Root) run(ctx context.Context, c command) error {
	args := append(strings.Fields(c.name), c.options...)
	if c.variables {
		files, err := r.varFiles()
		if err != nil {
			return err
		}
		args = append(args, files...)
	}
	complaint := &capped{limit: maxComplaint}
	exit, err := process.Run(ctx, process.Command{
		Path: r.program, Args: append(args, c.operands...), Dir: r.path(), Env: r.environment(c.startsPrograms).With(c.env),
		Output: c.output, Errors: io.MultiWriter(complaint, r.Log), Grace: stopDelay, Expendable: true,
	})
	switch {
	case err != nil || ctx.Err() != nil:
		return errors.Join(ctx.Err(), err)
	case exit.OK():
		return nil
	case exit.Killed:
		return errors.New("it was killed")
	case diagnostics(complaint.kept.String()) == "":
		return fmt.Errorf("exit status %d", exit.Code)
	}
	return errors.New(diagnostics(complaint.kept.String()))
}

// capped keeps the first bytes that are written to it, and drops the rest.
type capped struct {
	kept  bytes.Buffer
	limit int
	over  bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := min(len(p), c.limit-c.kept.Len())
	c.kept.Write(p[:room])
	c.over = c.over || room < len(p)
	return len(p), nil
}

// quotedSource is a line of configuration or a value in a diagnostic. Either may be a secret.
var quotedSource = regexp.MustCompile(`(?m)^\s*(\d+:|[│├]).*$`)

// diagnostics boils OpenTofu's text output down to its errors, on one line.
func diagnostics(text string) string {
	if _, after, found := strings.Cut(text, "Error: "); found {
		text = strings.Replace(after, "\n", ": ", 1)
	}
	return strings.Join(strings.Fields(quotedSource.ReplaceAllString(text, "")), " ")
}

func (r *Root) events() *events.Log { return &events.Log{Root: r.Dir, Text: r.Log} }

// explained prefers the log's diagnostics to a bare exit status.
func explained(log *events.Log, err error) error {
	if len(log.Errors) == 0 {
		return err
	}
	return errors.New(strings.Join(log.Errors, "\n"))
}

func failed(command string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tofu %s failed: %w", command, err)
}
