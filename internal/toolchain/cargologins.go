package toolchain

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/network/login"
)

func userCargoHome() string { return cmp.Or(os.Getenv("CARGO_HOME"), inHome(".cargo")) }

// cargoLogins returns the logins for the operator's sparse registries. Cargo will not ask such a registry
// without a token, so it gets a placeholder, which the launcher replaces.
func (f loginFinder) cargoLogins(s *Setup) (grants []grant) {
	home := userCargoHome()
	tokens := map[string]string{}
	for _, file := range []string{"config.toml", "config", "credentials.toml", "credentials"} {
		var stored struct {
			Registries map[string]struct{ Token string }
		}
		_ = toml.Unmarshal([]byte(f.host.userText(home+"/"+file)), &stored) // Then it has no tokens.
		for name, registry := range stored.Registries {
			tokens[name] = cmp.Or(registry.Token, tokens[name])
		}
	}
	var placeholders []string
	sources := f.host.cargoSources(home)
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		name, named := strings.CutPrefix(strings.TrimSuffix(key, ".index"), "registries.")
		address, sparse := strings.CutPrefix(sources[key], "sparse+")
		variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN"
		token := cmp.Or(os.Getenv(variable), tokens[name])
		index, err := url.Parse(address)
		if !named || !sparse || token == "" || err != nil {
			continue
		}
		placeholders = append(placeholders, variable+"=added-by-the-launcher")
		for _, address := range append(f.crateFolders(home, index), above(index, "index")) {
			grants = append(grants, grant{address: address, credential: login.Verbatim(token)})
		}
	}
	if placeholders != nil {
		s.changeEnv(func(env []string) []string {
			return append(append(env, placeholders...), "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token")
		})
	}
	return grants
}

// crateFolders returns the addresses on an index's own host from which the operator's cargo has downloaded crates.
func (f loginFinder) crateFolders(home string, index *url.URL) (folders []*url.URL) {
	for _, dir := range f.host.shown(entries(home+"/registry/index", index.Hostname()+"-*")...) {
		var config struct{ DL string }
		_ = json.Unmarshal([]byte(text(dir+"/config.json")), &config) // Then it names no address.
		fixed, _, _ := strings.Cut(config.DL, "{")
		if folder, err := url.Parse(fixed); err == nil && folder.Scheme == index.Scheme && folder.Host == index.Host {
			folders = append(folders, folder)
		}
	}
	return folders
}
