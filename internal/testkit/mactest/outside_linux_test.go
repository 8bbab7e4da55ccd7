//go:build integration

package mactest

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const madeUpSecret = "Xq7madeUP41e09b52d8a"

func noSecret(t *testing.T, r Result) {
	t.Helper()
	if strings.Contains(r.Output(), madeUpSecret) {
		t.Errorf("the secret is shown:\n%s", r.Output())
	}
}

func TestAToolNeedsConsentAndBringsNoNeighbourOrSetting(t *testing.T) {
	t.Parallel()
	private := []string{Home + "/.local/bin/backup", "/opt/homebrew/etc/npmrc", "/opt/homebrew/var/db", "/usr/local/etc/npmrc", "/private/etc/npmrc"}
	m := New(t, Home+"/.local/bin/tool", "#!/bin/sh\necho tool ran\n", "/opt/homebrew/etc/openssl@3/cert.pem", "a certificate",
		"work.sh", "tool; cat /opt/homebrew/etc/openssl@3/cert.pem "+strings.Join(private, " ")+"; true",
		"agentflow.yaml", "command: [sh, work.sh]\nrequires: [tool]\n")
	for _, file := range private {
		m.Write(file, "#!/bin/sh\n# "+madeUpSecret)
	}
	if got := strings.Count(m.Must("sh work.sh"), madeUpSecret); got != len(private) {
		t.Fatalf("unconfined, %d files are readable", got)
	}
	ends(t, m.Run("agentflow launch"), 125, `program "`+Home+`/.local/bin/tool"`)
	r := m.Run("agentflow trust --yes && agentflow launch")
	ends(t, r, 0, "tool ran", "a certificate")
	noSecret(t, r)

	ends(t, m.Run("cd ..; mv app old; cp -R old app; cd app; agentflow launch"), 125, "consent-needed")
}

func TestPresetsShowTheProjectsOwnPackagesAndNoToken(t *testing.T) {
	t.Parallel()
	const cache, goMod = Home + "/go/pkg/mod/", "module corp.test/own\n"
	modSum := sha256.Sum256(fmt.Appendf(nil, "%x  go.mod\n", sha256.Sum256([]byte(goMod))))
	zipSum := "h1:" + base64.StdEncoding.EncodeToString(make([]byte, 32))
	m := New(t, Home+"/.npmrc", "registry=https://a.test/"+madeUpSecret+"/acme/\n",
		cache+"corp.test/own@v1.0.0/a.go", "package own\n", cache+"corp.test/own@v1.0.0/go.mod", goMod,
		cache+"cache/download/corp.test/own/@v/v1.0.0.mod", goMod, cache+"cache/download/corp.test/own/@v/v1.0.0.ziphash", zipSum,
		cache+"corp.test/other@v1.0.0/a.go", madeUpSecret, cache+"cache/download/corp.test/other/@v/v1.0.0.ziphash", "h1:unknown",
		"go.mod", "module app\ngo 1.22\nrequire corp.test/own v1.0.0\n", "a.go", "package app\nimport _ \"corp.test/own\"\n",
		"go.sum", "corp.test/own v1.0.0 "+zipSum+"\ncorp.test/own v1.0.0/go.mod h1:"+base64.StdEncoding.EncodeToString(modSum[:])+"\ncorp.test/other v1.0.0 h1:guess\n",
		"work.sh", "go list -deps .; env; cat "+cache+"corp.test/other@v1.0.0/a.go $GOMODCACHE/corp.test/other@v1.0.0/a.go; true",
		"agentflow.yaml", "command: [sh, work.sh]\ntoolchains: [go, node]\n")
	r := m.Run("agentflow launch")
	ends(t, r, 0, "corp.test/own\napp\n", "npm_config_offline=true")
	noSecret(t, r)
}
