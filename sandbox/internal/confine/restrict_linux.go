package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"agentflow/sandbox/internal/mounts"
)

// minLandlock is the first ABI that lets a file move between folders.
const minLandlock = 2

// restrictFiles applies Landlock, and with it no_new_privs, to every thread.
func restrictFiles(steps []mounts.Step) error {
	abi, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return err
	}
	if abi < minLandlock {
		return fmt.Errorf("the kernel has ABI %d, and %d is needed", abi, minLandlock)
	}
	// A process may always connect to a socket that was bound inside the sandbox. So only the
	// launcher's socket needs the right to resolve, and no other socket of the host can be reached.
	rules := []landlock.Rule{
		landlock.RODirs("/"),
		landlock.RODirs(mounts.Share).WithResolveUnix(),
		landlock.RWDirs("/dev").WithIoctlDev().WithRefer(),
	}
	for _, s := range steps {
		switch {
		case s.Writable && s.Folder:
			rules = append(rules, landlock.RWDirs(string(s.Target)).WithRefer())
		case s.Writable:
			rules = append(rules, landlock.RWFiles(string(s.Target)))
		}
	}
	// Above the minimum, best effort only leaves out rights that the kernel
	// does not know yet.
	return landlock.V9.BestEffort().RestrictPaths(rules...)
}

// dropPrivileges empties every thread's capabilities, and puts this process's
// memory and descriptors out of the worker's reach.
func dropPrivileges() error {
	// The bounding set matters only at exec, so only on the thread that spawns.
	for capability := uintptr(0); ; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break
		}
		// An OCI runtime has dropped them all, and with them the right to drop one.
		if held != 0 {
			err = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		}
		if err != nil {
			return os.NewSyscallError("prctl", err)
		}
	}
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(header)
	pinner.Pin(none)
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
