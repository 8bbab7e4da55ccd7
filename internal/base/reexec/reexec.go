// Package reexec runs this program again, as the process that owns a sandbox.
//
// It has almost no imports, so that it is ready before the rest of the program has initialised.
package reexec

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// RoleInit is the first process of the linux back end's namespaces.
const RoleInit = "__sandbox-init"

// The descriptors that a child inherits.
const (
	ControlFD  = 3
	LifelineFD = 4
	// LockFD is the lock that the caller shares, or else the null device.
	LockFD = 5
)

// A Child is the caller's side of a process that Start made.
type Child struct {
	Pid int
	// Control and Lifeline are the caller's ends of the control socket and the lifeline, both unix
	// sockets. The caller must close them.
	Control, Lifeline int
	Stderr            *os.File
	reap              sync.Once
	prestarted        bool
}

// Start runs a program with its role as the only argument, no environment and
// no terminal. lock may be nil.
func Start(program, role string, lock *os.File, attr *syscall.SysProcAttr) (_ *Child, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	if lock == nil {
		lock = null
	}
	c := &Child{}
	var stderr *os.File
	var control, lifeline int
	var errs [3]error
	c.Stderr, stderr, errs[0] = os.Pipe()
	c.Control, control, errs[1] = Pair()
	c.Lifeline, lifeline, errs[2] = Pair()
	defer closeAll(stderr, control, lifeline)
	if err = errors.Join(errs[:]...); err == nil {
		attr.Setsid = true
		files := []uintptr{null.Fd(), null.Fd(), stderr.Fd(), ControlFD: uintptr(control), LifelineFD: uintptr(lifeline), LockFD: lock.Fd()}
		// os.StartProcess would first start another process, to try out pidfds.
		if c.Pid, err = syscall.ForkExec(program, []string{"agentflow", role}, &syscall.ProcAttr{Dir: "/", Files: files, Sys: attr}); err == nil {
			return c, nil
		}
		err = &os.PathError{Op: "fork/exec", Path: program, Err: err}
	}
	closeAll(c.Stderr, c.Control, c.Lifeline)
	return nil, err
}

// Pair returns two connected sockets, both close-on-exec.
func Pair() (int, int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return -1, -1, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}

func closeAll(f *os.File, fds ...int) {
	_ = f.Close()
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}

// Wait reaps the child. Later calls do nothing, since the process ID may have been reused.
func (c *Child) Wait() (err error) {
	c.reap.Do(func() {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			_, err = syscall.Wait4(c.Pid, nil, 0, nil)
		}
		err = errors.Join(os.NewSyscallError("wait", err), c.Stderr.Close())
	})
	return err
}

// ending counts the children that Finish waits for.
var ending sync.WaitGroup

// Release is Wait for a child that is known to have no processes left. The kernel is slow to tear
// down namespaces, so a prestarted child is reaped in the background, and Finish waits for it.
func (c *Child) Release() error {
	if !c.prestarted {
		return c.Wait()
	}
	ending.Go(func() { _ = c.Wait() })
	return nil
}

// Finish waits until the prestarted init is gone, whether or not it was used. A program that has
// called Prestart must call Finish last.
func Finish() {
	killSpare()
	ending.Wait()
}
