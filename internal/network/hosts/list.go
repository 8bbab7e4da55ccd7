package hosts

import (
	"net/netip"
	"slices"
)

// A List is all that a worker may reach. An empty List allows nothing.
type List []Pattern

// Allows reports whether an entry matches this host, in any spelling, and port. Each address that
// the host resolves to must then pass AllowsAddress.
func (l List) Allows(host string, port int) bool {
	host, err := Normalize(host)
	if err != nil || port < 1 || port > 65535 {
		return false
	}
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.Covers(Pattern{host: host, port: port}) })
}

// AllowsAddress reports whether addr may be dialled for host. The owner of a name chooses its
// addresses, so an address that is not public needs its own entry.
func (l List) AllowsAddress(host string, addr netip.Addr, port int) bool {
	if !l.Allows(host, port) {
		return false
	}
	if name, _ := Normalize(host); name == "localhost" {
		return addr.Unmap() == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || addr == netip.IPv6Loopback()
	}
	return Class(addr) == "" || addr.IsValid() && l.Allows(addr.String(), port)
}

// ReachesOtherMachines reports whether the list has an entry other than a port of localhost.
func (l List) ReachesOtherMachines() bool {
	return slices.ContainsFunc(l, func(p Pattern) bool {
		_, local := p.LocalPort()
		return !local
	})
}

// Ports returns the ports on which a normalised host is allowed, in ascending order.
func (l List) Ports(host string) (ports []int) {
	for _, p := range l {
		switch {
		case !p.Covers(Pattern{host: host, port: p.port}):
		case p.port == 0:
			ports = append(ports, 80, 443)
		default:
			ports = append(ports, p.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Addresses returns the unicast addresses that have an entry, other than those of localhost.
func (l List) Addresses() (addresses []netip.Addr) {
	for _, p := range l {
		addr, err := netip.ParseAddr(p.host)
		if _, local := p.LocalPort(); err == nil && !local && (addr.IsGlobalUnicast() || addr.IsLoopback()) && !slices.Contains(addresses, addr) {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// Entry returns the entry that a user would add to allow this host and port,
// or "" if none would.
func Entry(host string, port int) string {
	host, err := Normalize(host)
	if err != nil || port < 1 {
		return ""
	}
	p := Pattern{host: host, port: port}
	if webPort(port) && !loopback(host) {
		p.port = 0
	}
	if _, err := parse(p.String()); err != nil {
		return ""
	}
	return p.String()
}
