package process

import "syscall"

// killsOrphans means that the system itself ends an expendable program with its worker.
const killsOrphans = true

func attributes(expendable bool) *syscall.SysProcAttr {
	if expendable {
		return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	}
	return &syscall.SysProcAttr{Setpgid: true}
}
