package hosttool

import "syscall"

// ownGroup also has the kernel stop the program if agentflow is killed. The
// signal is TERM, so that git can remove its lock files.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}
