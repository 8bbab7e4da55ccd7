package confine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/wire"
)

// openGateway returns the files that Setup.Gateway describes.
func openGateway(standIns []string) ([]*os.File, error) {
	queries, err := socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err == nil {
		// Resolvers ask here when /etc/resolv.conf is missing.
		err = unix.Bind(int(queries.Fd()), &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 53})
	}
	if err != nil {
		return nil, fmt.Errorf("listen for DNS queries: %w", err)
	}
	if len(standIns) == 0 {
		return []*os.File{queries}, nil
	}
	for _, text := range standIns {
		prefix, err := netip.ParsePrefix(text)
		if err == nil {
			err = addAddress(prefix)
		}
		// Where IPv6 is switched off, such an address can still be reached through the proxy.
		if err != nil && !prefix.Addr().Is6() {
			return nil, fmt.Errorf("add the address %s: %w", text, err)
		}
	}
	own, peer, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	go serveSockets(own)
	files := []*os.File{queries, peer}
	// This socket only observes, so a system that forbids it still gets a sandbox.
	if attempts, err := openAttempts(); err == nil {
		files = append(files, attempts)
	}
	return files, nil
}

func socket(family, kind, protocol int) (*os.File, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// serveSockets answers each address family that the launcher sends with a new TCP socket of this
// network namespace, or with none. The launcher binds it: as the owner of the user namespace it may
// use ports below 1024, and this process soon may not.
func serveSockets(launcher wire.Conn) {
	defer launcher.Close()
	for family := 0; launcher.Receive(&family) == nil; {
		made, err := socket(family, unix.SOCK_STREAM, 0)
		if err != nil {
			_ = launcher.Send(err.Error()) // If the launcher has gone, the next Receive says so.
			continue
		}
		_, _ = launcher.Send("", made), made.Close()
	}
}

// addAddress gives the loopback interface an address. For IPv4, the kernel then treats the whole
// prefix as local.
func addAddress(prefix netip.Prefix) error {
	route, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer closeFD(route)
	const loopbackIndex = 1
	address := prefix.Addr().AsSlice()
	request := struct {
		Header    unix.NlMsghdr
		Address   unix.IfAddrmsg
		Attribute unix.RtAttr
	}{
		unix.NlMsghdr{Type: unix.RTM_NEWADDR, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE | unix.NLM_F_REPLACE},
		unix.IfAddrmsg{Family: unix.AF_INET, Prefixlen: uint8(prefix.Bits()), Flags: unix.IFA_F_NODAD, Index: loopbackIndex},
		unix.RtAttr{Type: unix.IFA_LOCAL, Len: uint16(unix.SizeofRtAttr + len(address))},
	}
	if prefix.Addr().Is6() {
		request.Address.Family = unix.AF_INET6
	} else if prefix.Addr().IsLoopback() {
		request.Address.Scope = unix.RT_SCOPE_HOST
	}
	request.Header.Len = uint32(binary.Size(request) + len(address))
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		_, err = unix.Write(route, slices.Concat(message, address))
	}
	reply := make([]byte, 256)
	if err == nil {
		_, err = unix.Read(route, reply)
	}
	if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); err == nil && code != 0 {
		return unix.Errno(-code)
	}
	return err
}

// openAttempts returns a socket that gets a copy of the first packet of each TCP connection to an
// IPv4 address other than 127.0.0.1.
func openAttempts() (*os.File, error) {
	raw, err := socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP)
	if err != nil {
		return nil, err
	}
	const (
		offsetDestination, localhost = 16, 0x7f000001
		offsetFlags, synOnly         = 13, 0x02
		synAndAck, longestHeaders    = 0x12, 120
	)
	program := instructions{
		load(offsetDestination), jump(unix.BPF_JEQ, localhost, 5, 0),
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}, // The length of the IP header.
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: offsetFlags},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: synAndAck},
		jump(unix.BPF_JEQ, synOnly, 0, 1), ret(longestHeaders), ret(0),
	}
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if err := unix.SetsockoptSockFprog(int(raw.Fd()), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, filter); err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return raw, nil
}
