// Package process runs other programs so that none outlives its step, and decides what environment they get.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"pinion/internal/platform/sandbox"
)

// pipeDelay bounds the wait for output once the process group has been ended.
const pipeDelay = 2 * time.Second

// Command is one run of a program, in a process group of its own.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  Env
	// Output takes both streams. An *os.File is handed to the program as it is, so that it can go on writing
	// after the worker has died.
	Output io.Writer
	// Errors takes standard error instead, if it is set.
	Errors io.Writer
	// Hold are files that the program keeps open, and with them their locks, for as long as it lives.
	Hold []*os.File
	// Grace is the time between the interrupt and the kill. With none, the program is never killed.
	Grace time.Duration
	// Expendable has it killed, and not interrupted, when the worker dies.
	Expendable bool
	// Box confines it, if it is set.
	Box *sandbox.Box
}

// Exit is how a program ended.
type Exit struct {
	Code int
	// Killed means that a signal ended it, and Code says nothing.
	Killed bool
	// Interrupted means that it was asked to stop.
	Interrupted bool
}

// OK reports a normal end with status 0.
func (e Exit) OK() bool { return e.Code == 0 && !e.Killed }

// Run waits for the program. When ctx ends, the program gets exactly one interrupt. Whatever is left of its
// process group is killed afterwards. An error means that the program never started.
func Run(ctx context.Context, c Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	// The parent-death signal fires when the starting thread ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := exec.Command(c.Path, c.Args...) // It is watch that decides how ctx stops it.
	cmd.Dir, cmd.Env, cmd.ExtraFiles = c.Dir, c.Env.List(), c.Hold
	if c.Box != nil {
		// It is handed no lock, which it could release.
		cmd.Path, cmd.Env, cmd.ExtraFiles = c.Box.Program(cmd.Path), Env(c.Box.Env(cmd.Path, c.Env)).List(), nil
	}
	if cmd.Stdout, cmd.Stderr = c.Output, c.Output; c.Errors != nil {
		cmd.Stderr = c.Errors
	}
	cmd.SysProcAttr, cmd.WaitDelay = attributes(c.Expendable), pipeDelay
	orphaned, err := newSentinel(c.Expendable)
	if err == nil {
		defer orphaned.dismiss()
		err = cmd.Start()
	}
	if err != nil {
		return Exit{}, fmt.Errorf("cannot start %s: %w", c.Path, err)
	}
	orphaned.watch(cmd.Process)
	ended, interrupted := make(chan struct{}), make(chan bool)
	go func() { interrupted <- watch(ctx, cmd.Process, orphaned, c.Grace, ended) }()
	_ = cmd.Wait() // The exit status is read below, and output cut short by a lingering child is no failure.
	close(ended)
	killGroup(cmd.Process)
	return Exit{Code: cmd.ProcessState.ExitCode(), Killed: !cmd.ProcessState.Exited(), Interrupted: <-interrupted}, nil
}

func watch(ctx context.Context, p *os.Process, orphaned *sentinel, grace time.Duration, ended <-chan struct{}) (interrupted bool) {
	select {
	case <-ended:
		return false
	case <-ctx.Done():
	}
	orphaned.dismiss()
	if errors.Is(p.Signal(os.Interrupt), os.ErrProcessDone) {
		return false
	}
	if grace > 0 {
		select {
		case <-ended:
		case <-time.After(grace):
			killGroup(p)
		}
	}
	return true
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

// Find looks a program up on PATH, and says how to get a missing one.
func Find(program, condaPackage string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("the program %s is not on PATH: install it (conda-forge has it as %s) and try again",
			program, condaPackage)
	}
	return path, nil
}
