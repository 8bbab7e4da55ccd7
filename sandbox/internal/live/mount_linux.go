package live

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A cover is a read-only mount to add to the sandbox.
type cover struct {
	source string
	// onHost is set if source is a path of the host, and not of the sandbox.
	onHost bool
}

// A call is one system call of the mounting process.
type call struct {
	name   string
	number uintptr
	args   [5]uintptr
	// keep, if set, is the number to which the descriptor that the call returns is copied.
	keep uintptr
}

// mount mounts c at target in the running sandbox. It follows no link in either path.
//
// Nothing in the sandbox has the right to mount. The launcher has it, as the owner of the sandbox's
// user namespace, but only a process with one thread can enter that namespace. So a forked child
// makes the calls. It stays outside the sandbox's PID namespace, where no command can name it.
func (in *Inside) mount(c cover, target string) error {
	if in.User == nil {
		return errors.New("this runtime cannot add a mount to a running sandbox")
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	address := func(p unsafe.Pointer) uintptr {
		pinner.Pin(p)
		return uintptr(p)
	}
	text := func(s string) uintptr { return address(unsafe.Pointer(&append([]byte(s), 0)[0])) }
	// The child has no use for standard output and error, so it keeps its descriptors there.
	const point, tree, whole = 1, 2, unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS}
	attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	open := func(path string) call {
		return call{"open", unix.SYS_OPENAT2, [5]uintptr{0, text(path), address(unsafe.Pointer(how)), unix.SizeofOpenHow}, point}
	}
	enter := call{"setns", unix.SYS_SETNS, [5]uintptr{in.Mounts.Fd(), unix.CLONE_NEWNS}, 0}
	reachSource := enter
	if c.onHost { // A mount can be copied only from a namespace in which the caller may mount.
		reachSource = call{"unshare", unix.SYS_UNSHARE, [5]uintptr{unix.CLONE_NEWNS}, 0}
	}
	return runForked([]call{
		{"setns", unix.SYS_SETNS, [5]uintptr{in.User.Fd(), unix.CLONE_NEWUSER}, 0},
		reachSource,
		open(c.source),
		{"open_tree", unix.SYS_OPEN_TREE, [5]uintptr{point, text(""), unix.OPEN_TREE_CLONE | whole}, tree},
		{"mount_setattr", unix.SYS_MOUNT_SETATTR, [5]uintptr{tree, text(""), whole, address(unsafe.Pointer(attr)), unix.MOUNT_ATTR_SIZE_VER0}, 0},
		enter,
		open(target),
		{"move_mount", unix.SYS_MOVE_MOUNT, [5]uintptr{tree, text(""), point, text(""), unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH}, 0},
	})
}

// runForked makes the calls in a child process, and returns the error of the first that fails.
func runForked(calls []call) error {
	// The child reports through shared memory: how many calls have succeeded, and the error.
	page, err := unix.Mmap(-1, 0, 2, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(page) }()
	report := (*[2]byte)(page)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The child has no Go runtime, so it must not handle a signal.
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return os.NewSyscallError("sigprocmask", err)
	}
	pid, errno := fork(calls, report)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		return os.NewSyscallError("fork", errno)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(int(pid), nil, unix.WALL, nil)
	}
	switch done := int(report[0]); {
	case done == len(calls):
		return nil
	case report[1] == 0:
		return errors.New("the process that mounts was killed")
	default:
		return os.NewSyscallError(calls[done].name, syscall.Errno(report[1]))
	}
}

// fork starts a child that makes the calls and exits. The child must not grow its stack, allocate
// or enter the scheduler.
//
//go:nosplit
//go:norace
//go:noinline
func fork(calls []call, report *[2]byte) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	for i := range calls {
		c := &calls[i]
		var fd uintptr
		fd, _, errno = syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], 0)
		if errno == 0 && c.keep != 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, fd, c.keep, 0, 0, 0, 0)
		}
		if errno != 0 {
			report[1] = byte(errno)
			break
		}
		report[0]++
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
