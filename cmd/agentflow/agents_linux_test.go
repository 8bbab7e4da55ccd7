//go:build integration

package main

import (
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/agent"
	"agentflow/internal/testkit/testenv"
)

// TestAgentCompletesATask runs as whoever runs the tests, and this as the other kind of user.
func TestAgentCompletesATaskAsTheOtherUser(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		testAgentTask(t, name, asTheOtherUser(t, name))
	})
}

func asTheOtherUser(t *testing.T, name string) func(*project) (undo func()) {
	return func(p *project) func() {
		if os.Geteuid() != 0 {
			p.becomeRoot()
			return func() {}
		}
		p.becomeUser()
		// The module, and so the CLI, may lie where only root can look.
		modules := filepath.Join(testenv.ModuleRoot(), ".tools/agents/node_modules")
		adapter, _ := agent.For(name)
		install, err := adapter.Find(os.Getenv("PATH"), p.dir)
		check(t, err)
		rel, err := filepath.Rel(modules, install.File)
		check(t, err)
		scope, _, _ := strings.Cut(rel, "/")
		copied := p.root + "/node_modules"
		t.Cleanup(func() { _ = os.RemoveAll(copied) })
		check(t, os.Mkdir(copied, 0o755))
		check(t, exec.Command("cp", "-R", filepath.Join(modules, scope), copied).Run())
		check(t, os.Symlink(filepath.Join(copied, rel), p.root+"/bin/"+name))
		return func() { p.giveTo(0) }
	}
}

func TestIgnoringTheProxyReachesOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	h := newHost(t, func(s *httptest.Server) {
		l, err := net.Listen("tcp4", "127.0.0.2:0")
		check(t, errors.Join(err, s.Listener.Close()))
		s.Listener = l
		s.Start()
	})
	p := newProject(t)
	p.start("launch", "--allow-host", h.entry(), "--", "curl", "-fsS", "--noproxy", "*", h.URL).exits(0).await("answered")
	for _, other := range []string{"127.0.0.2:1", strings.Replace(h.entry(), "127.0.0.2", "127.0.0.3", 1)} {
		p.start("launch", "--allow-host", other, "--", "curl", "-fsS", "--noproxy", "*", h.URL).exits(7)
	}
	want(t, "requests", h.requests.Load(), 1)
}
