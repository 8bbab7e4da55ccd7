package sandbox

import "net/netip"

// An announcer has no state on macOS, where the system log says what was denied.
type announcer struct{}

func (*announcer) close() {}

// Observe returns nil on macOS.
func (*Box) Observe() <-chan Attempt { return nil }

// Listeners returns nothing on macOS.
func (*Box) Listeners() (onHost []netip.AddrPort, inside func() map[uint16]bool) {
	return nil, func() map[uint16]bool { return nil }
}
