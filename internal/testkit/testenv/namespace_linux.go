package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// freshVar is set for the first process in a new network namespace, where loopback is still down.
const freshVar = "TESTENV_FRESH_NAMESPACE"

func startInNamespace(cmd *exec.Cmd) error {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	cmd.SysProcAttr = attr
	cmd.Env = append(cmd.Env, freshVar+"=1")
	if err := cmd.Start(); err != nil {
		return refused(err)
	}
	return nil
}

func refused(err error) error {
	return fmt.Errorf("no network namespace (%w): allow user namespaces, or in a container run with CAP_SYS_ADMIN and CAP_NET_ADMIN", err)
}

// finishNamespace brings loopback up in a new namespace. Unless the user is root, it then drops
// CAP_NET_ADMIN by executing the test binary again.
func finishNamespace() error {
	if os.Getenv(freshVar) == "" {
		return nil
	}
	if err := loopbackUp(); err != nil {
		return refused(err)
	}
	if err := os.Unsetenv(freshVar); err != nil || os.Geteuid() == 0 {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Each thread has its own capabilities. Drop this thread's, and let exec end the other
	// threads.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
