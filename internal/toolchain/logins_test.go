package toolchain

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
)

// sentTo returns the Authorization header that a download of address would get.
func sentTo(s Setup, address string) string {
	u, _ := url.Parse(address)
	r := &http.Request{Method: http.MethodGet, URL: u}
	l := s.Logins.For(u.Scheme, u.Hostname(), map[string]int{"http": 80, "https": 443}[u.Scheme], r)
	if l == nil {
		return ""
	}
	l.Apply(r)
	if user, password, ok := r.BasicAuth(); ok {
		return user + ":" + password
	}
	return r.Header.Get("Authorization")
}

func TestLoginsComeFromTheOperatorsSettings(t *testing.T) {
	for name, c := range map[string]struct {
		preset, registry, file, content string
		sent                            map[string]string
	}{
		"a token for the whole server": {"node", "https://a.test/npm", ".npmrc", "//a.test/:_authToken=T\n//b.test/:_authToken=B\n", map[string]string{
			"https://a.test/npm/@x%2fy": "Bearer T", "https://a.test/p/7/y/-/y-1.0.0.tgz": "Bearer T", "https://a.test/download/@x/y/1.0.0/abc": "Bearer T",
			"https://a.test/npm/-/whoami": "", "https://a.test/npm/auth/x": "", "https://a.test/api/user": "", "https://a.test/g/y/-/archive/main/y-main.tgz": "",
			"http://a.test/npm/y": "", "https://b.test/y/-/y-1.0.0.tgz": "",
		}},
		"the longest key": {"pnpm", "https://a.test/npm/", ".npmrc", "//a.test/:_authToken=T\n//a.test:443/x/:_authToken=X\n//a.test/npm/:_auth=\"bWU6cHc=\"\n", map[string]string{
			"https://a.test/npm/y": "me:pw", "https://a.test/x/y/-/y-1.tgz": "Bearer X",
		}},
		"a key for another path": {"node", "https://a.test/npm/", ".npmrc", "//a.test/other/:_authToken=T\n", map[string]string{"https://a.test/npm/y/-/y-1.tgz": ""}},
		"a name and password":    {"node", "https://a.test", ".npmrc", "//a.test/:username=me\n//a.test/:_password=cHc=\n", map[string]string{"https://a.test/y": "me:pw"}},
		"a login in the address": {"node", "https://a.test/", ".npmrc", "@x:registry=https://me:p%40w@a.test/\n", map[string]string{"https://a.test/y": "me:p@w"}},
		"an unset variable":      {"node", "https://a.test", ".npmrc", "//a.test/:_authToken=${UNSET}\n", map[string]string{"https://a.test/y": ""}},
		"yarn's scopes": {"yarn", "https://a.test", ".yarnrc.yml", "npmScopes:\n  x:\n    npmRegistryServer: https://a.test\n    npmAuthToken: ${UNSET:-T}\n", map[string]string{
			"https://a.test/@x%2fy": "Bearer T",
		}},
		"an index's address": {"python", "https://me:pw@a.test/pypi/simple/", ".netrc", "machine a.test login other password x\n", map[string]string{
			"https://a.test/pypi/simple/y/": "me:pw", "https://a.test/pypi/files/y.whl": "me:pw", "https://a.test/api": "",
		}},
		"netrc":             {"uv", "https://a.test/simple", ".netrc", "machine A.test login me password pw\n", map[string]string{"https://a.test/files/y.whl": "me:pw"}},
		"netrc's default":   {"python", "https://a.test/simple", ".netrc", "default login me password pw\n", map[string]string{"https://a.test/simple/y/": ""}},
		"go without TLS":    {"go", "http://a.test", ".netrc", "machine a.test login me password pw\n", map[string]string{"http://a.test/y/@v/list": ""}},
		"a token as a name": {"go", "https://T@a.test/go", ".netrc", "", map[string]string{"https://a.test/go/y/@v/list": "T:", "https://a.test/y": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("HOME", home)
			if err := os.WriteFile(home+"/"+c.file, []byte(c.content), 0o600); err != nil {
				t.Fatal(err)
			}
			resolve := func(workspace string) Setup {
				s := Setup{Name: c.preset}
				if _, err := s.allow(c.registry); err != nil {
					t.Fatal(err)
				}
				if err := (loginFinder{host{workspace: workspace}}).addLogins(&s); err != nil {
					t.Fatal(err)
				}
				return s
			}
			s := resolve(t.TempDir())
			for address, want := range c.sent {
				if got := sentTo(s, address); got != want {
					t.Errorf("%s gets %q, want %q", address, got, want)
				}
			}
			if len(s.Logins) > 0 && fmt.Sprint(s.Requests) != "[{login a.test}]" {
				t.Errorf("requests: %v", s.Requests)
			}
			if inside := resolve(home); len(inside.Logins) > 0 && !strings.Contains(c.registry, "@") {
				t.Error("a file of the workspace gave a login")
			}
		})
	}
}

func TestNetrc(t *testing.T) {
	const file = "# machine c login x password y\r\nmachine a\r\n  login me\r\n  account machine password #1\r\n\r\nmacdef init\r\nmachine d login x password y\r\n\r\n" +
		`machine b login "a b" password "q\"r" # note` + "\nmachine a login second password x\ndefault login any password z"
	if got := fmt.Sprint(parseNetrc(file)); got != `map[a:{me #1} b:{a b q"r}]` {
		t.Error(got)
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add("machine a login \"b\\\" password c\nmacdef x\n\ndefault")
	f.Fuzz(func(t *testing.T, content string) {
		if _, found := parseNetrc(content)[""]; found {
			t.Error("a login for no machine")
		}
	})
}
