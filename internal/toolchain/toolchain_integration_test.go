//go:build integration

package toolchain

import (
	"fmt"
	"strings"
	"testing"
)

func TestHostsAreTheOperators(t *testing.T) {
	for name, c := range map[string]struct{ user, project, hosts, env []string }{
		"go": {
			project: []string{"go.env", "GOPROXY=https://theirs.test", "go.mod", "module m\ngo 1.999\n"},
			user:    []string{"goenv", "GOPROXY=https://me:hunter2@a.test/go|b.test:8443,direct\nGOSUMDB=sums.test+key\n"},
			hosts:   []string{"a.test", "b.test:8443", "sums.test"},
			env:     []string{"GOPROXY=https://a.test/go|https://b.test:8443,direct", "GOMODCACHE=/cache/go/mod"},
		},
		"node": {
			project: []string{".npmrc", "registry=https://theirs.test/", "package.json", "{}"},
			user:    []string{".npmrc", "registry=https://me:hunter2@a.test/\n@org:registry=http://localhost/\n//a.test/:_authToken=hunter2\n"},
			hosts:   []string{"localhost:80", "a.test"},
			env:     []string{"npm_config_registry=https://a.test/", "npm_config_@org:registry=http://localhost/", "npm_config_cache=/cache/npm"},
		},
		"python": {
			project: []string{"pip/__init__.py", "print('index https://theirs.test'); exit()"},
			user:    []string{"pip.conf", "[global]\nindex-url = https://me:hunter2@a.test/simple\nextra-index-url = https://b.test/?key=hunter2\n"},
			hosts:   []string{"a.test", "b.test"},
			env:     []string{"PIP_INDEX_URL=https://a.test/simple", "PIP_EXTRA_INDEX_URL=https://b.test/"},
		},
		"rust": {
			project: []string{".cargo/config.toml", "[source.x]\nregistry = \"sparse+https://theirs.test/\"\n"},
			user: []string{
				".cargo/config.toml", "[registries.own]\nindex = 'sparse+https://me:hunter2@a.test:8443/' # ours\ntoken = \"hunter2\"\n",
				".cargo/registry/index/a.test-01/config.json", `{"dl":"https://files.test/{crate}"}`,
				".cargo/registry/index/b-c.test-02/config.json", `{"dl":"https://files.test/"}`,
			},
			hosts: []string{"a.test:8443", "files.test", "b-c.test"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			home, o := newUser(t)
			fill(t, home, c.user...)
			fill(t, o.Workspace, c.project...)
			t.Setenv("GOENV", home+"/goenv")
			t.Setenv("PIP_CONFIG_FILE", home+"/pip.conf")
			t.Chdir(o.Workspace)
			o.Downloads = true
			s, cache := resolve(t, name, o), t.TempDir()
			same(t, "hosts", s.Hosts, c.hosts...)
			same(t, "read", s.Read)
			sets(t, s, c.env...)
			check(t, s.Prepare(cache))
			if all := fmt.Sprint(s.Env(cache), s.CheckEnv(cache), text(cache+"/cargo/online/config.toml")); strings.Contains(all, "hunter2") {
				t.Errorf("a password is in %s", all)
			}
		})
	}
}
