package toolchain

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentflow/internal/base/hosttool"
	"agentflow/internal/network/login"
)

// npmLogins returns the logins that npm, pnpm and Yarn have for these registries. A setting may name a
// whole server, such as gitlab.com. Beyond the registry's own path, its login then applies only to tarballs.
func (f loginFinder) npmLogins(registries []*url.URL) (grants []grant) {
	keyed := npmCredentials(f.host.npmConfig())
	for key, c := range f.yarnCredentials() {
		keyed[key] = cmp.Or(keyed[key], c)
	}
	// The longest key comes first, so that it wins, as it does in npm.
	keys := slices.Sorted(maps.Keys(keyed))
	slices.Reverse(keys)
	var tarballs []grant
	for _, registry := range registries {
		if c := f.basicLogin(registry, false); !c.IsZero() {
			grants = append(grants, grant{registry, c, npmAccountPath})
		}
		for _, key := range keys {
			address, err := url.Parse(registry.Scheme + ":" + key)
			if err != nil || npmHost(address) != npmHost(registry) {
				continue
			}
			if strings.HasPrefix(npmKey(registry), npmKey(address)) {
				grants = append(grants, grant{registry, keyed[key], npmAccountPath})
			} else if strings.HasPrefix(npmKey(address), npmKey(registry)) && !npmAccountPath(strings.TrimPrefix(npmKey(address), npmKey(registry))) {
				grants = append(grants, grant{address, keyed[key], npmAccountPath})
			}
			tarballs = append(tarballs, grant{address, keyed[key], func(rest string) bool { return !npmTarball(rest) }})
		}
	}
	return append(grants, tarballs...)
}

// npmAccountPath reports whether a path beneath a registry is about the account, and not a package.
// Artifactory hands out tokens beneath auth.
func npmAccountPath(rest string) bool {
	return strings.HasPrefix(rest, "-/") || strings.HasPrefix(strings.ToLower(rest), "auth/") && !npmTarball(rest)
}

// npmTarball reports whether a path ends in NAME/-/NAME-VERSION.tgz, or is GitHub's download/@OWNER/NAME/VERSION/HASH.
func npmTarball(rest string) bool {
	segments := strings.Split(rest, "/")
	if len(segments) == 5 && segments[0] == "download" && strings.HasPrefix(segments[1], "@") {
		return true
	}
	dash, file := slices.Index(segments, "-"), segments[len(segments)-1]
	if dash < 1 || !strings.HasPrefix(file, segments[dash-1]+"-") || !strings.HasSuffix(file, ".tgz") {
		return false
	}
	// Some registries repeat the scope before the file.
	return len(segments) == dash+2 || len(segments) == dash+3 && strings.HasPrefix(segments[dash+1], "@")
}

func npmHost(address *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(address.Host), map[string]string{"http": ":80", "https": ":443"}[address.Scheme])
}

// npmKey returns the //HOST/PATH/ by which npm's settings name an address.
func npmKey(address *url.URL) string {
	return "//" + npmHost(address) + strings.TrimRight(address.EscapedPath(), "/") + "/"
}

// npmConfig returns the operator's settings for npm and pnpm, with variables expanded.
func (h host) npmConfig() map[string]string {
	fromEnv := map[string]string{}
	for _, entry := range os.Environ() {
		const prefix = "npm_config_"
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToLower(name), prefix) && value != "" {
			key := name[len(prefix):]
			if !strings.HasPrefix(key, "//") {
				key = strings.ToLower(key)
			}
			fromEnv[key] = value
		}
	}
	global := fromEnv["globalconfig"]
	if node, err := hosttool.Find("node", h.workspace); err == nil && global == "" {
		node, _ = filepath.EvalSymlinks(node) // Otherwise the path is not absolute, and is not read.
		global = filepath.Join(node, "../../etc/npmrc")
	}
	pnpm := []string{filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), inHome(".config")), "pnpm"), inHome("Library/Preferences/pnpm")}
	config := map[string]string{}
	for _, file := range []string{
		global, pnpm[0] + "/rc", pnpm[1] + "/rc", cmp.Or(fromEnv["userconfig"], inHome(".npmrc")), pnpm[0] + "/auth.ini", pnpm[1] + "/auth.ini",
	} {
		for key, value := range h.userSettings(file) {
			config[expandVariables(unquote(key))] = expandVariables(value)
		}
	}
	maps.Copy(config, fromEnv)
	return config
}

// expandVariables replaces ${NAME}, npm's ${NAME?} and Yarn's ${NAME:-DEFAULT}. An unset variable is empty.
func expandVariables(value string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	pattern := regexp.MustCompile(`\$\{(\w+)(?:\?|:?-([^}]*))?\}`)
	return pattern.ReplaceAllStringFunc(value, func(reference string) string {
		parts := pattern.FindStringSubmatch(reference)
		return cmp.Or(os.Getenv(parts[1]), parts[2])
	})
}

// npmCredentials returns the logins in npm's settings, by their //HOST/PATH/.
func npmCredentials(config map[string]string) map[string]login.Credential {
	keyed := map[string]login.Credential{}
	for setting, value := range config {
		if address, err := url.Parse(value); err == nil && registryKey(setting) && address.User != nil {
			password, _ := address.User.Password()
			keyed[npmKey(address)] = login.Basic(address.User.Username(), password)
		}
	}
	for setting := range config {
		key := setting[:max(strings.LastIndex(setting, ":"), 0)]
		if !strings.HasPrefix(key, "//") {
			continue
		}
		password, err := base64.StdEncoding.DecodeString(config[key+":_password"])
		c := cmp.Or(bearer(config[key+":_authToken"]), basicPair(config[key+":_auth"]))
		if user := config[key+":username"]; c.IsZero() && user != "" && len(password) > 0 && err == nil {
			c = login.Basic(user, string(password))
		}
		if !c.IsZero() {
			keyed[strings.TrimRight(key, "/")+"/"] = c
		}
	}
	return keyed
}

func bearer(token string) login.Credential {
	if token == "" {
		return login.Credential{}
	}
	return login.Bearer(token)
}

// basicPair returns the login for USER:PASSWORD, which may be in base64.
func basicPair(pair string) login.Credential {
	if decoded, err := base64.StdEncoding.DecodeString(pair); err == nil {
		pair = string(decoded)
	}
	if user, password, ok := strings.Cut(pair, ":"); ok {
		return login.Basic(user, password)
	}
	return login.Credential{}
}

// yarnCredentials returns the logins in the operator's .yarnrc.yml, by their //HOST/PATH/.
func (f loginFinder) yarnCredentials() map[string]login.Credential {
	file := f.host.yarnSettings()
	keyed := map[string]login.Credential{}
	add := func(address string, s yarnServer) {
		c := cmp.Or(bearer(expandVariables(s.Token)), basicPair(expandVariables(s.Ident)))
		if u, err := url.Parse(expandVariables(address)); err == nil && u.Host != "" && !c.IsZero() {
			keyed[npmKey(u)] = c
		}
	}
	top := cmp.Or(file.Top.Address, "https://registry.yarnpkg.com")
	add(top, file.Top)
	for _, address := range slices.Sorted(maps.Keys(file.Registries)) {
		add(address, file.Registries[address])
	}
	for _, scope := range slices.Sorted(maps.Keys(file.Scopes)) {
		add(cmp.Or(file.Scopes[scope].Address, top), file.Scopes[scope])
	}
	return keyed
}
