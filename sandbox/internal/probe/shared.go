package probe

import (
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/platform"
)

// This file holds the part of the probe for a sandbox with no namespaces, which
// shares the host's processes and loopback.

// elsewhere stands for any other machine. The address is reserved for
// documentation (RFC 5737), and a connection that the sandbox denies sends nothing.
const elsewhere = "192.0.2.1:9"

// OnSharedHost adds to a challenge, and runs the control of each addition. The
// inside must not read the environment of the process launcher, and must reach
// each allowed listener. With localServers it may reach the control's TCP listener
// too, so TCP to another machine and UDP to the control take the place of that.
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
	c.packets, challenge.Address, challenge.Datagram = packets, elsewhere, packets.LocalAddr().String()
	if err := errors.Join(sendDatagram(challenge.Datagram), packets.SetReadDeadline(time.Now().Add(timeout))); err != nil {
		return err
	}
	_, _, err = packets.ReadFrom(make([]byte, 1))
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
	if c.Datagram != "" {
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

// Confirm takes the probe's connections off the allowed listeners, so that their
// servers never see them. One that did not arrive counts as timed out.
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
	switch localServers := c.Datagram != ""; {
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
