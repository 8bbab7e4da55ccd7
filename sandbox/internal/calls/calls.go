// Package calls lists the Linux system calls that a worker may not make, for
// the built-in filter and for a bundle's. It builds on every system, so its
// numbers are written out; they are the same on amd64 and arm64.
package calls

// Denied returns the calls that fail with EPERM.
func Denied() []string {
	return []string{
		"mount", "umount2", "pivot_root", "chroot", "setns",
		"open_tree", "move_mount", "fsopen", "fsmount", "fspick", "mount_setattr",
		"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd",
		"keyctl", "add_key", "request_key",
		"bpf", "perf_event_open", "userfaultfd", "open_by_handle_at", "syslog",
		"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load",
	}
}

// Absent returns the calls that fail with ENOSYS. A filter cannot inspect their arguments. ENOSYS
// makes programs fall back to older calls, which a filter can inspect.
func Absent() []string { return []string{"clone3", "io_uring_setup"} }

// NewNamespace holds the flags that clone and unshare may not be given:
// CLONE_NEWNS, NEWCGROUP, NEWUTS, NEWIPC, NEWUSER, NEWPID and NEWNET.
const NewNamespace = 0x7e020000

// Ioctls are the requests that type into a terminal: TIOCSTI and TIOCLINUX.
func Ioctls() []uint32 { return []uint32{0x5412, 0x541c} }

// Families returns the allowed socket families in ascending order: AF_UNIX, AF_INET, AF_INET6 and
// AF_NETLINK. A network namespace does not confine some others, above all AF_VSOCK.
func Families() []uint32 { return []uint32{1, 2, 10, 16} }

// Detail says which calls a sandbox announces beyond the usual ones. Those leave out the calls that
// copying or removing a whole tree repeats.
type Detail uint8

// The details.
const (
	// EveryFile adds each call that makes a file.
	EveryFile Detail = 1 << iota
	// EveryFolder adds each call that makes or removes a folder.
	EveryFolder
	// EveryRemoval adds each call that removes a file.
	EveryRemoval
)
