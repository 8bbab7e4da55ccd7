package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"agentflow/internal/network/hosts"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	tb.Cleanup(func() { _ = l.Close() })
	return l
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// A rig is a proxy whose name server answers 127.0.0.1 for every name.
type rig struct {
	*Proxy
	tb      testing.TB
	lookups atomic.Int32
	mu      sync.Mutex
	log     []Decision
}

type options struct {
	env    map[string]string
	limits limits
}

// start allows the entries, in which PORT stands for port.
func start(tb testing.TB, entries string, port int, o options) *rig {
	tb.Helper()
	r := &rig{tb: tb}
	c := Config{Getenv: func(name string) string { return o.env[name] }, Log: func(d Decision) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log = append(r.log, d)
	}}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(entries, "PORT", fmt.Sprint(port))) {
		p, err := hosts.Parse(entry)
		check(tb, err)
		c.Allow = append(c.Allow, p)
	}
	if o.limits == (limits{}) {
		o.limits = limits{512, time.Hour, time.Hour}
	}
	r.Proxy = serve(listen(tb), c, o.limits, r.nameServer())
	tb.Cleanup(r.Close)
	return r
}

func (r *rig) nameServer() *net.Resolver {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(r.tb, err)
	r.tb.Cleanup(func() { _ = server.Close() })
	go func() {
		for buf := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, from, err := server.ReadFrom(buf)
			if err != nil || m.Unpack(buf[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				r.lookups.Add(1)
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := m.Pack()
			_, _ = server.WriteTo(answer, from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
}

func (r *rig) wantLog(want ...Decision) {
	r.tb.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.log, want) {
		r.tb.Errorf("the log is %+v, want %+v", r.log, want)
	}
}

type peer struct {
	*net.TCPConn
	in *bufio.Reader
}

func dial(tb testing.TB, address, text string) peer {
	tb.Helper()
	conn, err := net.Dial("tcp", address)
	check(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	check(tb, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	check(tb, err)
	return peer{conn.(*net.TCPConn), bufio.NewReader(conn)}
}

func (p peer) rest(tb testing.TB) string {
	tb.Helper()
	text, err := io.ReadAll(p.in)
	check(tb, err)
	return string(text)
}

// ask sends a request line with the run's credential, and then more.
func (r *rig) ask(line, more string) (peer, *http.Response) {
	r.tb.Helper()
	credential := base64.StdEncoding.EncodeToString([]byte(r.url.User.String()))
	p := dial(r.tb, r.url.Host, line+" HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Basic "+credential+"\r\n\r\n"+more)
	resp, err := http.ReadResponse(p.in, nil)
	check(r.tb, err)
	return p, resp
}

// wantBoth asks for host:port by CONNECT and by plain HTTP.
func (r *rig) wantBoth(host string, port, status int) {
	r.tb.Helper()
	for _, format := range []string{"CONNECT %s:%d", "GET http://%s:%d/private?q=1"} {
		if _, resp := r.ask(fmt.Sprintf(format, host, port), ""); resp.StatusCode != status {
			r.tb.Errorf(format+": got %d, want %d", host, port, resp.StatusCode, status)
		}
	}
}

// web starts a server that answers with the request it got, and counts connections.
func web(tb testing.TB) (port int, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = r.Write(w) }))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	s.Start()
	tb.Cleanup(s.Close)
	return portOf(s.Listener), connections
}

// echoAtEnd answers only once the client has finished sending.
func echoAtEnd(conn net.Conn) {
	all, _ := io.ReadAll(conn)
	_, _ = conn.Write(all)
}
