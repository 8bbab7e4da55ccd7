package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"agentflow/sandbox/internal/notify"
)

// socketTables are the files in /proc that list a network's TCP sockets.
var socketTables = [...]string{"net/tcp", "net/tcp6"}

// Listeners returns the addresses on which the host listens for TCP connections. inside returns the
// ports that the sandbox's own loopback serves, or has served within the last minute. It knows them
// only once Observe has seen a connection. Nothing is dialled.
func (b *Box) Listeners() (onHost []netip.AddrPort, inside func() map[uint16]bool) {
	for _, name := range socketTables {
		table, _ := os.ReadFile("/proc/self/" + name) // A kernel may lack IPv6.
		for _, s := range parseSockets(string(table)) {
			if s.listening {
				onHost = append(onHost, s.local)
			}
		}
	}
	return onHost, b.announcer.servedPorts
}

// openSocketTables opens the tables of the caller's network. They stay readable after it has ended.
func (a *announcer) openSocketTables(c *notify.Call) {
	if a.sockets != nil {
		return
	}
	for _, name := range socketTables {
		if f, err := os.Open(c.Proc(name)); err == nil {
			a.sockets = append(a.sockets, f)
		}
	}
}

func (a *announcer) servedPorts() map[uint16]bool {
	a.mu.Lock()
	tables := a.sockets
	a.mu.Unlock()
	ports := map[uint16]bool{}
	for _, f := range tables {
		table, _ := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt32))
		// A connection stays listed for a minute after it is closed. One that was refused does not.
		for _, s := range parseSockets(string(table)) {
			ports[s.local.Port()], ports[s.remote.Port()] = true, true
		}
	}
	return ports
}

type tcpSocket struct {
	local, remote netip.AddrPort
	listening     bool
}

// parseSockets reads a table such as /proc/net/tcp. It leaves out the sockets that are still connecting.
func parseSockets(table string) (sockets []tcpSocket) {
	const connecting, listening = "02", "0A"
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		if len(f) < 4 || f[3] == connecting {
			continue
		}
		if local := parseSocketAddress(f[1]); local.IsValid() {
			sockets = append(sockets, tcpSocket{local, parseSocketAddress(f[2]), f[3] == listening})
		}
	}
	return sockets
}

// parseSocketAddress reads text such as 0100007F:1F90, whose address is printed as 32-bit numbers.
func parseSocketAddress(text string) netip.AddrPort {
	address, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(address)
	number, err := strconv.ParseUint(port, 16, 16)
	if err != nil || len(raw)%4 != 0 {
		return netip.AddrPort{}
	}
	for i := 0; i < len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(ip.Unmap(), uint16(number))
}
