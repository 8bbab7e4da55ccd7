// Package notify answers, in the launcher, the system calls that a Linux sandbox announces. It lets
// each call go on unchanged, unless its handler has carried the call out. So it enforces nothing: the
// mounts and Landlock decide afterwards.
//
// A call's arguments are read from the caller's memory, which another of its threads can change. So
// they say what an ordinary program tried, and prove nothing about a hostile one.
package notify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
)

// A notice is struct seccomp_notif, and a response struct seccomp_notif_resp.
type (
	notice struct {
		id                 uint64
		thread, _          uint32
		number, _          uint32
		instructionPointer uint64
		args               [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// A Call is a system call whose caller is waiting. It is valid only until the handler returns.
type Call struct {
	calls.Announced
	notice notice
	answer response
	buffer [unix.PathMax]byte
}

// A Handler is given each call while its caller waits, so it must not block. If it returns a
// positive duration and no call comes within that time, it is called with nil.
type Handler func(*Call) (again time.Duration)

// Serve answers the calls that are announced on listener, until the sandbox is gone. It then closes listener.
func Serve(listener *os.File, handle Handler) {
	defer listener.Close()
	fd, known, c := listener.Fd(), calls.AllAnnounced(), &Call{}
	// This keeps both sides on one processor, on kernels that know it.
	_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for timeout := -1; ; {
		ready[0].Revents = 0
		_, _ = unix.Poll(ready, timeout) // A signal interrupts it.
		if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var again time.Duration
		c.notice = notice{}
		// The caller may have been interrupted since the poll.
		if ready[0].Revents&unix.POLLIN != 0 && ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notice)) {
			c.Announced = known[slices.IndexFunc(known, func(a calls.Announced) bool { return a.Number == c.notice.number })]
			c.answer = response{id: c.notice.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			again = handle(c)
			ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&c.answer))
		} else {
			again = handle(nil)
		}
		timeout = -1
		if again > 0 {
			timeout = int(again.Milliseconds())
		}
	}
}

// ioctl reports whether the request succeeded. It tries again after a signal, since a call that is
// left unanswered would wait for ever.
func ioctl(fd, request uintptr, argument unsafe.Pointer) bool {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno != unix.EINTR {
			return errno == 0
		}
	}
}

// Finish keeps the call from the kernel, and gives the caller the result of what the handler did in
// its place. err is nil or a unix.Errno. Finish always returns true.
func (c *Call) Finish(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	c.answer.errno, c.answer.flags = -int32(errno), 0
	return true
}

// RemovesFolder reports whether a call of the kind Remove is meant for a folder.
func (c *Call) RemovesFolder() bool {
	if c.File.Dir == calls.None {
		return c.Folder
	}
	return c.notice.args[c.File.Path+1]&unix.AT_REMOVEDIR != 0
}

// RenameFlags returns the flags of a call of the kind Rename.
func (c *Call) RenameFlags() uint {
	if c.Number != unix.SYS_RENAMEAT2 {
		return 0
	}
	return uint(uint32(c.notice.args[c.To.Path+1]))
}

// Thread returns the caller's id on the host.
func (c *Call) Thread() uint32 { return c.notice.thread }

// Proc returns the path of one of the caller's files in /proc.
func (c *Call) Proc(name string) string {
	return "/proc/" + strconv.Itoa(int(c.notice.thread)) + "/" + name
}

// read returns up to size bytes of the caller's memory. It stops at the first page that is not mapped.
func (c *Call) read(address uint64, size int) ([]byte, error) {
	local := []unix.Iovec{{Base: &c.buffer[0]}}
	local[0].SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.notice.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return c.buffer[:max(n, 0)], err
}

// OpenFlags returns the flags and the mode of a call of the kind Open.
func (c *Call) OpenFlags() (flags, mode uint64, err error) {
	switch {
	case c.Flags != calls.None:
		return c.notice.args[c.Flags], c.notice.args[c.Flags+1], nil
	case c.Number != unix.SYS_OPENAT2: // creat
		return unix.O_WRONLY | unix.O_CREAT, c.notice.args[1], nil
	}
	how, err := c.read(c.notice.args[2], 16)
	if len(how) < 16 {
		return 0, 0, err
	}
	return binary.NativeEndian.Uint64(how), binary.NativeEndian.Uint64(how[8:]), nil
}

// Path returns the absolute path in the sandbox that one of the call's names stands for. It is not clean.
func (c *Call) Path(name calls.Name) (string, error) {
	const usual = 256 // Most paths are shorter, and a short read seldom needs a second page.
	text, err := c.read(c.notice.args[name.Path], usual)
	if err == nil && bytes.IndexByte(text, 0) < 0 {
		text, err = c.read(c.notice.args[name.Path], len(c.buffer))
	}
	if err != nil {
		return "", err
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	path := string(text)
	if path == "" {
		return "", unix.ENOENT
	}
	if path[0] == '/' {
		return path, nil
	}
	from := "cwd"
	if name.Dir != calls.None && int32(c.notice.args[name.Dir]) != unix.AT_FDCWD {
		from = "fd/" + strconv.Itoa(int(int32(c.notice.args[name.Dir])))
	}
	dir, err := c.Readlink(from)
	return dir + "/" + path, err
}

// Readlink returns the text of one of the caller's links in /proc.
func (c *Call) Readlink(name string) (string, error) {
	n, err := unix.Readlink(c.Proc(name), c.buffer[:])
	return string(c.buffer[:max(n, 0)]), err
}

// TCPAddress returns where a call of the kind Connect leads. It reports false unless that is a TCP port.
func (c *Call) TCPAddress() (netip.AddrPort, bool) {
	raw, _ := c.read(c.notice.args[1], unix.SizeofSockaddrInet6)
	var ip netip.Addr
	switch {
	case len(raw) >= 8 && binary.NativeEndian.Uint16(raw) == unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(raw[4:]))
	case len(raw) >= 24 && binary.NativeEndian.Uint16(raw) == unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	default:
		return netip.AddrPort{}, false
	}
	address := netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:]))
	// Libraries connect a UDP socket only to learn a route.
	n, _ := unix.Getxattr(c.Proc("fd/"+strconv.Itoa(int(int32(c.notice.args[0])))), "system.sockprotoname", c.buffer[:32])
	return address, bytes.Contains(c.buffer[:max(n, 0)], []byte("TCP"))
}
