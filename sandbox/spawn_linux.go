package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/wire"
)

func runInit(gate, lifeline wire.Conn) error { return confine.Main(gate, lifeline, stampLock) }

func runRuntime(gate, lifeline wire.Conn) error { return confine.RunRuntime(gate, lifeline, stampLock) }

func runContained(gate, outer wire.Conn) error { return confine.RunContained(gate, outer) }

// spawn uses no parent-death signal, which follows a thread and not the
// process. The init ends when its lifeline closes.
func (linuxBackend) spawn(_ string, lock []*os.File) (*helper, error) {
	uid, gid := os.Geteuid(), os.Getegid()
	h, err := spawnHelper("/proc/self/exe", roleInit, lock, &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		// Any user but root would lose these at exec. They go before any command runs.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE},
	})
	return h, confine.Failed(confine.StageNamespaces, err)
}

// spawn makes the caller root of the runtime's namespaces, as a runtime needs.
// That root has no more rights on the host than the caller.
func (ociBackend) spawn(_ string, lock []*os.File) (*helper, error) {
	h, err := spawnHelper("/proc/self/exe", roleRuntime, lock, &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	})
	return h, confine.Failed(confine.StageNamespaces, err)
}
