//go:build !linux

package hosttool

import "syscall"

// ownGroup starts the program in a new session. This system has no parent-death signal, so if
// agentflow is killed, the program runs to its end.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
