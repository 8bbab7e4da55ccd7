package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/wire"
)

func runInit(gate, lifeline wire.Conn) error { return confine.Main(gate, lifeline, stampLock) }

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
