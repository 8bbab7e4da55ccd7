package confine

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
)

// The filter is written out because it needs two things that the filter
// libraries lack: refusing a foreign architecture while allowing by default,
// and comparing only the 32 bits of an argument that the kernel looks at.

// Offsets in struct seccomp_data. Arguments are read by their low half, which
// comes first on both supported architectures.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArg0   = 16
	offsetArg1   = 24

	// firstX32 starts the system calls of the x32 ABI, which shares amd64's
	// architecture id.
	firstX32 = 0x40000000
)

type instructions = []unix.SockFilter

func filter(arch uint32) instructions {
	program := instructions{
		load(offsetArch), jump(unix.BPF_JEQ, arch, 1, 0), ret(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetNumber), jump(unix.BPF_JGE, firstX32, 0, 1), fail(unix.ENOSYS),
	}
	on := func(number uint32, then ...unix.SockFilter) {
		program = append(append(program, jump(unix.BPF_JEQ, number, 0, uint8(len(then)))), then...)
	}
	allow, deny := ret(unix.SECCOMP_RET_ALLOW), fail(unix.EPERM)
	numbers := callNumbers()
	for _, name := range calls.Denied() {
		on(numbers[name], deny)
	}
	for _, name := range calls.Absent() {
		on(numbers[name], fail(unix.ENOSYS))
	}
	for _, number := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		on(number, load(offsetArg0), jump(unix.BPF_JSET, calls.NewNamespace, 0, 1), deny, allow)
	}
	on(unix.SYS_IOCTL, oneOf(offsetArg1, calls.Ioctls(), deny, allow)...)
	for _, number := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		on(number, oneOf(offsetArg0, calls.Families(), allow, deny)...)
	}
	return append(program, allow)
}

// callNumbers has this architecture's number for each name in package calls.
func callNumbers() map[string]uint32 {
	return map[string]uint32{
		"mount": unix.SYS_MOUNT, "umount2": unix.SYS_UMOUNT2, "pivot_root": unix.SYS_PIVOT_ROOT, "chroot": unix.SYS_CHROOT,
		"setns": unix.SYS_SETNS, "open_tree": unix.SYS_OPEN_TREE, "move_mount": unix.SYS_MOVE_MOUNT, "fsopen": unix.SYS_FSOPEN,
		"fsmount": unix.SYS_FSMOUNT, "fspick": unix.SYS_FSPICK, "mount_setattr": unix.SYS_MOUNT_SETATTR, "ptrace": unix.SYS_PTRACE,
		"process_vm_readv": unix.SYS_PROCESS_VM_READV, "process_vm_writev": unix.SYS_PROCESS_VM_WRITEV, "pidfd_getfd": unix.SYS_PIDFD_GETFD,
		"keyctl": unix.SYS_KEYCTL, "add_key": unix.SYS_ADD_KEY, "request_key": unix.SYS_REQUEST_KEY, "bpf": unix.SYS_BPF,
		"perf_event_open": unix.SYS_PERF_EVENT_OPEN, "userfaultfd": unix.SYS_USERFAULTFD, "open_by_handle_at": unix.SYS_OPEN_BY_HANDLE_AT,
		"syslog": unix.SYS_SYSLOG, "init_module": unix.SYS_INIT_MODULE, "finit_module": unix.SYS_FINIT_MODULE, "delete_module": unix.SYS_DELETE_MODULE,
		"kexec_load": unix.SYS_KEXEC_LOAD, "kexec_file_load": unix.SYS_KEXEC_FILE_LOAD, "clone3": unix.SYS_CLONE3, "io_uring_setup": unix.SYS_IO_URING_SETUP,
	}
}

// oneOf returns instructions that run then if the argument at offset is among values, and otherwise
// if not.
func oneOf(offset uint32, values []uint32, then, otherwise unix.SockFilter) instructions {
	program := instructions{load(offset)}
	for i, value := range values {
		program = append(program, jump(unix.BPF_JEQ, value, uint8(len(values)-i), 0))
	}
	return append(program, otherwise, then)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// jump skips ifTrue or ifFalse instructions.
func jump(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
}

func ret(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func fail(errno unix.Errno) unix.SockFilter { return ret(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// filterSystemCalls applies the filter to every thread.
func filterSystemCalls() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	program := filter(arch)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	switch thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&header))); {
	case errno != 0:
		return os.NewSyscallError("seccomp", errno)
	case thread != 0:
		return fmt.Errorf("thread %d cannot take the filter", thread)
	}
	return nil
}
