package sandbox

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/wire"
)

// A Gateway lets the caller stand in for other machines, inside a sandbox's own network. Nothing is
// routed: commands reach only the listeners that the caller opens.
type Gateway struct {
	queries net.PacketConn
	// sockets leads to a process inside, which makes TCP sockets on request. attempts gets the first
	// packet of each connection. Both are unset if there are no stand-ins.
	sockets  wire.Conn
	attempts *os.File
	asking   sync.Mutex
}

// Gateway returns what Spec.Gateway asked for. It is nil on a back end that does not mount.
func (b *Box) Gateway() *Gateway { return b.ports.gateway }

// receiveGateway takes over the files that confine.Setup.Gateway describes.
func receiveGateway(control wire.Conn) (*Gateway, error) {
	fds, err := control.ReceiveFiles(new(int))
	if err != nil || len(fds) == 0 {
		return nil, errors.Join(errors.New("the sandbox sent no socket for DNS queries"), err)
	}
	g := &Gateway{}
	file := os.NewFile(uintptr(fds[0]), "queries")
	defer file.Close()
	g.queries, err = net.FilePacketConn(file)
	if len(fds) > 1 {
		var adoptErr error
		g.sockets, adoptErr = wire.Adopt(fds[1])
		err = errors.Join(err, adoptErr)
	}
	if len(fds) > 2 {
		err = errors.Join(err, unix.SetNonblock(fds[2], true))
		g.attempts = os.NewFile(uintptr(fds[2]), "attempts")
	}
	return g, err
}

// Queries returns the socket at which the DNS queries of commands arrive.
func (g *Gateway) Queries() net.PacketConn { return g.queries }

// Listen opens a TCP listener inside the sandbox, at an address within Spec.StandIns.
func (g *Gateway) Listen(at netip.AddrPort) (net.Listener, error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := g.socket(family)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	// Without this option, a closed connection of a command's own server would hold the port.
	if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, address)); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, os.NewSyscallError("listen", err)
	}
	return net.FileListener(file)
}

func (g *Gateway) socket(family int) (int, error) {
	if g.sockets.UnixConn == nil {
		return -1, errors.New("the sandbox has no stand-in addresses")
	}
	g.asking.Lock()
	defer g.asking.Unlock()
	if err := errors.Join(g.sockets.SetDeadline(time.Now().Add(replyTimeout)), g.sockets.Send(family)); err != nil {
		return -1, err
	}
	var problem string
	fds, err := g.sockets.ReceiveFiles(&problem)
	if err != nil || len(fds) != 1 {
		return -1, errors.Join(errors.New("the sandbox sent no socket: "+problem), err)
	}
	return fds[0], nil
}

// WatchAttempts calls seen for each TCP connection that a command begins to an IPv4 stand-in, whether
// or not anything listens there. It only observes, and may miss some in a flood. stop reports the
// attempts that are still queued, and waits for the last call.
func (g *Gateway) WatchAttempts(seen func(to netip.AddrPort)) (stop func()) {
	if g.attempts == nil {
		return func() {}
	}
	raw, err := g.attempts.SyscallConn()
	if err != nil {
		return func() {}
	}
	// The limit is more than the socket's queue holds. It keeps a flood from delaying stop.
	const batch = 4096
	readQueued := func(fd uintptr) (more bool) {
		packet := make([]byte, 128)
		for range batch {
			n, err := unix.Read(int(fd), packet)
			if err != nil {
				return false
			}
			if to, ok := destination(packet[:n]); ok {
				seen(to)
			}
		}
		return true
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for err := error(nil); err == nil; {
			err = raw.Read(readQueued) // It fails once the deadline has passed.
		}
		_ = raw.Control(func(fd uintptr) { readQueued(fd) })
	})
	return func() {
		_ = g.attempts.SetReadDeadline(time.Now())
		reading.Wait()
	}
}

// destination returns the address and port to which an IPv4 packet with a TCP segment goes.
func destination(packet []byte) (netip.AddrPort, bool) {
	const shortestHeader = 20
	if len(packet) < shortestHeader {
		return netip.AddrPort{}, false
	}
	segment := packet[min(int(packet[0]&0x0f)*4, len(packet)):]
	if len(segment) < 4 {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:20])), binary.BigEndian.Uint16(segment[2:])), true
}

func (g *Gateway) close() {
	if g == nil {
		return
	}
	if g.queries != nil {
		_ = g.queries.Close()
	}
	if g.sockets.UnixConn != nil {
		_ = g.sockets.Close()
	}
	_ = g.attempts.Close() // A nil file only returns an error.
}
