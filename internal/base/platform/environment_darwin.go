package platform

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ReadEnvironment reads the environment of a process, to see whether it can.
func ReadEnvironment(pid int) error {
	// A sysctl's name is looked up first. A denial of that step must not pass for one of the read.
	if _, err := unix.Sysctl("kern.ostype"); err != nil {
		return errors.New("no sysctl can be read: " + err.Error())
	}
	_, err := unix.SysctlRaw("kern.procargs2", pid)
	return err
}
