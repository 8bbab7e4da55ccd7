package main

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

func (c *call) socket() unix.Errno {
	switch c.int(0) {
	case unix.AF_UNIX:
		return c.ask("system-socket", model.Target{Name: "AF_UNIX"})
	case unix.AF_NETLINK: // Programs list the network interfaces with it.
		return c.ask("sysctl-read", model.Target{Name: "net.routetable.0.0.3.0"})
	}
	return 0
}

// sendMessage checks the destination of sendmsg, which is at the start of struct msghdr.
func (c *call) sendMessage() unix.Errno {
	header := c.read(c.args[1], 12)
	if len(header) < 12 {
		return 0
	}
	return c.onAddress("network-outbound", binary.NativeEndian.Uint64(header), int(binary.NativeEndian.Uint32(header[8:])))
}

// onAddress asks about op on the struct sockaddr at address in the caller's memory.
func (c *call) onAddress(op string, address uint64, size int) unix.Errno {
	if c.sandbox == nil || address == 0 {
		return 0
	}
	return c.onSockaddr(op, c.read(address, min(size, unix.SizeofSockaddrAny)))
}

func (c *call) listen() unix.Errno {
	if c.sandbox == nil {
		return 0
	}
	fd, err := copyDescriptor(c.pid(), c.int(0))
	if err != nil {
		return unix.EBADF
	}
	defer unix.Close(fd)
	raw, size := make([]byte, unix.SizeofSockaddrAny), uint32(unix.SizeofSockaddrAny)
	if _, _, errno := unix.Syscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(unsafe.Pointer(&size))); errno != 0 {
		return errno
	}
	return c.onSockaddr("network-inbound", raw[:size])
}

func (c *call) onSockaddr(op string, raw []byte) unix.Errno {
	if len(raw) < 3 {
		return 0
	}
	var ip []byte
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		name, _, _ := bytes.Cut(raw[2:], []byte{0})
		return c.onUnixSocket(op, string(name))
	case family == unix.AF_INET && len(raw) >= 8:
		ip = raw[4:8]
	case family == unix.AF_INET6 && len(raw) >= 24:
		ip = raw[8:24]
	default:
		return 0
	}
	host, _ := netip.AddrFromSlice(ip)
	return c.ask(op, model.Target{Host: host.String(), Port: int(binary.BigEndian.Uint16(raw[2:])), UDP: c.isDatagram()})
}

func (c *call) isDatagram() bool {
	fd, err := copyDescriptor(c.pid(), c.int(0))
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return kind == unix.SOCK_DGRAM
}

// maxSocketPath is the room in macOS's struct sockaddr_un, less the final NUL.
const maxSocketPath = 103

func (c *call) onUnixSocket(op, name string) unix.Errno {
	if name == "" || len(name) > maxSocketPath { // macOS has no abstract sockets.
		return unix.EINVAL
	}
	dir := "/"
	if name[0] != '/' {
		dir, _ = os.Readlink(c.proc("cwd"))
	}
	f, errno := c.resolve(dir, name, op != "network-bind")
	if errno == 0 && op == "network-bind" {
		errno = c.onNew(f, model.Special)
	}
	if errno != 0 || !f.exists && op == "network-outbound" {
		return errno
	}
	return c.ask(op, model.Target{Path: f.path, Type: model.Special})
}
