package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// An inside is a Gateway whose listeners are on the test's loopback, at ports of their own.
type inside struct {
	tb      testing.TB
	queries net.PacketConn
	attempt func(netip.AddrPort)
	// taken is a port that cannot be bound.
	taken uint16
	at    sync.Map
}

func (g *inside) Queries() net.PacketConn { return g.queries }

func (g *inside) Listen(at netip.AddrPort) (net.Listener, error) {
	if at.Port() == g.taken {
		return nil, syscall.EADDRINUSE
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		g.at.Store(at, l.Addr().String())
	}
	return l, err
}

func (g *inside) WatchAttempts(seen func(netip.AddrPort)) func() {
	g.attempt = seen
	return func() {}
}

func (r *rig) gateway(taken uint16) *inside {
	queries, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(r.tb, err)
	g := &inside{tb: r.tb, queries: queries, taken: taken}
	r.ServeGateway(g)
	return g
}

// lookup returns the address of a name, which is not valid if the name has none.
func (g *inside) lookup(name string) (addr netip.Addr) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", g.queries.LocalAddr().String())
	}}
	if found, _ := resolver.LookupNetIP(context.Background(), "ip", name+"."); len(found) > 0 {
		addr = found[0].Unmap()
	}
	return addr
}

// echo sends a word to an address and port, and returns the answer.
func (g *inside) echo(addr netip.Addr, port int) (string, error) {
	address, listening := g.at.Load(netip.AddrPortFrom(addr, uint16(port)))
	if !listening {
		return "", syscall.ECONNREFUSED
	}
	conn, err := net.Dial("tcp", address.(string))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "hello")
	_ = closeWrite(conn)
	answer, readErr := io.ReadAll(conn)
	return string(answer), errors.Join(err, readErr)
}

func TestAnAllowedNameIsLookedUpOutsideOnlyToConnect(t *testing.T) {
	port := testenv.ServeTCP(t, "127.0.0.1", echoAtEnd)
	r := start(t, "*.corp.test:PORT 127.0.0.1:PORT", port, options{})
	g := r.gateway(0)
	a, b := g.lookup("A.corp.test"), g.lookup("b.corp.test")
	if !namePool().Contains(a) || !namePool().Contains(b) || a == b || g.lookup("a.corp.test") != a || r.lookups.Load() != 0 {
		t.Fatalf("got %v and %v, after %d look-ups outside", a, b, r.lookups.Load())
	}
	if got, err := g.echo(b, port); got != "hello" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	r.wantLog(Decision{"b.corp.test", port, true, "listed", "127.0.0.1"})
}

func TestOtherNamesAreDeniedAndNeverLookedUp(t *testing.T) {
	r := start(t, "*.corp.test", 0, options{})
	g := r.gateway(0)
	for _, name := range []string{"corp.test", "a.corp.test.other.test", "none.invalid"} {
		if addr := g.lookup(name); addr.IsValid() {
			t.Errorf("%s is at %v", name, addr)
		}
	}
	if addr := g.lookup("app.localhost"); !addr.IsLoopback() {
		t.Errorf("app.localhost is at %v", addr)
	}
	addr := g.lookup("git.corp.test")
	g.attempt(netip.AddrPortFrom(addr, 443))
	g.attempt(netip.AddrPortFrom(addr, 22))
	want := []Denial{
		{"corp.test", 0, "not-listed", "corp.test", 1},
		{"a.corp.test.other.test", 0, "not-listed", "a.corp.test.other.test", 1},
		{"git.corp.test", 22, "not-listed", "git.corp.test:22", 1},
	}
	if got := r.Denied(); !slices.Equal(got, want) || r.lookups.Load() != 0 {
		t.Errorf("denied %+v, after %d look-ups outside", got, r.lookups.Load())
	}
}

func TestARawConnectionCannotLeadToLoopback(t *testing.T) {
	port, connections := web(t)
	r := start(t, "a.test:PORT", port, options{})
	g := r.gateway(0)
	if _, err := g.echo(g.lookup("a.test"), port); err == nil || connections.Load() != 0 {
		t.Errorf("%d connections, and the error %v", connections.Load(), err)
	}
	r.wantLog(Decision{"a.test", port, false, "loopback-address", "127.0.0.1"})
}

func TestANameWhosePortTheWorkerHoldsDoesNotResolve(t *testing.T) {
	r := start(t, "a.test:8080 b.test", 0, options{})
	g := r.gateway(8080)
	if a, b := g.lookup("a.test"), g.lookup("b.test"); a.IsValid() || !b.IsValid() {
		t.Errorf("got %v and %v", a, b)
	}
	if got := r.Denied(); len(got) != 1 || got[0].Reason != "port-in-use" {
		t.Errorf("denied %+v", got)
	}
}

func TestTheNamesWithAnAddressAreLimited(t *testing.T) {
	r := start(t, "*.corp.test:22 198.18.0.2:22", 0, options{})
	g := r.gateway(0)
	for i := range maxNames {
		if addr := g.lookup(fmt.Sprint("h", i, ".corp.test")); !addr.IsValid() || addr.String() == "198.18.0.2" {
			t.Fatalf("name %d is at %v", i, addr)
		}
	}
	if g.lookup("more.corp.test").IsValid() || !g.lookup("h0.corp.test").IsValid() || r.Denied()[0].Reason != "too-many-names" {
		t.Errorf("denied %+v", r.Denied())
	}
}

func FuzzQuery(f *testing.F) {
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"))
	r := start(f, "", 0, options{})
	n := &nameServer{standIns: &standIns{proxy: r.Proxy}}
	f.Fuzz(func(t *testing.T, query []byte) {
		if reply := n.reply(query); len(reply) > 512 || r.lookups.Load() != 0 {
			t.Errorf("%d bytes, and %d look-ups outside", len(reply), r.lookups.Load())
		}
	})
}
