// Package without tells a deliberately broken agentflow what to leave out. Only
// the overlay of removal_linux_test.go imports it.
package without

import (
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// list is overwritten in each copy of the program, since its helpers get no
// environment, and in a container not even its name.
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

// Kill spares all processes where the caller is not the init of its own.
func Kill(pid int, sig syscall.Signal) error {
	if Is("pid") {
		return syscall.ESRCH
	}
	return syscall.Kill(pid, sig)
}

var called atomic.Bool

// Again is false the first time only.
func Again() bool { return called.Swap(true) }
