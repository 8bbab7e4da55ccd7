package hosttool

import "syscall"

// ownGroup starts the program in a new session, and has the kernel stop it if agentflow is killed.
// The signal is TERM, so that git can remove its lock files.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}
