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
			check(t, s.Prepare(Dirs{Cache: cache}))
			if all := fmt.Sprint(s.Env(Dirs{}), s.CheckEnv(Dirs{}), text(cache+"/cargo/online/config.toml")); strings.Contains(all, "hunter2") {
				t.Errorf("a password is in %s", all)
			}
		})
	}
}

func TestATokenInADownloadsAddressNeedsConsent(t *testing.T) {
	for name, files := range map[string][]string{
		"go":     {"goenv", "GOPROXY=https://a.test/PATH/go\nGOSUMDB=off\n"},
		"node":   {".npmrc", "registry=https://a.test/PATH/npm/\n"},
		"python": {"pip.conf", "[global]\nindex-url = https://a.test/PATH/simple\n"},
		"rust":   {".cargo/config.toml", "[registries.own]\nindex = 'sparse+https://a.test/PATH/'\n"},
	} {
		for path, want := range map[string]string{"mirror": "[]", madeUpToken: "[{registry a.test}]"} {
			home, o := newUser(t)
			fill(t, home, files[0], strings.Replace(files[1], "PATH", path, 1))
			t.Setenv("GOENV", home+"/goenv")
			t.Setenv("PIP_CONFIG_FILE", home+"/pip.conf")
			o.Downloads = true
			s := resolve(t, name, o)
			if all := given(t, s, ""); fmt.Sprint(s.Requests) != want || !strings.Contains(all, "a.test/"+path) {
				t.Errorf("%s requests %v, want %s, and gives %s", name, s.Requests, want, all)
			}
		}
	}
}

func TestAGoProxyOnDiskNeedsConsent(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, "proxy/a", "")
	t.Setenv("GOPROXY", "file://"+home+"/proxy")
	o.Downloads = true
	same(t, "requests", []string{fmt.Sprint(resolve(t, "go", o).Requests)}, "[{read "+home+"/proxy}]")
}
