package toolchain

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const madeUpToken = "Xq7madeUP41e09b52d8a"

// given returns all the variables and settings that a preset gives to workers and checks.
func given(t *testing.T, s Setup, packages string) string {
	t.Helper()
	d := Dirs{Cache: t.TempDir(), Packages: packages}
	check(t, s.Prepare(d))
	all := fmt.Sprint(s.Env(d), s.CheckEnv(d))
	for _, home := range entries(d.Cache+"/cargo", "*") {
		all += text(home + "/config.toml")
	}
	return all
}

func TestPlainPaths(t *testing.T) {
	for path := range strings.FieldsSeq(`/ /simple /artifactory/api/npm/npm-remote/ /repository/acme-pypi-group/simple /root/pypi/+simple/
		/api/v4/projects/1234567/packages/npm/ /Acme/_packaging/feed/npm/registry/ /whl/cu121 /crates.io-index/ /npmjs-proxy /k8s/go
		/MyCompany/TeamFeed/ /artifactory/pythonpackages/`) {
		if !plainPath(path) {
			t.Errorf("%s counts as a token", path)
		}
	}
	for path := range strings.FieldsSeq(`/` + madeUpToken + `/acme/ /t/abcd/main /priv/beef/acme /F/feed/auth/feed/npm /${NPM_TOKEN}/
		/0b5f3c1e-7a2d-4e8b-9c6f-1d2e3f4a5b6c/ /made-up-secret/ /abcdefabcdefabcdefabcdef/ /12345678901234/ /a1b2-c3d4-e5f6-a7b8/ /;k=v`) {
		if plainPath(path) {
			t.Errorf("%s counts as plain", path)
		}
	}
}

func TestRandomTokensAreNotPlain(t *testing.T) {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{"abcdef" + digits, lower + digits, lower + strings.ToUpper(lower) + digits + "-_"} {
		for range 2000 {
			token := make([]byte, 20+random.IntN(20))
			for i := range token {
				token[i] = alphabet[random.IntN(len(alphabet))]
			}
			if plainPath("/" + string(token) + "/acme") {
				t.Errorf("%s counts as plain", token)
			}
		}
	}
}

func TestOfflinePresetsGiveNoToken(t *testing.T) {
	for _, address := range []string{"https://a.test/mirror/", "https://me:TOKEN@a.test/", "https://a.test/?k=TOKEN", "https://a.test/#TOKEN", "https://a.test/TOKEN/acme/"} {
		address = strings.Replace(address, "TOKEN", madeUpToken, 1)
		home, o := newUser(t)
		fill(t, home, ".npmrc", "@acme:registry="+address, ".cargo/config.toml",
			fmt.Sprintf("source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+%s'\nregistries.own.index = '%[1]s'\n", address))
		for _, variable := range []string{"GOPROXY", "GOFLAGS", "GOSUMDB", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "CARGO_REGISTRIES_OWN_INDEX"} {
			t.Setenv(variable, address)
		}
		for _, name := range Names() {
			s := resolve(t, name, o)
			all := given(t, s, "")
			if strings.Contains(all, madeUpToken) || len(s.Requests) > 0 {
				t.Errorf("%s requests %v, and gives %s", name, s.Requests, all)
			}
			if (name == "node" || name == "rust") && strings.Contains(address, "mirror") && !strings.Contains(all, address) {
				t.Errorf("%s has lost the mirror: %s", name, all)
			}
		}
	}
}
