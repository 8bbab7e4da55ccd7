//go:build integration

package mactest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serveSelf listens as a test's mock server does, and asks itself.
const serveSelf = `const server = require("http").createServer((_, out) => out.end("served"))
server.listen(0, async () => {
  console.log(await (await fetch("http://localhost:" + server.address().port)).text())
  server.close()
})`

func TestACheckListensOnlyWithLocalServersAndConsent(t *testing.T) {
	t.Parallel()
	const manifest = "write: [a]\nchecks: node serve.js\ncommand: [sh, -c, 'date +%N >a; agentflow report done']\n"
	m := New(t, "serve.js", serveSelf, "agentflow.yaml", manifest)
	m.AddTasks("t-1", "t-2")
	ends(t, m.Run("agentflow launch t-1"), 1, "listen EPERM", "local_servers: true")

	m.Write("agentflow.yaml", manifest+"local_servers: true\n")
	ends(t, m.Run("agentflow launch t-2"), 125, "consent-needed", "local_servers")
	ends(t, m.Run("agentflow trust --yes"), 0, "connect to every TCP port", "other machines can connect to them")
	ends(t, m.Run("agentflow launch t-2"), 0, "served", "t-2 done",
		"sandbox proved: TCP beyond localhost and all UDP are blocked (EPERM)", "this Mac's own TCP ports are open")
	done(t, m, "t-2", "a")
	ends(t, m.Run("agentflow runs show t-2"), 0, "every TCP port of this Mac was open")
	ends(t, m.Run("mkdir ../new; cd ../new; echo >notes; agentflow init --provider claude; cat agentflow.yaml"), 0, "\n# local_servers: true\n")
}

// What the consent says is true, and doctor --can says the same.
func TestLocalServersOpensTheHostsPorts(t *testing.T) {
	t.Parallel()
	host := httptest.NewServer(http.NotFoundHandler())
	defer host.Close()
	m := New(t, "agentflow.yaml", "{}")
	fetch, can := " -- curl -sS "+host.URL, "agentflow doctor --can connect "+strings.TrimPrefix(host.URL, "http://")
	ends(t, m.Run("agentflow launch"+fetch), 7)
	ends(t, m.Run(can), 1)
	if r := launchResult(t, m, 0, "--local-servers"+fetch); !r.Probe.LocalPortsOpen {
		t.Errorf("the proof is %+v", r.Probe)
	}
	m.Write("agentflow.yaml", "local_servers: true\n")
	ends(t, m.Run("agentflow trust --yes; "+can), 0, "local_servers: true")
}

func TestTheProbeStillFindsHolesUnderLocalServers(t *testing.T) {
	t.Parallel()
	m := New(t)
	for _, c := range [][3]string{
		{`(remote tcp "localhost:*")`, `(remote ip "localhost:*")`, "a datagram could be sent"},
		{`(remote tcp "localhost:*")`, `(remote tcp "*:*")`, "reached the launcher's listener"},
		{`(local tcp "*:*")`, `(local tcp "*:1")`, "starting and reaching one ended with EPERM"},
	} {
		m.EditProfiles(c[0], c[1])
		ends(t, m.Run("agentflow launch --local-servers -- true"), 125, c[2])
	}
}

func TestAWaitForAPortNeedsLocalServers(t *testing.T) {
	t.Parallel()
	const launch = ` --success tcp:18431 --interval 50ms -- node -e 'require("net").createServer().listen(18431)'`
	m := New(t)
	ends(t, m.Run("agentflow launch"+launch), 125, "wait-unobservable", "local_servers")
	ends(t, m.Run("agentflow launch --local-servers"+launch), 0)
}
