package reexec

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// The capabilities that the init needs, which package syscall does not name.
const (
	capDACOverride    = 1
	capSetPCap        = 8
	capNetBindService = 10
	capNetAdmin       = 12
	capSysAdmin       = 21
)

// spareFor bounds how old an init's copy of the host's mounts can be.
const spareFor = 250 * time.Millisecond

// spare holds the init that Prestart made, unless that failed. It is closed
// once that is decided.
var spare chan *Child

// Prestart starts an init in the background, for the next call of Init. It must
// be called while the program initialises.
func Prestart() {
	// Until the program handles SIGINT, a child and its commands would inherit this.
	if signal.Ignored(syscall.SIGINT) {
		return
	}
	spare = make(chan *Child, 1)
	go func() {
		c, _ := startInit() // Init tries again, and reports the error.
		keepSpare(c, spareFor)
	}()
}

func keepSpare(c *Child, limit time.Duration) {
	if c != nil {
		c.prestarted = true
		spare <- c
	}
	close(spare)
	time.AfterFunc(limit, dismiss)
}

func takeSpare() *Child {
	if spare == nil {
		return nil
	}
	return <-spare
}

// dismiss ends the init that Prestart made, unless it was taken.
func dismiss() {
	if c := takeSpare(); c != nil {
		_ = syscall.Kill(c.Pid, syscall.SIGKILL)
		closeAll(nil, c.Gate, c.Lifeline)
		_ = c.Wait()
	}
}

// Init returns an init in new namespaces, which has been told nothing yet.
func Init() (*Child, error) {
	if c := takeSpare(); c != nil {
		return c, nil
	}
	return startInit()
}

// startInit uses no parent-death signal, which follows a thread and not the
// process. The init ends when its sockets close.
func startInit() (*Child, error) {
	uid, gid := os.Geteuid(), os.Getegid()
	return Start("/proc/self/exe", RoleInit, nil, &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		// Any user but root would lose these at exec. They go before any command runs.
		AmbientCaps: []uintptr{capSysAdmin, capNetAdmin, capNetBindService, capSetPCap, capDACOverride},
	})
}
