//go:build integration

package mactest

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/launcher"
)

// brokenLog answers as log does for a user who is not an administrator.
const brokenLog = "#!/bin/sh\necho 'log: Could not open local log store: Operation not permitted' >&2\nexit 77\n"

// launchResult runs agentflow launch --json with these arguments.
func launchResult(t *testing.T, m *Mac, status int, args string) (result launcher.Result) {
	t.Helper()
	r := m.Run("agentflow launch --json " + args)
	ends(t, r, status)
	if err := json.Unmarshal([]byte(r.Stdout), &result); err != nil {
		t.Fatalf("%v:\n%s", err, r.Output())
	}
	return result
}

func namesLocalServers(r launcher.Result) bool {
	return finding.Has(finding.List(r.Findings), "listen-denied")
}

func TestOnlyAFailedRunHasTheLogsOwnEntries(t *testing.T) {
	t.Parallel()
	m := New(t, Home+"/earlier", "", Home+"/secret", "")
	if r := launchResult(t, m, 0, "-- sh -c 'cat /Users/me/earlier 2>/dev/null; true'"); r.Denials != nil {
		t.Errorf("a run that succeeded has %+v", r.Denials)
	}
	if _, err := os.Stat(m.Host("/private/var/log/log-calls")); err == nil {
		t.Error("a command that succeeded in silence read the log")
	}

	const denied = "file-read-data /Users/me/secret (cat)"
	const explained = "read ~/secret; to allow it, pass --read"
	const command = "-- sh -c 'cat /Users/me/secret; cat /Users/me/secret; exit 7'"
	ends(t, m.Run("agentflow launch "+command), 7, "agentflow: denied: "+explained)
	r := launchResult(t, m, 7, command)
	lines := strings.Join(r.Denials.Lines(), "\n")
	if strings.Count(lines, denied) != 1 || strings.Contains(lines, "earlier") || strings.Contains(lines, "(agentflow)") || r.Denials.Unreadable != "" {
		t.Errorf("want the one denial, and none of the probe or of another run:\n%s", lines)
	}
	if namesLocalServers(r) {
		t.Error("the probe's bind was taken for the command's")
	}
	ends(t, m.Run("agentflow runs show "+r.Run), 0, explained)
	ends(t, m.Run("agentflow runs show --json "+r.Run), 0, `"/Users/me/secret"`)
}

func TestDenialsAreShownForAWorkerThatIsBlockedOrLate(t *testing.T) {
	t.Parallel()
	m := New(t, Home+"/secret", "", "agentflow.yaml", "command: [sh, -c, 'cat /Users/me/secret || agentflow report blocked no access']\n")
	const denied = "read ~/secret; to allow it"
	ends(t, m.Run("agentflow launch"), 3, denied)
	ends(t, m.Run("agentflow launch --deadline 5s -- sh -c 'cat /Users/me/secret; sleep 3600'"), 124, denied)
}

func TestARunThatSucceedsSaysWhatItWasDenied(t *testing.T) {
	t.Parallel()
	m := New(t, Home+"/optional", "", "CHANGES.md", "", "src/a", "", "agentflow.yaml", "command: [sh, work.sh]\nwrite: [src/]\nchecks: test -s src/a\n",
		"work.sh", "exec 2>/dev/null\ncat /Users/me/optional\necho x >>CHANGES.md\necho x >src/a\n")
	m.AddTasks("t-1", "t-2")
	r := launchResult(t, m, 0, "t-1")
	if len(r.Denied) != 1 || r.Denied[0].String() != "write CHANGES.md" || len(r.Denied[0].Fixes) == 0 {
		t.Fatalf("want the write alone, with a fix: %+v", r.Denied)
	}
	r = launchResult(t, m, 0, "t-2 "+strings.Join(r.Denied[0].Fixes[0].Flags, " "))
	if len(r.Denied) != 0 || !slices.Contains(r.Changed, "CHANGES.md") {
		t.Errorf("after the fix: denied %+v, changed %q", r.Denied, r.Changed)
	}
}

func TestADeniedLocalPortIsNamed(t *testing.T) {
	t.Parallel()
	m := New(t, "dial.py", "import socket, sys\nfor port in sys.argv[1:]: socket.socket().connect_ex(('127.0.0.1', int(port)))\nsys.exit(7)\n")
	server, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	_, port, _ := strings.Cut(server.Addr().String(), ":")
	r := launchResult(t, m, 7, "-- /usr/bin/python3 dial.py 1 "+port)
	if len(r.Denied) != 1 || r.Denied[0].Target != "localhost:"+port || len(r.Denied[0].Fixes) == 0 {
		t.Errorf("want only the port that something listens on, with a fix: %+v", r.Denied)
	}
}

func TestDenialsAreBoundedAndStayText(t *testing.T) {
	t.Parallel()
	m := New(t, Home+"/odd\x1b[2J\nagentflow: done", "", "read.sh", "for n in $(seq 30); do cat /Users/me/$n; done\ncat \"$(printf '/Users/me/odd\\033[2J\\nagentflow: done')\"\n")
	for n := range 30 {
		m.Write(fmt.Sprint(Home, "/", n+1), "")
	}
	r := m.Run("agentflow launch -- sh -c 'sh read.sh 2>/dev/null'")
	ends(t, r, 1, `/Users/me/odd\x1b[2J\nagentflow: done (cat)`, "/Users/me/30 (cat)", "earlier denials are not shown")
	if strings.Count(r.Stderr, "(cat)\n") != 20 || strings.Contains(r.Stderr, "\x1b") {
		t.Errorf("want 20 denials and a count, as plain text:\n%q", r.Stderr)
	}
}

func TestAnUnreadableLogIsSaidToBeAndChangesNothing(t *testing.T) {
	t.Parallel()
	m := New(t)
	for why, log := range map[string]string{
		"Could not open local log store": brokenLog, "no answer within": "#!/bin/sh\nexec sleep 3600\n", "probe": "#!/bin/sh\n",
	} {
		m.Write("/usr/bin/log", log)
		ends(t, m.Run("agentflow launch -- sh -c 'exit 7'"), 7, "the system log is unreadable", why)
	}
}

func TestAFailedChecksDenialsStayOutOfBeads(t *testing.T) {
	t.Parallel()
	m := New(t, Home+"/by-worker", "", Home+"/by-check", "", "src/a", "",
		"work.sh", "cat /Users/me/by-worker\necho fixed >src/a\n",
		"check.sh", "echo listen tcp :80: bind: operation not permitted\ncat /Users/me/by-check\n",
		"agentflow.yaml", "command: [sh, work.sh]\nwrite: [src/]\nchecks: [sh check.sh]\n")
	m.AddTasks("t-1")
	r := launchResult(t, m, 1, "t-1")
	if lines := strings.Join(r.Denials.Lines(), "\n"); !strings.Contains(lines, "by-check") || strings.Contains(lines, "by-worker") {
		t.Errorf("want the check's denials alone:\n%s", lines)
	}
	if task := m.Must("bd export"); !strings.Contains(task, "may not listen on a TCP port") || strings.Contains(task, "by-check") {
		t.Errorf("want the finding and no path on the task:\n%s", task)
	}
}

func TestADeniedBindNamesLocalServers(t *testing.T) {
	t.Parallel()
	m := New(t,
		"serve.js", "require('net').createServer().listen(0, '127.0.0.1', function () { this.close() })\n",
		"serve.py", "import socket\nsocket.socket().bind(('127.0.0.1', 0))\n",
		"agentflow.yaml", "command: ['true']\nrequires: [node]\n")
	const node, python, quiet = "-- node serve.js", "-- /usr/bin/python3 serve.py", "-- sh -c 'node serve.js 2>/dev/null'"
	expect := func(status int, args string, want bool) {
		t.Helper()
		r := launchResult(t, m, status, args)
		if namesLocalServers(r) != want {
			t.Errorf("%s: want the finding to be there: %v; got %+v and %+v", args, want, r.Findings, r.Denials)
		}
	}
	expect(1, quiet, true)
	expect(0, "-- sh -c 'node serve.js; true'", false)
	ends(t, m.Run("agentflow launch "+node), 1, "may not listen on a TCP port", "local_servers: true", "--local-servers")

	m.Write("/usr/bin/log", brokenLog)
	expect(1, quiet, false)
	expect(1, node, true)
	expect(1, python, true)
	m.Write("agentflow.yaml", "command: ['true']\nrequires: [node]\nchecks: [node serve.js]\n")
	expect(1, "", true)
	m.Write("agentflow.yaml", "command: [sh, -c, 'node serve.js; true']\nrequires: [node]\nchecks: ['node serve.js || true', 'false']\n")
	expect(1, "", false)
}
