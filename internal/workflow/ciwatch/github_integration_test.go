//go:build integration

package ciwatch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/githubtest"
	"agentflow/internal/testkit/testenv"
)

func TestTokenSources(t *testing.T) {
	server := githubtest.New(t)
	server.SetHead(7, head)
	gh, home, workspace := testenv.Tool(t, "gh"), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GITHUB_API_URL", server.URL)
	login := func(host string) {
		must(t, os.MkdirAll(home+"/.config/gh", 0o700))
		must(t, os.WriteFile(home+"/.config/gh/config.yml", []byte("version: \"1\"\n"), 0o600))
		must(t, os.WriteFile(home+"/.config/gh/hosts.yml", fmt.Appendf(nil, "%q:\n  user: test\n  oauth_token: %s\n", host, githubtest.Token), 0o600))
	}
	sends := func(credential, problem string) {
		t.Helper()
		g, err := Connect(t.Context(), workspace, githubtest.Repo)
		must(t, err)
		_, err = g.pull(t.Context(), 7)
		requests := server.Requests()
		if got := requests[len(requests)-1].Authorization; got != credential || !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("sent %q and got %v; want %q and %q", got, err, credential, problem)
		}
	}
	login("github.com")
	sends("", "`gh auth token` has none for 127.0.0.1")
	login(strings.TrimPrefix(server.URL, "http://"))
	sends("Bearer "+githubtest.Token, "<nil>")

	must(t, os.Symlink(gh, filepath.Join(workspace, "gh")))
	t.Setenv("PATH", workspace)
	sends("", "no gh outside the workspace")
	t.Setenv("GITHUB_TOKEN", "made-up-second")
	sends("Bearer made-up-second", "with the token from GITHUB_TOKEN")
	t.Setenv("GH_TOKEN", githubtest.Token+"\r\n")
	sends("Bearer "+githubtest.Token, "<nil>")
	t.Setenv("GH_TOKEN", "token made-up")
	if _, err := Connect(t.Context(), workspace, githubtest.Repo); !finding.Has(err, "github-denied") || strings.Contains(err.Error(), "made-up") {
		t.Errorf("a malformed token: %v", err)
	}
}
