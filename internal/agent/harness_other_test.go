//go:build !linux

package agent

import "syscall"

// dropRoot has nothing to do where tests are run by an ordinary user.
func dropRoot(*syscall.SysProcAttr) {}
