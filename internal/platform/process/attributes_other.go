//go:build !linux

package process

import "syscall"

const killsOrphans = false

// attributes has no parent-death signal to offer here: an expendable program is only interrupted.
func attributes(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
