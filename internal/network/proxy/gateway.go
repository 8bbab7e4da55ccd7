package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/hosts"
)

// maxNames limits the names that get an address, since each holds listeners for the rest of the run.
const maxNames = 1000

// A Gateway is the inside of a sandbox's network, which only the worker can reach.
type Gateway interface {
	// Queries returns the socket at which the worker's DNS queries arrive.
	Queries() net.PacketConn
	// Listen opens a listener at an address within StandIns.
	Listen(at netip.AddrPort) (net.Listener, error)
	// WatchAttempts reports the connections that the worker begins, until stop returns.
	WatchAttempts(seen func(to netip.AddrPort)) (stop func())
}

// namePool holds the addresses that stand for names. The range is reserved for benchmarks, so no
// public host has one of them.
func namePool() netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 1}), 16) }

// StandIns returns the addresses that a Gateway needs for this list.
func StandIns(allow hosts.List) []netip.Prefix {
	if !allow.ReachesOtherMachines() {
		return nil
	}
	prefixes := []netip.Prefix{namePool()}
	for _, addr := range allow.Addresses() {
		prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
	}
	return prefixes
}

// standIns gives each allowed host an address in the sandbox, and listens there on its allowed ports.
type standIns struct {
	proxy   *Proxy
	gateway Gateway

	mu        sync.Mutex
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
	listening map[netip.AddrPort]bool
	last      netip.Addr // of the pool
}

// ServeGateway serves the clients that ignore the proxy's variables. An allowed name resolves to a
// listener of the proxy's, and an allowed address is one. Each connection to such a listener is then
// decided and logged as a CONNECT is. ServeGateway returns once the addresses can be reached.
func (p *Proxy) ServeGateway(g Gateway) {
	s := &standIns{
		proxy: p, gateway: g, last: namePool().Addr(),
		addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}, listening: map[netip.AddrPort]bool{},
	}
	for _, addr := range p.config.Allow.Addresses() {
		s.hosts[addr] = addr.String()
		// This fails for an address that the sandbox cannot have, which leaves the way through the proxy.
		_, _ = s.listen(addr.String(), addr)
	}
	p.stopWatching = g.WatchAttempts(s.noteAttempt)
	if p.own(g.Queries()) {
		go (&nameServer{standIns: s}).serve(g.Queries())
	}
}

// addressOf returns the address that stands for an allowed name. It is not valid if the name cannot
// be served, and the log then says why.
func (s *standIns) addressOf(name string) netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr, known := s.addresses[name]
	if !known {
		if len(s.addresses) == maxNames {
			s.proxy.journal.record(Decision{Host: name, Reason: "too-many-names"})
			return netip.Addr{}
		}
		for addr = s.last.Next(); s.hosts[addr] != ""; {
			addr = addr.Next()
		}
		s.last, s.addresses[name], s.hosts[addr] = addr, addr, name
	}
	// If a server of the worker's holds the port on every address, it would get the connection.
	if port, err := s.listen(name, addr); err != nil {
		s.proxy.journal.record(Decision{Host: name, Port: port, Reason: "port-in-use"})
		return netip.Addr{}
	}
	return addr
}

// listen opens the listeners for host that are not open yet. With an error it returns the port that failed.
func (s *standIns) listen(host string, addr netip.Addr) (failed int, err error) {
	for _, port := range s.proxy.config.Allow.Ports(host) {
		at := netip.AddrPortFrom(addr, uint16(port))
		if s.listening[at] {
			continue
		}
		l, err := s.gateway.Listen(at)
		if err != nil {
			return port, err
		}
		s.listening[at] = true
		s.proxy.serveRaw(l, func(near *client) { s.proxy.pass(near, target{"https", host, port}) })
	}
	return 0, nil
}

// noteAttempt records a connection to a port that is not allowed. Nothing listens there, so the kernel
// has refused it already.
func (s *standIns) noteAttempt(to netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host, port := s.hosts[to.Addr()], int(to.Port())
	if host != "" && port != 0 && !slices.Contains(s.proxy.config.Allow.Ports(host), port) {
		s.proxy.journal.record(Decision{Host: host, Port: port, Reason: notListed})
	}
}

// pass joins a raw connection to t. Raw TCP cannot carry a reason, so a failure is a reset.
func (p *Proxy) pass(near *client, t target) {
	defer near.Close()
	// Java would not trust the launcher's certificate, so a raw connection with TLS gets no login.
	if registry, ok := p.asRegistry(t); ok && registry.scheme == "http" {
		p.serveRegistry(near, nil, registry)
		return
	}
	via, err := p.config.Route(t.scheme, t.host, t.port)
	if err != nil {
		reason := finding.UpstreamProxyInvalid
		if errors.Is(err, ErrNotListed) {
			reason = notListed
		}
		p.journal.record(t.decision(false, reason, ""))
		near.reset()
		return
	}
	far, early, err := p.connect(t, via)
	if err != nil {
		p.journal.record(t.failure(err))
		near.reset()
		return
	}
	defer far.Close()
	p.connected(t, far, via != nil)
	if _, err := near.Write(early); err == nil {
		p.pipe(near.Conn, far, nil)
	}
}
