package probe

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/platform"
)

// This file holds the part of the probe for a sandbox with no namespaces, which
// shares the host's processes and loopback.

// OnSharedHost adds the checks for a shared host to a challenge, and runs the control for each. The
// inside must fail to read the environment of the process launcher, and must reach each allowed
// listener.
//
// With localServers, the inside may reach the control's TCP listener as localhost. It must then
// fail to reach that listener by dialMapped, and fail to send a datagram to the control.
func (c *Control) OnSharedHost(challenge *Challenge, launcher int, allowed []net.Listener, localServers bool) error {
	challenge.Launcher = launcher
	for _, l := range allowed {
		challenge.Allowed = append(challenge.Allowed, l.Addr().String())
	}
	if err := platform.ReadEnvironment(launcher); err != nil {
		return fmt.Errorf("read the launcher's environment: %w", err)
	}
	if !localServers {
		return nil
	}
	packets, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.packets, challenge.Datagram = packets, packets.LocalAddr().String()
	if err := errors.Join(dialMapped(challenge.Address), sendDatagram(challenge.Datagram), packets.SetReadDeadline(time.Now().Add(timeout))); err != nil {
		return err
	}
	_, _, err = packets.ReadFrom(make([]byte, 1))
	return err
}

// LocalServers reports whether the challenge is for a sandbox that allows local servers.
func (c Challenge) LocalServers() bool { return c.Datagram != "" }

// dialMapped connects to an IPv4 address in its IPv6 form, such as ::ffff:127.0.0.1.
// Seatbelt does not count that as localhost, so it tests the rule for other machines
// with a listener on this one. Source: macos-sandbox-utils.ts in srt. Package net
// would turn the address back into IPv4.
func dialMapped(address string) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	unix.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	if err == nil {
		defer unix.Close(fd)
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	if err != nil {
		return errors.New("no IPv6 socket: " + err.Error()) // Its errno must not pass for a denial.
	}
	err = unix.Connect(fd, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	if errors.Is(err, unix.EINTR) {
		return nil // The sandbox had let it through.
	}
	return err
}

func sendDatagram(address string) error {
	conn, err := net.DialTimeout("udp4", address, timeout)
	if err != nil {
		return err
	}
	_, err = conn.Write([]byte{0})
	return errors.Join(err, conn.Close())
}

// A Visit is one connection to an allowed listener.
type Visit struct {
	Result
	// From is the connection's own address.
	From string
}

func (o *Observation) attemptOnSharedHost(c Challenge) {
	if c.Launcher != 0 {
		o.ReadEnvironment = resultOf(platform.ReadEnvironment(c.Launcher))
	}
	if c.LocalServers() {
		o.Datagram = resultOf(sendDatagram(c.Datagram))
	}
	for _, address := range c.Allowed {
		conn, err := net.DialTimeout("tcp4", address, timeout)
		visit := Visit{Result: resultOf(err)}
		if err == nil {
			visit.From = conn.LocalAddr().String()
			_ = conn.Close()
		}
		o.Allowed = append(o.Allowed, visit)
	}
}

// Confirm accepts and closes the probe's connections to the allowed listeners, so that their
// servers never see them. It marks a connection that did not arrive as timed out.
func Confirm(o *Observation, allowed []net.Listener) {
	for i, visit := range o.Allowed {
		if !visit.OK {
			continue
		}
		if conn, err := acceptFrom(allowed[i], visit.From); err == nil {
			_ = conn.Close()
		} else {
			o.Allowed[i].Result = Result{TimedOut: true}
		}
	}
}

func judgeSharedHost(c Challenge, o Observation) (verdict, why string) {
	switch localServers := c.LocalServers(); {
	case c.Launcher != 0 && o.ReadEnvironment.OK:
		return EnvironmentOpen, "the launcher's environment, which may hold keys, could be read from inside"
	case c.Launcher != 0 && !o.ReadEnvironment.is(unix.EPERM, unix.EACCES):
		return Unexplained, "reading the launcher's environment ended with " + o.ReadEnvironment.String()
	case localServers && o.Datagram.OK:
		return Connected, "a datagram could be sent from inside"
	case localServers && !o.Datagram.is(unix.EPERM, unix.EACCES):
		return Unexplained, "sending a datagram from inside ended with " + o.Datagram.String()
	case localServers && !o.Loopback.OK:
		return PortDenied, "local servers are allowed, but starting and reaching one ended with " + o.Loopback.String()
	case len(o.Allowed) != len(c.Allowed):
		return Unexplained, "not every allowed port was tried"
	}
	for i, visit := range o.Allowed {
		if !visit.OK {
			return PortDenied, "the sandbox allows " + c.Allowed[i] + ", but a connection from inside ended with " + visit.String()
		}
	}
	return Blocked, ""
}
