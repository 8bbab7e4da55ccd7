package bundle

import (
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"agentflow/sandbox/internal/calls"
)

// Linux's error numbers, whatever system renders the bundle.
const (
	eperm  = 1
	enosys = 38
)

// seccomp returns the bundle's system call filter. The filter names no architecture, so only the
// machine's own is allowed.
func seccomp() *specs.LinuxSeccomp {
	filter := &specs.LinuxSeccomp{DefaultAction: specs.ActAllow}
	fail := func(errno uint, names []string, args ...specs.LinuxSeccompArg) {
		filter.Syscalls = append(filter.Syscalls, specs.LinuxSyscall{Names: names, Action: specs.ActErrno, ErrnoRet: &errno, Args: args})
	}
	fail(eperm, calls.Denied())
	fail(enosys, calls.Absent())
	for flag := uint64(1); flag <= calls.NewNamespace; flag <<= 1 {
		if flag&calls.NewNamespace != 0 {
			fail(eperm, []string{"clone", "unshare"}, specs.LinuxSeccompArg{Op: specs.OpMaskedEqual, Value: flag, ValueTwo: flag})
		}
	}
	// The kernel looks only at the low half of a request.
	for _, request := range calls.Ioctls() {
		fail(eperm, []string{"ioctl"}, specs.LinuxSeccompArg{Index: 1, Op: specs.OpMaskedEqual, Value: 1<<32 - 1, ValueTwo: uint64(request)})
	}
	// A rule cannot compare one argument twice, so deny each number between the allowed families.
	sockets, next := []string{"socket", "socketpair"}, uint32(0)
	for _, family := range calls.Families() {
		for ; next < family; next++ {
			fail(eperm, sockets, specs.LinuxSeccompArg{Op: specs.OpEqualTo, Value: uint64(next)})
		}
		next++
	}
	fail(eperm, sockets, specs.LinuxSeccompArg{Op: specs.OpGreaterEqual, Value: uint64(next)})
	return filter
}
