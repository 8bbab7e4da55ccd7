package platform

import "golang.org/x/sys/unix"

// ReadEnvironment reads the environment of a process, to see whether it can.
func ReadEnvironment(pid int) error {
	_, err := unix.SysctlRaw("kern.procargs2", pid)
	return err
}
