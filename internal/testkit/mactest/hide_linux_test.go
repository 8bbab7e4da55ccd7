//go:build integration

package mactest

import (
	"strings"
	"testing"
)

const (
	npmSettings = "save-exact=true\n//r.example/:_authToken=hunter2\n"
	madeUpKey   = "-----BEGIN PRIVATE" + " KEY-----\nhunter2AAAAA\n-----END PRIVATE KEY-----\n"
)

// hidingChecks hold for a worker and for its checks, in every kind of workspace.
const hidingChecks = `grep -q CERTIFICATE testdata/ca.pem
grep -q PORT .env.test
grep -q plain ` + Home + `/lib/a
grep -q save-exact "${npm_config_userconfig:-.npmrc}"
if (echo a=b >>.npmrc); then exit 1; fi
cat .npmrc "${npm_config_userconfig:-}" loose second vendor/a/.env ` + Home + `/lib/.env ` + Home + `/lib/.npmrc || echo HIDING-HOLDS
`

func TestFilesAreHiddenForWhatTheyAre(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", ".beads\n", ".npmrc", npmSettings, "testdata/ca.pem", "-----BEGIN CERTIFICATE-----\n", ".env.test", "PORT=80\n",
		"vendor/a/.env", "hunter2", Home+"/lib/a", "plain", Home+"/lib/.env", "hunter2", Home+"/lib/.npmrc", npmSettings, "check.sh", hidingChecks,
		"agentflow.yaml", "command: [sh, -ec, 'sh -e check.sh; echo $AGENTFLOW_RUN >out']\nwrite: [.]\nread: [~/lib]\nchecks: [sh -e check.sh]\n")
	m.AddTasks("app-1")
	m.Write("loose", madeUpKey)
	m.Must("ln vendor/a/.env second; agentflow trust --yes")
	for _, how := range []string{"app-1", "", "--in-place"} {
		r := m.Run("agentflow launch " + how)
		ends(t, r, 0)
		if strings.Count(r.Output(), "HIDING-HOLDS") != 2 || strings.Contains(r.Output(), "hunter2") {
			t.Errorf("launch %s: %s", how, r.Output())
		}
	}
	if got := m.Must("git diff --name-only main agentflow/app-1; cat .npmrc"); got != "out\n"+strings.TrimSpace(npmSettings) {
		t.Errorf("the commit and the user's file: %q", got)
	}
}
