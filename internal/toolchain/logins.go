package toolchain

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/internal/network/login"
	"agentflow/policies"
)

// A grant is a login that was found in the operator's settings, and the address beneath which it applies.
type grant struct {
	address    *url.URL
	credential login.Credential
	// except is as in login.Login.
	except func(rest string) bool
}

// A loginFinder looks for the logins of registries in the operator's settings.
type loginFinder struct{ host host }

// addLogins finds the operator's logins and authorities for the registries that s allows, and requests
// consent to use each login. It reads no file of the workspace, so a project cannot choose where a login goes.
func (f loginFinder) addLogins(s *Setup) error {
	if len(s.registries) == 0 {
		return nil
	}
	var grants []grant
	switch WithImplied([]string{s.Name})[0] {
	case "node":
		grants = f.npmLogins(s.registries)
	case "python":
		grants = f.pythonLogins(s.registries)
	case "go":
		grants = f.goLogins(s)
	case "rust":
		grants = f.cargoLogins(s)
	}
	s.Authorities = f.authorities()
	for _, g := range grants {
		l, err := login.New(g.address, g.credential)
		if err != nil {
			return finding.Finding{
				Code: finding.PackagesUnknown, Problem: err.Error(), Next: fmt.Sprintf("correct it in your own settings, or take %s out of packages", s.Name),
			}
		}
		l.Except = g.except
		s.Logins = append(s.Logins, l)
		if request := (policies.Request{Kind: "login", Value: l.Host()}); !slices.Contains(s.Requests, request) {
			s.Requests = append(s.Requests, request)
		}
	}
	return nil
}

// authorities returns the files in which the operator's package managers find a company's certificates.
func (f loginFinder) authorities() []string {
	files := []string{f.host.npmConfig()["cafile"]}
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"} {
		files = append(files, os.Getenv(name))
	}
	config, _ := os.UserConfigDir()
	for _, file := range []string{os.Getenv("PIP_CONFIG_FILE"), config + "/pip/pip.conf", inHome(".config/pip/pip.conf"), inHome(".pip/pip.conf"), "/etc/pip.conf"} {
		files = append(files, f.host.userSettings(file)["global.cert"])
	}
	files = append(files, f.host.userSettings(filepath.Join(userCargoHome(), "config.toml"))["http.cainfo"])
	for i, file := range files {
		if rel, ok := strings.CutPrefix(file, "~/"); ok {
			files[i] = inHome(rel)
		}
	}
	return f.host.shown(files...)
}

// changeEnv passes the variables of workers and checks through change.
func (s *Setup) changeEnv(change func(env []string) []string) {
	env, checkEnv := s.Env, s.CheckEnv
	s.Env = func(d Dirs) []string { return change(slices.Clone(env(d))) }
	s.CheckEnv = func(d Dirs) []string { return change(slices.Clone(checkEnv(d))) }
}

// basicLogin returns the login in an address, or else the one for its host in the operator's netrc file.
func (f loginFinder) basicLogin(address *url.URL, netrc bool) login.Credential {
	password, hasPassword := address.User.Password()
	if !hasPassword && netrc {
		entries := parseNetrc(f.host.userText(cmp.Or(os.Getenv("NETRC"), inHome(".netrc"))))
		for _, host := range []string{address.Host, address.Hostname()} {
			if entry, found := entries[strings.ToLower(host)]; found {
				return login.Basic(entry.user, entry.password)
			}
		}
	}
	if address.User.Username()+password == "" {
		return login.Credential{}
	}
	return login.Basic(address.User.Username(), password)
}

// above returns address without the last segment of its path, if that is one of names.
func above(address *url.URL, names ...string) *url.URL {
	path := strings.TrimRight(address.Path, "/")
	if slices.Contains(names, path[strings.LastIndex(path, "/")+1:]) {
		return address.JoinPath("..")
	}
	return address
}

// pythonLogins returns the logins for pip's or uv's indexes. An index keeps its files beside its
// "simple" folder, so a login applies to the folder above that.
func (f loginFinder) pythonLogins(indexes []*url.URL) (grants []grant) {
	for _, index := range indexes {
		if c := f.basicLogin(index, true); !c.IsZero() {
			grants = append(grants, grant{address: above(index, "simple", "+simple"), credential: c})
		}
	}
	return grants
}

// goLogins returns the logins for Go's proxies.
func (f loginFinder) goLogins(s *Setup) (grants []grant) {
	var replacements []string
	for _, proxy := range s.registries {
		local := proxy.Hostname() == "localhost" || net.ParseIP(proxy.Hostname()).IsLoopback()
		// go sends a login from netrc only over TLS, or it could be read on the way.
		c := f.basicLogin(proxy, proxy.Scheme == "https" || local)
		if c.IsZero() {
			continue
		}
		grants = append(grants, grant{address: proxy, credential: c})
		if proxy.Scheme == "https" && !local {
			replacements = append(replacements, "https://"+proxy.Host+proxy.EscapedPath(),
				"http://"+net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443"))+proxy.EscapedPath())
		}
	}
	// On macOS go trusts only the Keychain's authorities. So it asks the launcher in plain HTTP, and the
	// launcher adds TLS. go.sum holds no addresses.
	if platform.OS == "darwin" && replacements != nil {
		s.changeEnv(func(env []string) []string {
			if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "GOPROXY=") }); i >= 0 {
				env[i] = strings.NewReplacer(replacements...).Replace(env[i])
			}
			return env
		})
	}
	return grants
}
