// Package without tells a deliberately broken agentflow which protections to leave out. Only the
// patched sources of mutant_linux_test.go import it.
package without

import (
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// list names the protections. The test overwrites it in each copy of the binary, because
// agentflow's helper processes get no environment, and in a container not even the program's name.
var list = "protections left out:................................................................"

// Is reports whether one of the named protections is left out.
func Is(names ...string) bool {
	_, text, _ := strings.Cut(strings.TrimRight(list, "."), ":")
	return slices.ContainsFunc(strings.Split(text, ","), func(name string) bool { return slices.Contains(names, name) })
}

// Unless returns value, or the zero value if a named protection is left out.
func Unless[T any](value T, names ...string) (zero T) {
	if Is(names...) {
		return zero
	}
	return value
}

// Kill is syscall.Kill, except that it does nothing when the PID namespace is left out. A signal
// to pid -1 would then reach the host's processes.
func Kill(pid int, sig syscall.Signal) error {
	if Is("pid") {
		return syscall.ESRCH
	}
	return syscall.Kill(pid, sig)
}

var called atomic.Bool

// Again reports whether it has been called before.
func Again() bool { return called.Swap(true) }
