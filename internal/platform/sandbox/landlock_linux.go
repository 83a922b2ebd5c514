package sandbox

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that matter. Before the first, any file could still be truncated.
const (
	oldestABI  = 3
	signalsABI = 6
	socketsABI = 9
)

const (
	readFile  = ll.AccessFSReadFile | ll.AccessFSExecute | ll.AccessFSResolveUnix
	writeFile = readFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	readDir   = readFile | ll.AccessFSReadDir
	// writeDir makes no device, and no named pipe, on which the worker would wait for ever.
	writeDir = writeFile | readDir | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeSym
	shareDir = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSMakeReg | ll.AccessFSRemoveFile
)

// Check returns an error if this system cannot confine. Otherwise it lists what its kernel is too old to stop.
func Check() (gaps []string, _ error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return nil, fmt.Errorf("the kernel has no Landlock, or it is turned off or filtered out (%w)", err)
	} else if abi < oldestABI {
		return nil, fmt.Errorf("the kernel has Landlock %d, and Pinion needs %d, from Linux 6.2", abi, oldestABI)
	}
	// go-landlock does not scope signals on a kernel that lacks this fix.
	const signalsErratum = 1 << 1
	if fixed, _ := ll.LandlockGetErrata(); abi < signalsABI || fixed&signalsErratum == 0 {
		gaps = append(gaps, "signal the worker")
	}
	if abi < socketsABI {
		gaps = append(gaps, "connect to any Unix socket that the worker can")
	}
	return gaps, nil
}

// restrictThread cannot be undone.
func restrictThread(allowed []rule) error {
	// With no Landlock at all, BestEffort would succeed.
	if _, err := Check(); err != nil {
		return err
	}
	var granted []landlock.Rule
	for _, r := range allowed {
		var info unix.Stat_t
		if unix.Stat(r.path, &info) != nil {
			continue
		}
		access := map[right]landlock.AccessFSSet{mayRead: readDir, mayWrite: writeDir, mayShare: shareDir}[r.right]
		if info.Mode&unix.S_IFMT != unix.S_IFDIR {
			access &= writeFile
		}
		granted = append(granted, landlock.PathAccess(access, r.path).IgnoreIfMissing())
	}
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}
	ruleset, flags, err := config.BestEffort().NewRulesetFD(granted...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return ll.LandlockRestrictSelf(ruleset, flags)
}

// confineThread leaves root one capability, by which it opens other users' files where a rule allows that. With no new
// privileges, a program that it runs gets none back.
func confineThread(allowed []rule) error {
	if err := restrictThread(allowed); err != nil {
		return err
	}
	header, sets, err := capabilities()
	if err != nil {
		return err
	}
	kept := sets[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	*sets = capabilitySets{{Permitted: kept, Effective: kept}}
	return unix.Capset(header, &sets[0])
}

// Do is for the worker's own work on the files of confined programs, any of which may have become a link. It runs on
// a thread that reaches only the Box's own folders, so it must start no goroutine and no program.
func (b *Box) Do(work func() error) error {
	if b == nil {
		return work()
	}
	done := make(chan error, 1)
	go onSpareThread(func() {
		err := errors.New("the work on a branch's files has crashed")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%w: %v", err, cause)
			}
			done <- err
		}()
		if failure := restrictThread(rules(mayWrite, b.own...)); failure != nil {
			err = failure
		} else {
			err = work()
		}
	})
	return <-done
}

// onSpareThread takes a thread that ends with the goroutine. The first thread would not: it stands for the process.
func onSpareThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		work()
		return
	}
	defer runtime.UnlockOSThread()
	taken := make(chan struct{})
	go onSpareThread(func() { close(taken); work() })
	<-taken
}
