//go:build integration

package main

import (
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestEveryRouteIsMeasured(t *testing.T) {
	testenv.Tool(t, "srt")
	connections, downloads, err := testRig(t).measureProxies(t.Context(), testenv.Agentflow(t), 2, 3<<20)
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range []string{"agentflow", "srt", "direct"} {
		if c, d := connections[i], downloads[i]; c.name != name || len(c.times) != 2 || len(d.times) != 1 {
			t.Errorf("%s: got %v and %v", name, c, d)
		}
	}
}
