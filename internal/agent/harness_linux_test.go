package agent

import (
	"os"
	"syscall"
)

// dropRoot makes the process an ordinary user who owns what root owns, so that
// permissions bind it.
func dropRoot(attr *syscall.SysProcAttr) {
	if os.Geteuid() == 0 {
		attr.Cloneflags = syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getegid(), Size: 1}}
	}
}
