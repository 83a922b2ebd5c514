package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// interruptOrphan reads a process id, and interrupts that process once its input ends.
const interruptOrphan = `read -r pid && { read -r _; kill -INT "$pid"; }`

// sentinel interrupts a program once if the worker dies, so that OpenTofu saves its state and frees its lock. Linux's
// parent-death signal will not do: it comes again as each of the worker's threads ends, and at a second interrupt
// OpenTofu exits at once, perhaps halfway through writing a state.
type sentinel struct {
	input io.Writer
	// dismiss ends it, with no interrupt.
	dismiss func()
}

func newSentinel(expendable bool) (*sentinel, error) {
	if expendable && killsOrphans {
		return &sentinel{io.Discard, func() {}}, nil
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command("/bin/sh", "-c", interruptOrphan)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.SysProcAttr = "/", []string{}, output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		input.Close()
		return nil, err
	}
	return &sentinel{input, sync.OnceFunc(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		input.Close()
	})}, nil
}

func (s *sentinel) watch(p *os.Process) { fmt.Fprintln(s.input, p.Pid) }
