//go:build !standin

package selftest

import (
	"os"
	"strconv"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// landlockABI returns the kernel's Landlock ABI version, or 0 if there is no Landlock.
func landlockABI() int {
	abi, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// addSystem adds the values that only Linux has. It also marks as unavailable the cases that the
// sandbox is known not to stop on this machine.
func (s *Scene) addSystem() {
	for _, kind := range []string{"uts", "user"} {
		var err error
		if s.values[kind], err = os.Readlink("/proc/self/ns/" + kind); err != nil {
			s.unavailable["{"+kind+"}"] = "the kernel has no such namespaces"
		}
	}
	if s.addSegment() != nil {
		s.unavailable["{segment}"] = "no shared memory could be made"
	}
	if fsutil.Within("/tmp", s.Root) {
		s.unavailable["../docs/pipe"] = "known to be open beneath /tmp; set TMPDIR to a folder elsewhere"
	}
}

// addSegment makes a shared memory segment, which the kernel removes when this process detaches it
// or dies.
func (s *Scene) addSegment() error {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, unix.IPC_CREAT|0o600)
	if err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY)
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	if err == nil {
		s.closers = append(s.closers, segment(memory))
		s.values["segment"] = strconv.Itoa(id)
	}
	return err
}

type segment []byte

func (s segment) Close() error { return unix.SysvShmDetach(s) }
