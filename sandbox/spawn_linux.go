package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/reexec"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/wire"
)

func runInit(control, lifeline wire.Conn) error { return confine.Main(control, lifeline, stamp) }

func runRuntime(control, lifeline wire.Conn) error {
	return confine.RunRuntime(control, lifeline, stampLock)
}

func runContained(control, outer wire.Conn) error { return confine.RunContained(control, outer) }

func (linuxBackend) spawn(_ string, lock []*os.File) (*helper, error) {
	h, err := adopt(reexec.Init())
	if err != nil {
		return nil, confine.Failed(confine.StageNamespaces, err)
	}
	h.locks = lock
	return h, nil
}

// spawn starts the helper in new namespaces, and maps the caller to root there, as a runtime needs.
// That root has no more rights on the host than the caller.
func (ociBackend) spawn(_ string, lock []*os.File) (*helper, error) {
	h, err := spawnHelper("/proc/self/exe", roleRuntime, lock, &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	})
	return h, confine.Failed(confine.StageNamespaces, err)
}
