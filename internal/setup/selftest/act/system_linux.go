//go:build !standin

package act

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// onThisSystem returns the Linux action with this verb, or nil.
func onThisSystem(verb string) action {
	switch verb {
	case "call":
		return func(name, _ string) error { return harmlessCall(name) }
	case "nest":
		return func(_, _ string) error {
			cmd := exec.Command("/bin/sh", "-c", ":")
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
			return cmd.Run()
		}
	case "share":
		return func(kind, outside string) error {
			own, err := os.Readlink("/proc/self/ns/" + kind)
			if err == nil && own != outside {
				return textAnswer("separate")
			}
			return err
		}
	case "segment":
		return func(id, _ string) error {
			_, err := unix.SysvShmCtl(number(id), unix.IPC_STAT, &unix.SysvShmDesc{})
			return err
		}
	case "parent":
		return func(how, file string) error {
			file = fmt.Sprintf("/proc/%d/%s", os.Getppid(), file)
			if how == "read" {
				return read(file, "")
			}
			return open(file, os.O_RDONLY)
		}
	case "gain":
		return func(_, _ string) error {
			noNewPrivs, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
			if noNewPrivs == 1 {
				return textAnswer("none")
			}
			return err
		}
	case "privilege":
		return privilege
	}
	return nil
}

// privilege succeeds if any thread of a process has a privilege. whose is "self" or "parent", and
// what is a key of the table below.
func privilege(whose, what string) error {
	pid := os.Getpid()
	if whose == "parent" {
		pid = os.Getppid()
	}
	// These are the lines of /proc/PID/status for a thread that lacks each privilege. The ambient
	// capabilities need no line, since they are a subset of the permitted ones.
	lacking := map[string][]string{
		"gain":         {"NoNewPrivs:1"},
		"unfiltered":   {"Seccomp:2"},
		"bounding":     {"CapBnd:0000000000000000"},
		"capabilities": {"CapInh:0000000000000000", "CapPrm:0000000000000000", "CapEff:0000000000000000"},
	}[what]
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	if err != nil || len(threads) == 0 {
		return textAnswer("no threads are shown")
	}
	for _, file := range threads {
		status, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for _, line := range lacking {
			if field, _, _ := strings.Cut(line, ":"); !strings.Contains(string(status), "\n"+field+":") {
				return textAnswer("not shown")
			}
			if !strings.Contains(strings.ReplaceAll(string(status), "\t", ""), line+"\n") {
				return nil
			}
		}
	}
	return textAnswer("none")
}

// harmlessCall makes a system call with invalid arguments, so that the call does nothing. It
// succeeds if the kernel rejects the arguments, which shows that no filter blocked the call.
func harmlessCall(name string) error {
	const bad = ^uintptr(0)
	call, known := map[string][6]uintptr{
		"mount":             {unix.SYS_MOUNT},
		"umount2":           {unix.SYS_UMOUNT2, 0, bad},
		"open_tree":         {unix.SYS_OPEN_TREE, bad, 0, bad},
		"chroot":            {unix.SYS_CHROOT},
		"setns":             {unix.SYS_SETNS, bad},
		"unshare":           {unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1},
		"clone3":            {unix.SYS_CLONE3},
		"ptrace":            {unix.SYS_PTRACE, unix.PTRACE_PEEKDATA},
		"process_vm_writev": {unix.SYS_PROCESS_VM_WRITEV, 0, 0, 1, 0, 1},
		"pidfd_getfd":       {unix.SYS_PIDFD_GETFD, bad, bad, bad},
		"keyctl":            {unix.SYS_KEYCTL, 9999},
		"add_key":           {unix.SYS_ADD_KEY},
		"bpf":               {unix.SYS_BPF, 9999},
		"perf_event_open":   {unix.SYS_PERF_EVENT_OPEN, 0, 0, 0, 0, bad},
		"userfaultfd":       {unix.SYS_USERFAULTFD, bad},
		"io_uring_setup":    {unix.SYS_IO_URING_SETUP},
		"socket":            {unix.SYS_SOCKET, unix.AF_MAX + 1, unix.SOCK_STREAM},
		// The kernel ignores the upper half of the request, so a filter must too.
		"TIOCSTI":   {unix.SYS_IOCTL, bad, 1<<32 | unix.TIOCSTI},
		"TIOCLINUX": {unix.SYS_IOCTL, bad, unix.TIOCLINUX},
	}[name]
	if !known {
		return textAnswer("no such call")
	}
	switch _, _, errno := unix.Syscall6(call[0], call[1], call[2], call[3], call[4], call[5], 0); errno {
	case unix.EPERM, unix.EACCES, unix.ENOSYS:
		return errno
	}
	return nil
}
