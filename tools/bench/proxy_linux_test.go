package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

func TestOnlyAConfinedClientBehindAProxyIsMeasured(t *testing.T) {
	server := newServer()
	defer server.Close()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	agentflow := testenv.Agentflow(t)
	for _, c := range []struct {
		prefix          []string
		proof, download string
	}{
		{nil, "around the proxy", "no proxy on loopback"},
		{[]string{agentflow, "launch", "--"}, "<nil>", "403"},
		{[]string{agentflow, "launch", "--allow-host", server.address(), "--"}, "around the proxy", "<nil>"},
	} {
		client, err := testRig(t).startClient(t.Context(), append(c.prefix, self, "client"), true)
		if err != nil {
			t.Fatal(err)
		}
		proof := client.prove(server)
		_, download := client.download(server, 1)
		if err := client.stop(); err != nil || !strings.Contains(fmt.Sprint(proof), c.proof) || !strings.Contains(fmt.Sprint(download), c.download) {
			t.Errorf("%q: proof %v, download %v, exit %v", c.prefix, proof, download, err)
		}
	}
}

func TestProxyTable(t *testing.T) {
	results := func(ms ...time.Duration) (out []result) {
		for i, name := range []string{"agentflow", "srt", "direct"} {
			out = append(out, result{name, []time.Duration{ms[i] * time.Millisecond}})
		}
		return out
	}
	got := proxyTable(results(2, 11, 1), results(100, 500, 50), 100<<20)
	for _, want := range []string{"| srt | 200 | 200–200 | 11.00 | 11.00–11.00 | 10.00 |\n", " 5.0 times ", " 0.10 of "} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
