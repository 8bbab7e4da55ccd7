//go:build integration

package main

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"agentflow/preflight"
)

func TestEachFixForAHostLetsAWorkerConnect(t *testing.T) {
	t.Parallel()
	h, p := newHost(t, (*httptest.Server).Start), newProject(t, "agentflow.yaml", "command: sh\n")
	// One client connects directly, and the other asks the proxy.
	curl := []string{"--", "sh", "-c", `curl -fsS "$0" && curl -fsS --noproxy '' "$0" || exit 9`, h.URL}
	p.start(append([]string{"launch"}, curl...)...).exits(9)
	var answer preflight.Answer
	check(t, json.Unmarshal([]byte(p.start("doctor", "--can", "connect", h.URL, "--json").exits(1).stdout.String()), &answer))
	if len(answer.Fixes) != 2 || !answer.Fixes[1].Trust {
		t.Fatalf("got %+v, want a flag, and a line that needs consent", answer)
	}
	p.start(slices.Concat([]string{"launch"}, answer.Fixes[0].Flags, curl)...).exits(0)

	p.write("agentflow.yaml", "command: sh\n"+strings.Join(answer.Fixes[1].Manifest, "\n"))
	p.start("doctor", "--can", "connect", h.URL).exits(1).await("agentflow trust")
	p.start("trust", "--yes").exits(0)
	p.start("doctor", "--can", "connect", h.URL).exits(0)
	p.start(append([]string{"launch"}, curl...)...).exits(0)
	want(t, "requests, of which doctor made none", h.requests.Load(), 4)
}
