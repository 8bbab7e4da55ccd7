package proxy

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

func TestAnEmptyListAllowsAndResolvesNothing(t *testing.T) {
	port, connections := web(t)
	r := start(t, "", port, options{})
	r.wantBoth("A.test.", port, 403)
	r.wantBoth("127.0.0.1", port, 403)
	if connections.Load() != 0 || r.lookups.Load() != 0 {
		t.Errorf("%d connections and %d look-ups", connections.Load(), r.lookups.Load())
	}
	want := []Denial{
		{"a.test", port, "not-listed", fmt.Sprint("a.test:", port), 2},
		{"127.0.0.1", port, "not-listed", fmt.Sprint("127.0.0.1:", port), 2},
	}
	if got := r.Denied(); !slices.Equal(got, want) {
		t.Fatalf("denied %+v", got)
	}

	r = start(t, want[0].Entry+" "+want[1].Entry, port, options{})
	r.wantBoth("A.test.", port, 200)
	allowed := Decision{"a.test", port, true, "listed", "127.0.0.1"}
	r.wantLog(allowed, allowed)
	if r.lookups.Load() != 2 {
		t.Errorf("%d look-ups for two connections", r.lookups.Load())
	}
}

func TestANameCannotLeadToLoopback(t *testing.T) {
	port, connections := web(t)
	r := start(t, "a.test:PORT localhost:PORT", port, options{})
	r.wantBoth("a.test", port, 403)
	refused := Decision{"a.test", port, false, "loopback-address", "127.0.0.1"}
	r.wantLog(refused, refused)
	if connections.Load() != 0 {
		t.Error("the server was reached")
	}
	r.wantBoth("localhost", port, 200)
	start(t, "a.test:PORT "+r.Denied()[0].Entry, port, options{}).wantBoth("a.test", port, 200)
}

func TestTheRunsCredentialIsRequired(t *testing.T) {
	port, connections := web(t)
	r, other := start(t, "localhost:PORT", port, options{}), start(t, "", 0, options{})
	for _, header := range []string{"", "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(other.url.User.String())) + "\r\n"} {
		// The body never comes, and the connection must still end.
		got := dial(t, r.url.Host, fmt.Sprintf("POST http://localhost:%d/ HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n%s\r\n", port, header)).rest(t)
		if !strings.HasPrefix(got, "HTTP/1.1 407") || !strings.Contains(got, "Proxy-Authenticate: Basic") || connections.Load() != 0 {
			t.Errorf("got %q", got)
		}
	}
	r.wantLog(Decision{Reason: "bad-credential"})
	r.wantBoth("localhost", port, 200)
}

func TestPlainHTTPCarriesTheCheckedHostAndNoCredential(t *testing.T) {
	port, _ := web(t)
	_, resp := start(t, "localhost:PORT", port, options{}).ask(fmt.Sprintf("GET http://LOCALHOST:%d/a%%2Fb?x;y", port), "")
	got, err := io.ReadAll(resp.Body)
	check(t, err)
	if !strings.HasPrefix(string(got), fmt.Sprintf("GET /a%%2Fb?x;y HTTP/1.1\r\nHost: localhost:%d\r\n", port)) || strings.Contains(string(got), "Proxy-") {
		t.Errorf("the server got %q", got)
	}
}

func TestMalformedRequests(t *testing.T) {
	port, connections := web(t)
	r := start(t, "localhost:PORT", port, options{})
	for _, line := range []string{
		"CONNECT localhost", "CONNECT localhost:0", "CONNECT localhost:99999", "CONNECT 127.1:PORT", "CONNECT :PORT", "GET /", "OPTIONS *",
		"GET https://localhost:PORT/", "TRACE http://localhost:PORT/", "\x16\x03\x01",
	} {
		if _, resp := r.ask(strings.ReplaceAll(line, "PORT", fmt.Sprint(port)), ""); resp.StatusCode != 400 {
			t.Errorf("%q: got %d", line, resp.StatusCode)
		}
	}
	if _, resp := r.ask("GET http://localhost/"+strings.Repeat("a", 2*maxHeaderBytes), ""); resp.StatusCode != 431 {
		t.Errorf("a huge head got %d", resp.StatusCode)
	}
	if connections.Load() != 0 || len(r.Denied()) != 0 {
		t.Errorf("%d connections; denied %v", connections.Load(), r.Denied())
	}
}

func TestEarlyBytesAndHalfClosePassThrough(t *testing.T) {
	port := testenv.ServeTCP(t, "127.0.0.1", echoAtEnd)
	p, _ := start(t, "localhost:PORT", port, options{}).ask(fmt.Sprint("CONNECT localhost:", port), "early ")
	late := strings.Repeat("late", 1<<20)
	_, err := io.WriteString(p, late)
	check(t, err)
	check(t, p.CloseWrite())
	if got := p.rest(t); got != "early "+late {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestSilentClientsAreDropped(t *testing.T) {
	port := testenv.ServeTCP(t, "127.0.0.1", func(net.Conn) { <-t.Context().Done() })
	r := start(t, "localhost:PORT", port, options{limits: limits{8, time.Millisecond, time.Hour}})
	// If the limit passes before these bytes are read, the drop is a reset.
	if _, err := io.ReadAll(dial(t, r.url.Host, "CONNECT local").in); !errors.Is(err, syscall.ECONNRESET) {
		check(t, err)
	}

	r = start(t, "localhost:PORT", port, options{limits: limits{8, time.Hour, time.Millisecond}})
	p, _ := r.ask(fmt.Sprint("CONNECT localhost:", port), "")
	check(t, p.CloseWrite())
	p.rest(t)
}

func TestTooManyClients(t *testing.T) {
	port := testenv.ServeTCP(t, "127.0.0.1", echoAtEnd)
	r := start(t, "localhost:PORT", port, options{limits: limits{1, time.Hour, time.Hour}})
	first, _ := r.ask(fmt.Sprint("CONNECT localhost:", port), "")
	resp, err := http.ReadResponse(dial(t, r.url.Host, "").in, nil)
	check(t, err)
	if text, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != 503 || !strings.HasSuffix(string(text), "connections\n") {
		t.Fatalf("got %d %q, %v", resp.StatusCode, text, err)
	}
	check(t, first.Close())
	for clients := 1; clients > 0; time.Sleep(time.Millisecond) {
		r.Proxy.mu.Lock()
		clients = r.clients
		r.Proxy.mu.Unlock()
	}
	if _, resp := r.ask(fmt.Sprint("CONNECT localhost:", port), ""); resp.StatusCode != 200 {
		t.Errorf("the freed place gave %d", resp.StatusCode)
	}
}

func TestCloseEndsEverything(t *testing.T) {
	ended := make(chan struct{})
	port := testenv.ServeTCP(t, "127.0.0.1", func(conn net.Conn) { _, _ = io.Copy(conn, conn); ended <- struct{}{} })
	r, inside := start(t, "localhost:PORT", port, options{}), listen(t)
	r.Forward(inside, port)
	tunnel, _ := r.ask(fmt.Sprint("CONNECT localhost:", port), "")
	forwarded := dial(t, inside.Addr().String(), "x")
	_, err := forwarded.in.ReadByte()
	check(t, err)
	r.Close()
	for _, p := range []peer{tunnel, forwarded} {
		p.rest(t)
		<-ended
	}
	if _, err := inside.Accept(); err == nil {
		t.Error("the listener is open")
	}
}

func TestForwardReachesOnlyAListedPort(t *testing.T) {
	port := testenv.ServeTCP(t, "127.0.0.1", func(conn net.Conn) { _, _ = io.WriteString(conn, "hello") })
	for entry, want := range map[string]Decision{
		"localhost:PORT": {"localhost", port, true, "forwarded", "127.0.0.1"},
		"127.0.0.1:PORT": {"127.0.0.1", port, true, "forwarded", "127.0.0.1"},
		"localhost:1":    {"localhost", port, false, "not-listed", ""},
	} {
		r, inside := start(t, entry, port, options{}), listen(t)
		r.Forward(inside, port)
		if got := dial(t, inside.Addr().String(), "").rest(t); (got == "hello") != want.Allowed {
			t.Errorf("%s: got %q", entry, got)
		}
		r.wantLog(want)
	}
}

// operatorProxy serves a.test and quotes the request in an error for any other host.
func operatorProxy(conn net.Conn) {
	req, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	switch credential := req.Header.Get("Proxy-Authorization"); {
	case credential != "Basic "+operatorBasic:
		fmt.Fprintf(conn, "HTTP/1.1 407 %s\r\n\r\n%[1]s", credential)
	case strings.HasPrefix(req.Host, "a.test:"):
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nhello")
	default:
		fmt.Fprintf(conn, "HTTP/1.1 503 %s\r\nX-Request: %[1]s\r\n\r\n%[1]s", credential)
	}
}

const operatorBasic = "bWU6aHVudGVyMg==" // me:hunter2

func TestUpstreamProxy(t *testing.T) {
	port, _ := web(t)
	via := fmt.Sprint("127.0.0.1:", testenv.ServeTCP(t, "127.0.0.1", operatorProxy))
	for name, c := range map[string]struct {
		proxy, host    string
		connect, plain int
		text           string
	}{
		"allowed":        {"me:hunter2@" + via, "a.test", 200, 200, "hello"},
		"not listed":     {"http://me:hunter2@" + via, "c.test", 403, 403, "network list"},
		"error page":     {"http://me:hunter2@" + via, "b.test", 502, 503, "agentflow:"},
		"wrong password": {"http://me:hunter3@" + via, "a.test", 502, 502, "upstream proxy"},
		"unreadable":     {"socks5://me:hunter2@" + via, "a.test", 502, 502, "_PROXY is not"},
	} {
		r := start(t, "a.test:PORT b.test:PORT", port, options{env: map[string]string{"HTTPS_PROXY": c.proxy, "http_proxy": c.proxy}})
		for format, status := range map[string]int{"CONNECT %s:%d": c.connect, "GET http://%s:%d/": c.plain} {
			_, resp := r.ask(fmt.Sprintf(format, c.host, port), "")
			dump, err := httputil.DumpResponse(resp, true)
			check(t, err)
			got := string(dump) + fmt.Sprint(r.Env())
			if resp.StatusCode != status || !strings.Contains(got, c.text) || strings.Contains(got, "hunter") || strings.Contains(got, operatorBasic[:8]) {
				t.Errorf("%s: got %q", name, got)
			}
		}
		if r.lookups.Load() != 0 {
			t.Errorf("%s: the name was resolved here", name)
		}
	}
	// An exception goes direct, where the address is checked.
	start(t, "a.test:PORT", port, options{env: map[string]string{"HTTPS_PROXY": via, "HTTP_PROXY": via, "NO_PROXY": "a.test"}}).wantBoth("a.test", port, 403)
}

func TestAFloodIsBoundedAndHidesNoConnection(t *testing.T) {
	var log []Decision
	j := journal{log: func(d Decision) { log = append(log, d) }}
	for i := range 20_000 {
		j.record(Decision{Host: fmt.Sprint("h", i), Port: 443, Reason: "not-listed"})
		j.record(Decision{Host: "a.test", Port: 443, Allowed: true})
	}
	last := Decision{Host: "b.test", Port: 443, Allowed: true}
	j.record(last)
	if len(log) != maxDistinct+maxLogged+3 || len(j.denials) != maxDenials || j.denials[0].Entry != "h0" {
		t.Errorf("%d lines and %d denials", len(log), len(j.denials))
	}
	if want := []Decision{{Reason: "log-full"}, {Allowed: true, Reason: "repeats-omitted"}, last}; !slices.Equal(log[len(log)-3:], want) {
		t.Errorf("the log ends with %+v", log[len(log)-3:])
	}
}
