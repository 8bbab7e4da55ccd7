//go:build integration

package proxy

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestCurlAndGitNeedOnlyTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	testenv.Git(t, dir, "init")
	testenv.Git(t, dir, "commit", "--allow-empty", "-m", "first")
	testenv.Git(t, dir, "update-server-info")
	for scheme, newServer := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		s, roots := newServer(http.FileServer(http.Dir(dir))), filepath.Join(dir, "roots.pem")
		defer s.Close()
		if s.TLS != nil {
			check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600))
		}
		// The test certificate is for example.com, which the rig maps to the server.
		u := fmt.Sprintf("%s://example.com:%d/.git", scheme, portOf(s.Listener))
		for entries, works := range map[string]bool{"example.com:PORT 127.0.0.1:PORT": true, "127.0.0.1:PORT": false} {
			r := start(t, entries, portOf(s.Listener), options{})
			for _, args := range [][]string{{"curl", "-fsS", u + "/HEAD"}, {"git", "ls-remote", u}} {
				cmd := exec.Command(testenv.Tool(t, args[0]), args[1:]...)
				cmd.Env = slices.Concat(os.Environ(), r.Env(), []string{"CURL_CA_BUNDLE=" + roots, "GIT_SSL_CAINFO=" + roots})
				out, err := cmd.CombinedOutput()
				if (err == nil) != works || !strings.Contains(string(out), map[bool]string{true: "refs/heads", false: "403"}[works]) {
					t.Errorf("%s with %s: %v\n%s", args, entries, err, out)
				}
			}
		}
	}
}
