//go:build integration

package mactest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// ownProxy stands for the operator's proxy and for every host behind it, each of which answers with its name.
func ownProxy(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nSSH-2.0-"+r.Host+"\r\n")
		_, _ = conn.Read(make([]byte, 100))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestGitOverSSHUsesTheProxy(t *testing.T) {
	t.Parallel()
	m := New(t)
	launch := fmt.Sprintf("HTTPS_PROXY=%s agentflow launch --allow-host git.test:22 --env 'GIT_SSH_COMMAND=ssh -v -F none' -- ", ownProxy(t))
	const reached = "remote software version git.test:22"
	ends(t, m.Run(launch+"git ls-remote git@git.test:app"), 128, reached)
	ends(t, m.Run(launch+"git ls-remote git@other.test:app"), 128, "--allow-host other.test:22")
	if r := m.Run(launch + "env GIT_SSH_COMMAND='ssh -v -F none' git ls-remote git@git.test:app"); strings.Contains(r.Output(), reached) {
		t.Errorf("the host was reached without the setting:\n%s", r.Output())
	}
}

func TestJavasOptionsGetTheProxyOnlyWithAHostToReach(t *testing.T) {
	t.Parallel()
	m := New(t)
	const show = " --env JAVA_TOOL_OPTIONS=-Xss2m -- printenv JAVA_TOOL_OPTIONS"
	ends(t, m.Run("agentflow launch --allow-host repo.test"+show), 0, "-Xss2m -Dhttp.proxyHost=127.0.0.1", "-javaagent:")
	if got := m.Must("agentflow launch" + show); !strings.HasSuffix(got, "-Xss2m") {
		t.Errorf("got %q", got)
	}
}
