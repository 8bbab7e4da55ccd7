// Command standin imitates macOS's Seatbelt on Linux, for tests only. Package
// mactest builds and runs it.
//
// It starts a command in a root shaped like a Mac, under a seccomp filter that
// reports every file, network and signal call to the first process. For a caller
// that went through sandbox-exec, that process asks the model of the profile,
// and fails a denied call with EPERM.
//
// It is no security boundary: a path can change between the check and the call.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

func main() {
	self, err := os.Executable()
	if err == nil {
		err = run(filepath.Base(self), os.Args[1:])
	}
	fmt.Fprintln(os.Stderr, "stand-in:", err)
	os.Exit(statusBroken)
}

// statusBroken is the exit status when the stand-in itself fails.
const statusBroken = 99

// run returns only on an error. The program's own name selects what it is.
func run(name string, args []string) error {
	switch {
	case name == "sandbox-exec":
		return sandboxExec(args)
	case name == "sh", name == "bash":
		return oldBash()
	case len(args) > 1 && args[0] == roleFiltered:
		return execFiltered(args[1:])
	case len(args) == 1:
		return boot(args[0])
	}
	return errors.New("usage: standin MACHINE-AS-JSON")
}

// oldBash runs Linux's bash in the mode in which, like macOS's bash 3.2, it
// writes every here-document to a file. See hereDocument.
func oldBash() error {
	return syscall.Exec("/usr/libexec/linux/bash", os.Args, append(os.Environ(), "BASH_COMPAT=3.2"))
}
