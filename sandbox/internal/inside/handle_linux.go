package inside

import (
	"os"

	"golang.org/x/sys/unix"
)

func openHandle(h Handle) (*os.File, error) {
	if h == WriteGroup {
		return NewWriteGroup()
	}
	return os.Open(string(h))
}

// NewWriteGroup returns a fanotify group that names files by their handles. It needs no privilege.
func NewWriteGroup() (*os.File, error) {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_REPORT_FID|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY)
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	return os.NewFile(uintptr(fd), "fanotify"), nil
}
