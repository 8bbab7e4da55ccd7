package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"agentflow/internal/network/hosts"
)

// A target is where a client wants to go, with the host normalised.
type target struct {
	scheme string // chooses among the operator's proxy variables
	host   string
	port   int
}

func targetOf(r *http.Request) (target, bool) {
	scheme, port := "https", r.URL.Port()
	if r.Method != http.MethodConnect {
		// An upstream proxy may answer TRACE itself, quoting its credential.
		if r.URL.Scheme != "http" || r.Method == http.MethodTrace {
			return target{}, false
		}
		scheme, port = "http", cmp.Or(port, "80")
	}
	return newTarget(scheme, r.URL.Hostname(), port)
}

func newTarget(scheme, host, port string) (target, bool) {
	host, hostErr := hosts.Normalize(host)
	n, portErr := strconv.ParseUint(port, 10, 16)
	return target{scheme, host, int(n)}, hostErr == nil && portErr == nil && n != 0
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

// hostHeader returns t without its port, if that is the scheme's own.
func (t target) hostHeader() string {
	if t.scheme == "https" {
		return strings.TrimSuffix(t.String(), ":443")
	}
	return strings.TrimSuffix(t.String(), ":80")
}

func (t target) decision(allowed bool, reason, address string) Decision {
	return Decision{Host: t.host, Port: t.port, Allowed: allowed, Reason: reason, Address: address}
}

// An addressError means that a name resolved to an address that the list does not allow.
type addressError struct{ addr netip.Addr }

func (e addressError) Error() string { return "the address is not on the network list" }

// dial resolves t and connects to it. Each address is checked on the socket that is about to
// connect, so a second DNS answer cannot replace the checked one.
func (p *Proxy) dial(ctx context.Context, t target) (net.Conn, error) {
	d := net.Dialer{Timeout: dialTimeout, Resolver: p.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err == nil && !p.config.Allow.AllowsAddress(t.host, to.Addr(), int(to.Port())) {
			return addressError{to.Addr().Unmap()}
		}
		return err
	}}
	if t.host != "localhost" {
		return d.DialContext(ctx, "tcp", t.String())
	}
	// localhost always means loopback, whatever a resolver says.
	port := strconv.Itoa(t.port)
	if conn, err := d.DialContext(ctx, "tcp", "127.0.0.1:"+port); err == nil {
		return conn, nil
	}
	return d.DialContext(ctx, "tcp", "[::1]:"+port)
}

// connected records that t was reached on conn.
func (p *Proxy) connected(t target, conn net.Conn, relayed bool) {
	if relayed {
		p.journal.record(t.decision(true, "upstream-proxy", ""))
		return
	}
	p.journal.record(t.decision(true, "listed", remoteIP(conn)))
}

func remoteIP(conn net.Conn) string {
	ip, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return ip
}

// failure returns the decision for a listed target that was not reached.
func (t target) failure(err error) Decision {
	if refused, ok := errors.AsType[addressError](err); ok {
		return t.decision(false, hosts.Class(refused.addr)+"-address", refused.addr.String())
	}
	return t.decision(true, unreachable, "")
}

// failed records why a listed target was not reached, and tells the client.
func (p *Proxy) failed(w http.ResponseWriter, t target, err error) {
	p.journal.record(t.failure(err))
	if refused, ok := errors.AsType[addressError](err); ok {
		reply(w, http.StatusForbidden, fmt.Sprintf("%s resolves to an address that is %s and not on this run's network list", t.host, hosts.Class(refused.addr)))
		return
	}
	reply(w, http.StatusBadGateway, fmt.Sprintf("%s is allowed, but was not reached: %v", t, err))
}
