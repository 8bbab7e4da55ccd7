//go:build !linux

package hosttool

import "syscall"

// ownGroup has no parent-death signal to set here: if agentflow is killed, a
// call under way runs to its end.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
