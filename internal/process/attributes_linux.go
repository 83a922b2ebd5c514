package process

import "syscall"

// attributes has a dying worker interrupt the program, so that OpenTofu saves its state and unlocks it.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
}
