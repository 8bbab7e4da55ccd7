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
	capNetRaw         = 13
	capSysAdmin       = 21
)

// spareLifetime is how long a prestarted init may wait to be used. It limits how stale the init's
// copy of the host's mounts can be.
const spareLifetime = 250 * time.Millisecond

// spare holds the init that Prestart started. The channel is closed once the start has succeeded or
// failed.
var spare chan *Child

// Prestart starts an init in the background, for the next call of Init. It must
// be called while the program initialises.
func Prestart() {
	// If SIGINT is ignored, the init and its commands would inherit that. Wait until the program
	// has installed its handler.
	if signal.Ignored(syscall.SIGINT) {
		return
	}
	spare = make(chan *Child, 1)
	go func() {
		c, _ := startInit() // Init tries again, and reports the error.
		keepSpare(c, spareLifetime)
	}()
}

func keepSpare(c *Child, limit time.Duration) {
	if c != nil {
		c.prestarted = true
		spare <- c
	}
	close(spare)
	time.AfterFunc(limit, killSpare)
}

func takeSpare() *Child {
	if spare == nil {
		return nil
	}
	return <-spare
}

// killSpare kills the init that Prestart started, unless Init has taken it.
func killSpare() {
	if c := takeSpare(); c != nil {
		_ = syscall.Kill(c.Pid, syscall.SIGKILL)
		closeAll(nil, c.Control, c.Lifeline)
		_ = c.Wait()
	}
}

// Init returns an init process in new namespaces. It has received no instructions yet.
func Init() (*Child, error) {
	if c := takeSpare(); c != nil {
		return c, nil
	}
	return startInit()
}

// startInit starts an init, which exits when its sockets close. It sets no parent-death signal,
// because that is tied to a thread and not to the process.
func startInit() (*Child, error) {
	uid, gid := os.Geteuid(), os.Getegid()
	return Start("/proc/self/exe", RoleInit, nil, &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		// A user other than root would lose these at exec unless they are ambient. The init drops
		// them before any command runs.
		AmbientCaps: []uintptr{capSysAdmin, capNetAdmin, capNetRaw, capNetBindService, capSetPCap, capDACOverride},
	})
}
