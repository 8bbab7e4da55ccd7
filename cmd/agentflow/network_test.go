//go:build integration

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// A host is a server on loopback that counts its requests.
type host struct {
	*httptest.Server
	requests atomic.Int32
}

func newHost(t *testing.T, start func(*httptest.Server)) *host {
	testenv.Tool(t, "curl")
	h := &host{}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h.requests.Add(1)
		fmt.Fprint(w, "answered")
	}))
	start(h.Server)
	t.Cleanup(h.Close)
	return h
}

func (h *host) entry() string { return h.Listener.Addr().String() }

func TestAllowedLocalPort(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, (*httptest.Server).Start), newHost(t, (*httptest.Server).Start)
	local := strings.Replace(a.entry(), "127.0.0.1", "localhost", 1)
	p := newProject(t, "agentflow.yaml", fmt.Sprintf("network: [%q]\nchecks: curl -fsS http://%s\n", local, local))
	p.start("launch", "--", "curl", "-fsS", "http://"+local).exits(125).await("agentflow trust")
	p.start("trust", "--yes").exits(0).await("connect to " + local)
	p.start("launch", "--", "curl", "-fsS", "http://"+local).exits(0).await("answered")
	want(t, "requests from the worker and the check", a.requests.Load(), 2)
	p.start("launch", "--", "curl", "-fsS", b.URL).exits(7)
	want(t, "requests to another port", b.requests.Load(), 0)
}

func TestProxy(t *testing.T) {
	t.Parallel()
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		h, p := newHost(t, start), newProject(t)
		// An empty --noproxy sends even loopback to the proxy.
		curl := []string{"--", "sh", "-c", `curl -fksS --noproxy '' "$0" || exit 9`, h.URL}
		c := p.start(append([]string{"launch", "--json"}, curl...)...).exits(9)
		r := c.result()
		want(t, "findings", codes(r), "host-denied")
		want(t, "requests with an empty list", h.requests.Load(), 0)
		if !strings.Contains(r.Findings[0].Next, fmt.Sprintf("network: [%q]", h.entry())) {
			t.Errorf("no line to add in %q", r.Findings[0].Next)
		}
		journal, err := os.ReadFile(r.Record + "/journal.jsonl")
		check(t, err)
		want(t, "the decision is logged", strings.Contains(string(journal), `"allowed":false,"reason":"not-listed"`), true)
		p.start(append([]string{"launch", "--allow-host", h.entry()}, curl...)...).exits(0).await("answered")
	}
}
