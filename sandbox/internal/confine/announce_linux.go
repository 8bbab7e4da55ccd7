package confine

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
)

// announceWrites makes the calling thread, and the commands that it starts, wait before each of
// calls.AllAnnounced until the returned listener has answered. It restricts nothing. The launcher
// learns from it which files are the worker's, and what the worker tries in vain.
func announceWrites() (*os.File, error) {
	// The first filter has refused every other architecture.
	program := instructions{load(offsetNumber)}
	allow, announce := ret(unix.SECCOMP_RET_ALLOW), ret(unix.SECCOMP_RET_USER_NOTIF)
	for _, call := range calls.AllAnnounced() {
		then := instructions{announce}
		if call.Flags != calls.None {
			then = instructions{load(offsetArg0 + 8*uint32(call.Flags)), jump(unix.BPF_JSET, calls.WriteFlags, 0, 1), announce, allow}
		}
		program = append(append(program, jump(unix.BPF_JEQ, call.Number, 0, uint8(len(then)))), then...)
	}
	program = append(program, allow)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Once the launcher has taken a call, no signal but SIGKILL interrupts it.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return nil, os.NewSyscallError("seccomp", errno)
	}
	return os.NewFile(fd, "seccomp"), nil
}
