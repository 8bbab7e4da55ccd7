package confine

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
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

	newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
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
	for _, number := range []uint32{
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
		unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	} {
		on(number, deny)
	}
	// A filter cannot see what these are asked to do. ENOSYS makes callers
	// fall back to the older calls, where it can.
	on(unix.SYS_CLONE3, fail(unix.ENOSYS))
	on(unix.SYS_IO_URING_SETUP, fail(unix.ENOSYS))
	for _, number := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		on(number, load(offsetArg0), jump(unix.BPF_JSET, newNamespace, 0, 1), deny, allow)
	}
	on(unix.SYS_IOCTL, load(offsetArg1),
		jump(unix.BPF_JEQ, unix.TIOCSTI, 1, 0), jump(unix.BPF_JEQ, unix.TIOCLINUX, 0, 1), deny, allow)
	// Other families, AF_VSOCK above all, are not held by a network namespace.
	for _, number := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		on(number, load(offsetArg0),
			jump(unix.BPF_JEQ, unix.AF_UNIX, 4, 0), jump(unix.BPF_JEQ, unix.AF_INET, 3, 0),
			jump(unix.BPF_JEQ, unix.AF_INET6, 2, 0), jump(unix.BPF_JEQ, unix.AF_NETLINK, 1, 0), deny, allow)
	}
	return append(program, allow)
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
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
