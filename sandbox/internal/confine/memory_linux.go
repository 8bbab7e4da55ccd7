package confine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/bundle"
	"agentflow/sandbox/internal/mounts"
)

// bytesPerInode sets how many files a memory-backed folder can hold. An empty file takes about
// 1 KiB of the kernel's memory, which the folder's size does not count.
const bytesPerInode = 8 << 10

// newMemoryFolder returns a detached tmpfs for target. /tmp can hold a quarter of the machine's
// memory, and any other folder an eighth. Killing a process frees none of that memory.
func newMemoryFolder(target string) (int, error) {
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return -1, os.NewSyscallError("sysinfo", err)
	}
	size := machine.Totalram * uint64(machine.Unit) / 4
	if target != mounts.Temp {
		size /= 2
	}
	size &^= 1<<20 - 1 // The kernel would round up to a whole page.
	return newMount("tmpfs", inert, "mode=700", fmt.Sprint("size=", size), fmt.Sprint("nr_inodes=", size/bytesPerInode))
}

// An oomScore is this process's oom_score_adj, which a child inherits. The sandbox's /proc is
// read-only, so no command can change its own.
type oomScore struct {
	fd  int
	own []byte
}

// openOOMScore opens the score in proc, which is the folder of a writable /proc. It closes proc.
func openOOMScore(proc int) (*oomScore, error) {
	defer closeFD(proc)
	fd, err := unix.Openat(proc, "self/oom_score_adj", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, Failed(StagePrivileges, os.NewSyscallError("open oom_score_adj", err))
	}
	own := make([]byte, 16)
	n, err := unix.Read(fd, own)
	if err != nil {
		return nil, Failed(StagePrivileges, os.NewSyscallError("read oom_score_adj", err))
	}
	return &oomScore{fd: fd, own: bytes.TrimSpace(own[:n])}, nil
}

// openOwnOOMScore is openOOMScore for a process that still sees the host's /proc.
func openOwnOOMScore() (*oomScore, error) {
	proc, err := openPath(unix.AT_FDCWD, "/proc")
	if err != nil {
		return nil, Failed(StageProc, err)
	}
	return openOOMScore(proc)
}

// raisedFor calls spawn with the highest score. When memory runs out, the kernel then kills the
// new process and its descendants before any other.
func (s *oomScore) raisedFor(spawn func() (int, error)) (int, error) {
	if err := s.set([]byte(strconv.Itoa(bundle.OOMScore))); err != nil {
		return 0, err
	}
	pid, err := spawn()
	if err != nil {
		return 0, errors.Join(err, s.set(s.own))
	}
	_ = s.set(s.own) // A process may always return to the score that it had.
	return pid, nil
}

func (s *oomScore) set(score []byte) error {
	_, err := unix.Write(s.fd, score)
	return os.NewSyscallError("write oom_score_adj", err)
}
