package platform

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ReadEnvironment reads the environment of a process, to see whether it can.
func ReadEnvironment(pid int) error {
	// Reading a sysctl first looks up its name. Rule out a denial of that lookup, so that it is not
	// mistaken for a denial of the read.
	if _, err := unix.Sysctl("kern.ostype"); err != nil {
		return errors.New("no sysctl can be read: " + err.Error())
	}
	_, err := unix.SysctlRaw("kern.procargs2", pid)
	return err
}
