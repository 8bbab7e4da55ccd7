package observe

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"agentflow/internal/network/proxy"
	"agentflow/internal/run/denials"
)

// listHosts lists what the proxy has denied since the last call.
func (o *Observer) listHosts() {
	all := o.Hosts()
	for _, d := range all[o.hosts:] {
		f := o.connection(d.Host, d.Entry)
		if d.Port != 0 {
			f.Target = net.JoinHostPort(d.Host, strconv.Itoa(d.Port))
		}
		if d.Entry == "" {
			f.Unfixable = "nothing can allow it: the proxy refused it as " + d.Reason
		}
		o.ledger.add(f)
	}
	o.hosts = len(all)
}

func (o *Observer) connection(target, entry string) Found {
	return Found{Denied: denials.Denied{Action: denials.ActionConnect, Target: target, By: o.By}, Ask: entry}
}

func (o *Observer) localPort(port uint16) Found {
	entry := "localhost:" + strconv.Itoa(int(port))
	return o.connection(entry, entry)
}

// ports holds the ports of the loopback that commands have connected to.
type ports struct {
	// fresh are those since the last report. denied have been listed, and own are known to be the sandbox's.
	fresh, denied, own map[uint16]bool
}

// connected notes a connection that did not go through the proxy.
func (o *Observer) connected(address netip.AddrPort) {
	switch ip := address.Addr(); {
	case isLocalhost(ip):
		if o.ports.fresh == nil {
			o.ports = ports{map[uint16]bool{}, map[uint16]bool{}, map[uint16]bool{}}
		}
		o.ports.fresh[address.Port()] = true
	case slices.ContainsFunc(proxy.StandIns(o.Job.Network), func(p netip.Prefix) bool { return p.Contains(ip) }):
		// The proxy gets these connections, and decides.
	case ip.IsGlobalUnicast() && address.Port() != 0: // Libraries try a link-local address only to learn whether they run in a cloud.
		o.ledger.add(o.connection(address.String(), address.String()))
	}
}

func isLocalhost(ip netip.Addr) bool {
	return ip.IsUnspecified() || ip == netip.IPv6Loopback() || ip == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// listPorts lists the ports that the host serves and the sandbox does not. A connection to any other
// port would have failed outside too. A command may be waiting for its own server to start, so a
// port is withdrawn if the sandbox serves it later.
func (o *Observer) listPorts(last bool) {
	p := &o.ports
	if len(p.fresh) == 0 && (!last || len(p.denied) == 0) {
		return
	}
	onHost, inside := o.Box.Listeners()
	var doubtful []uint16
	for _, l := range onHost {
		if port := l.Port(); isLocalhost(l.Addr()) && !p.own[port] && (p.fresh[port] || p.denied[port]) {
			doubtful = append(doubtful, port)
		}
	}
	clear(p.fresh)
	if len(doubtful) == 0 {
		return
	}
	slices.Sort(doubtful)
	served := inside()
	for _, port := range doubtful {
		p.own[port], p.denied[port] = served[port], !served[port]
		if f := o.localPort(port); served[port] {
			o.ledger.withdraw(f.Action, f.Target)
		} else {
			o.ledger.add(f)
		}
	}
}

// loggedPort lists a port from the macOS system log, which does not name the host. It takes the port
// for a local one if a program of this machine holds it.
func (o *Observer) loggedPort(text string) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return
	}
	defer syscall.Close(fd)
	if errors.Is(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}), syscall.EADDRINUSE) {
		o.ledger.add(o.localPort(uint16(port)))
	}
}
