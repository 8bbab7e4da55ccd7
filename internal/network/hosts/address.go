package hosts

import (
	"net/netip"
	"slices"
)

// Class says why an address is not public: "loopback", "private", "link-local",
// "cgnat", "multicast", "unspecified" or "reserved". It is "" for a public one.
func Class(addr netip.Addr) string {
	addr = embeddedIPv4(addr.WithZone(""))
	switch {
	case addr.IsLoopback():
		return "loopback"
	case addr.IsPrivate():
		return "private"
	case addr.IsLinkLocalUnicast():
		return "link-local"
	case addr.IsMulticast():
		return "multicast"
	case addr.IsUnspecified():
		return "unspecified"
	case within(addr, "100.64.0.0/10"):
		return "cgnat"
	case reserved(addr):
		return "reserved"
	}
	return ""
}

// embeddedIPv4 returns the IPv4 address that a mapped, NAT64 or 6to4 address leads to. It returns
// any other address unchanged.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case within(addr, "64:ff9b::/96"):
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(addr, "2002::/16"):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr.Unmap()
}

func reserved(addr netip.Addr) bool {
	if addr.Is4() {
		return within(addr,
			"0.0.0.0/8", "192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4",
			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation
			"168.63.129.16/32", // looks public, but is the host of an Azure machine
		)
	}
	// Only 2000::/3 is handed out. 2001::/23 holds Teredo.
	return !within(addr, "2000::/3") || within(addr, "2001::/23", "2001:db8::/32", "3fff::/20")
}

func within(addr netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
}
