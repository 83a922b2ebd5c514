package tofu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"pinion/internal/parse/events"
	"pinion/internal/platform/process"
)

const (
	// After its interrupt, a command that has a lock to free gets unlockDelay to end, and any other stopDelay.
	unlockDelay = 10 * time.Second
	stopDelay   = time.Second
	// maxComplaint is how much of standard error is kept to word a failure. The log gets all of it.
	maxComplaint = 64 << 10
	// noCheckpoint keeps Terraform from asking its vendor for news.
	noCheckpoint = "CHECKPOINT_DISABLE"
)

// command is any but apply. It is killed with its worker.
type command struct {
	// name is the words that come before the options, such as "state pull".
	name string
	args []string
	// variables is for a command that only loads the configuration, in whose module sources and backend OpenTofu allows one.
	variables bool
	// startsPrograms is for a command that may hand its environment to a program of the root's.
	startsPrograms bool
	// locks is for a command that has a lock to free when it is interrupted.
	locks bool
	env   process.Env
	// reads are further paths for a confined command.
	reads  []string
	output io.Writer
	// complaints takes standard error in the log's place.
	complaints io.Writer
}

// exitError is a command that ended with a status other than 0.
type exitError struct {
	status int
	said   string
}

func (e *exitError) Error() string { return cmp.Or(e.said, fmt.Sprint("exit status ", e.status)) }

func endedWith(err error, status int) bool {
	exit, exited := errors.AsType[*exitError](err)
	return exited && exit.status == status
}

func (r *Root) run(ctx context.Context, c command) error {
	args := append(strings.Fields(c.name), "-no-color")
	if c.variables && r.since("1.8", "") {
		options, err := r.varOptions()
		if err != nil {
			return err
		}
		args = append(args, options...)
	}
	grace, complaint := stopDelay, &capped{limit: maxComplaint}
	if c.locks {
		grace = unlockDelay
	}
	exit, err := process.Run(ctx, process.Command{
		Path: r.program, Args: append(args, c.args...), Dir: r.path(), Env: r.environment(c.startsPrograms).With(c.env),
		Output: c.output, Errors: io.MultiWriter(complaint, cmp.Or(c.complaints, r.Log)), Grace: grace, Expendable: true, Box: r.Box.Reading(c.reads...),
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil || exit.OK():
		return err
	case exit.Killed:
		return errors.New("it was killed")
	}
	return &exitError{exit.Code, diagnostics(complaint.kept.String())}
}

// runOnBackend is for a command that starts no provider. The engine would still checksum each one that the lock file
// lists, which takes over a second for a large one, so that file is set aside meanwhile.
func (r *Root) runOnBackend(ctx context.Context, c command) (err error) {
	move := func(from, to string) error {
		return r.Box.Do(func() error { return os.Rename(r.path(from), r.path(to)) })
	}
	if move(lockFile, lockFileAside) == nil {
		defer func() { err = errors.Join(err, move(lockFileAside, lockFile)) }()
	}
	c.variables = true
	return r.run(ctx, c)
}

// capped keeps the first bytes that are written to it, and drops the rest.
type capped struct {
	kept  bytes.Buffer
	limit int
}

func (c *capped) Write(p []byte) (int, error) {
	c.kept.Write(p[:min(len(p), c.limit-c.kept.Len())])
	return len(p), nil
}

func (c *capped) full() bool { return c.kept.Len() == c.limit }

// lines leaves out a line that was cut, since half a secret could not be masked.
func (c *capped) lines() string {
	text := c.kept.String()
	if c.full() {
		return text[:strings.LastIndexByte(text, '\n')+1]
	}
	return text
}

// quotedSource is a line of configuration or a value in a diagnostic. Either may be a secret.
var quotedSource = regexp.MustCompile(`(?m)^\s*(\d+:|[│├]).*$`)

// diagnostics boils the engine's text output down to its errors, on one line.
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

// CommandError is a command of the engine that did not succeed.
type CommandError struct {
	Command string
	Cause   error
}

func (e *CommandError) Error() string { return fmt.Sprintf("%s failed: %s", e.Command, e.Cause) }
func (e *CommandError) Unwrap() error { return e.Cause }

func (r *Root) failed(command string, err error) error {
	if err == nil {
		return nil
	}
	return &CommandError{r.Engine.Program() + " " + command, err}
}
