package proxy

import (
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"agentflow/internal/network/hosts"
)

// answerLifetime is in seconds. An answer stays true for the whole run.
const answerLifetime = 3600

// A nameServer answers the worker's DNS queries from the list alone. It never asks another server.
type nameServer struct {
	*standIns
	// lastDenied is the name that was last recorded as denied.
	lastDenied string
}

func (n *nameServer) serve(queries net.PacketConn) {
	for query := make([]byte, 512); ; {
		size, from, err := queries.ReadFrom(query)
		if err != nil {
			return
		}
		if reply := n.reply(query[:size]); reply != nil {
			_, _ = queries.WriteTo(reply, from) // A resolver asks again.
		}
	}
}

// reply returns the answer to a query, or nil if it is none.
func (n *nameServer) reply(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response || header.OpCode != 0 {
		return nil
	}
	q, err := parser.Question()
	if err != nil {
		return nil
	}
	m := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{q},
	}
	var addr netip.Addr
	if addr, m.RCode = n.resolve(q); addr.IsValid() && q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: answerLifetime},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	packed, _ := m.Pack() // If the name cannot be packed, there is no answer.
	return packed
}

// resolve returns the IPv4 address of a name. A name has no other kind of record.
func (n *nameServer) resolve(q dnsmessage.Question) (netip.Addr, dnsmessage.RCode) {
	name, err := hosts.Normalize(strings.TrimSuffix(q.Name.String(), "."))
	if _, notAddress := netip.ParseAddr(name); err != nil || notAddress == nil {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	allowed := name != "localhost" && len(n.proxy.config.Allow.Ports(name)) > 0
	own, _ := os.Hostname()
	own = strings.ToLower(own)
	switch {
	case allowed && q.Type != dnsmessage.TypeA:
		return netip.Addr{}, dnsmessage.RCodeSuccess
	case allowed:
		if addr := n.addressOf(name); addr.IsValid() {
			return addr, dnsmessage.RCodeSuccess
		}
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	case name == own, below(name, "localhost"):
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), dnsmessage.RCodeSuccess
	}
	if q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA {
		n.deny(name, own)
	}
	return netip.Addr{}, dnsmessage.RCodeNameError
}

// deny records the lookup of a name that is not allowed. own is this machine's name.
func (n *nameServer) deny(name, own string) {
	// One lookup asks for both kinds of address, and may ask again with this machine's domain added.
	_, domain, _ := strings.Cut(own, ".")
	if name == n.lastDenied || name == n.lastDenied+"."+domain || below(name, "invalid") {
		return
	}
	n.lastDenied = name
	n.proxy.journal.record(Decision{Host: name, Reason: notListed})
}

// below reports whether name is domain, or ends in it.
func below(name, domain string) bool { return name == domain || strings.HasSuffix(name, "."+domain) }
