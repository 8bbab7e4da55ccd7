//go:build !standin

package selftest

import (
	"os"
	"strconv"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// landlockABI is 0 where there is no Landlock.
func landlockABI() int {
	abi, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// addSystem adds what only Linux has, and notes what it is known not to stop.
func (s *Scene) addSystem() {
	for _, kind := range []string{"uts", "user"} {
		var err error
		if s.values[kind], err = os.Readlink("/proc/self/ns/" + kind); err != nil {
			s.lacks["{"+kind+"}"] = "the kernel has no such namespaces"
		}
	}
	if s.addSegment() != nil {
		s.lacks["{segment}"] = "no shared memory could be made"
	}
	if landlockABI() < 9 {
		s.lacks["../docs/host.sock"] = "known to be open before Landlock ABI 9"
	}
	if fsutil.Within("/tmp", s.Root) {
		const why = "known to be open beneath /tmp; set TMPDIR to a folder elsewhere"
		s.lacks["../docs/host.sock"], s.lacks["../docs/pipe"] = why, why
	}
}

// addSegment makes shared memory that goes when this process lets go, or dies.
func (s *Scene) addSegment() error {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, unix.IPC_CREAT|0o600)
	if err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY)
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	if err == nil {
		s.closers, s.values["segment"] = append(s.closers, segment(memory)), strconv.Itoa(id)
	}
	return err
}

type segment []byte

func (s segment) Close() error { return unix.SysvShmDetach(s) }
