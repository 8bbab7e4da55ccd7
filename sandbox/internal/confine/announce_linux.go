package confine

import (
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/notify"
)

// announceWrites makes the calling thread, and the commands that it starts, wait before
// calls.AllAnnounced until the returned listener has answered. It restricts nothing. The launcher
// learns from it which files are the worker's, and what the worker tries in vain.
func announceWrites(detail calls.Detail) (*os.File, error) {
	// The first filter has refused every other architecture.
	program := instructions{load(offsetNumber)}
	for _, call := range calls.AllAnnounced() {
		then := announceIfWanted(call, detail)
		program = append(append(program, jump(unix.BPF_JEQ, call.Number, 0, uint8(len(then)))), then...)
	}
	program = append(program, ret(unix.SECCOMP_RET_ALLOW))
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Once the launcher has taken a call, no signal but SIGKILL interrupts it.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return nil, os.NewSyscallError("seccomp", errno)
	}
	// Where the launcher must know every file of the worker's, calls wait for it however long it takes.
	if detail&calls.EveryFile == 0 {
		if spare, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
			go notify.StandBy(spare)
		}
	}
	return os.NewFile(fd, "seccomp"), nil
}

// announceIfWanted returns the instructions for one call.
//
// An announcement costs about as much as copying a small file. So the calls that cp -r, tar and rm -r
// make for each file are left out, and the launcher learns of those from the errors that they print. A
// filter cannot read a path, but a copy is made with its original's mode, and a tree is removed through
// the descriptors of its folders. detail adds some of them again.
func announceIfWanted(call calls.Announced, detail calls.Detail) instructions {
	all, folders := detail&calls.EveryFile != 0, detail&calls.EveryFolder != 0
	allow, announce := ret(unix.SECCOMP_RET_ALLOW), ret(unix.SECCOMP_RET_USER_NOTIF)
	argument := func(position int) uint32 { return offsetArg0 + 8*uint32(position) }
	switch {
	case call.Kind == calls.Open && call.Flags != calls.None:
		writes := instructions{load(argument(call.Flags)), jump(unix.BPF_JSET, calls.WriteFlags, 1, 0), allow}
		if all {
			return append(writes, announce)
		}
		writes = append(writes, jump(unix.BPF_JSET, unix.O_EXCL, 1, 0), announce)
		return append(writes, oneOf(argument(call.Flags+1), []uint32{0o666, 0o600}, announce, allow)...)
	case call.Kind == calls.MakeFolder && !folders:
		return oneOf(argument(call.File.Path+1), []uint32{0o777}, announce, allow)
	case call.Kind == calls.Remove && call.File.Dir != calls.None && detail&calls.EveryRemoval == 0:
		byPath := oneOf(argument(call.File.Dir), []uint32{unix.AT_FDCWD & math.MaxUint32}, announce, allow)
		if folders {
			return append(instructions{load(argument(call.File.Path + 1)), jump(unix.BPF_JSET, unix.AT_REMOVEDIR, 0, 1), announce}, byPath...)
		}
		return byPath
	case call.Kind == calls.Link && !all:
		return instructions{allow}
	}
	return instructions{announce}
}
