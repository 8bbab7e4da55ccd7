package toolchain

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// cargoSources are the settings that say where crates come from, by dotted key.
// Cargo takes mirrors from files alone, so they are copied into one.
type cargoSources map[string]string

// cargoSources reads the operator's configuration in the Cargo folder home. A file
// that is not valid TOML gives no sources.
func (o Options) cargoSources(home string) cargoSources {
	var config struct {
		Source map[string]struct {
			Registry    string
			ReplaceWith string `toml:"replace-with"`
		}
		Registries map[string]struct{ Index string }
	}
	sources := cargoSources{}
	// Cargo prefers the file with the older name.
	if files := o.shown(home+"/config", home+"/config.toml"); files == nil || toml.Unmarshal([]byte(text(files[0])), &config) != nil {
		return sources
	}
	for name, source := range config.Source {
		sources.set("source", name, "replace-with", source.ReplaceWith)
		sources.set("source", name, "registry", withoutCredentials(source.Registry))
	}
	for name, registry := range config.Registries {
		sources.set("registries", name, "index", withoutCredentials(registry.Index))
	}
	// A replacement that is not copied, such as a folder, would stop every build.
	maps.DeleteFunc(sources, func(key, name string) bool {
		return strings.HasSuffix(key, ".replace-with") &&
			sources["source."+name+".registry"] == "" && sources["registries."+name+".index"] == ""
	})
	return sources
}

// set records a value that is not empty. It skips a name that TOML would have to
// quote, such as the URL that names a Git source.
func (c cargoSources) set(table, name, key, value string) {
	const bare = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if value != "" && name != "" && strings.Trim(name, bare) == "" {
		c[table+"."+name+"."+key] = value
	}
}

// withoutCredentials returns an index's address with no password or query, or "" if it is not an HTTP URL.
func withoutCredentials(index string) string {
	address, sparse := strings.CutPrefix(index, "sparse+")
	r, err := parseRegistry(address)
	if err == nil && sparse {
		return "sparse+" + r.url
	}
	return r.url
}

func (c cargoSources) config() string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&b, "%s = %q\n", key, c[key])
	}
	return b.String()
}

// allowCargo allows the configured indexes and those that cargo has used. Cargo
// cannot be asked for its default, and only an index knows where its crates are.
func (o Options) allowCargo(s *Setup, home string, sources cargoSources) error {
	var addresses []string
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		if !strings.HasSuffix(key, ".replace-with") {
			addresses = append(addresses, strings.TrimPrefix(sources[key], "sparse+"))
		}
	}
	configured := strings.Join(addresses, " ")
	for _, dir := range o.shown(entries(home+"/registry/index", "*-*")...) {
		var index struct{ DL string }
		if json.Unmarshal([]byte(text(dir+"/config.json")), &index) != nil {
			continue
		}
		// The folder is called HOST-HASH.
		name := filepath.Base(dir)
		if host := name[:strings.LastIndex(name, "-")]; !strings.Contains(configured, "//"+host+":") {
			addresses = append(addresses, "https://"+host)
		}
		addresses = append(addresses, index.DL)
	}
	for _, address := range addresses {
		_, _ = s.allow(address) // An index may name something other than a server.
	}
	if len(s.Hosts) == 0 {
		return errors.New("cargo has no registry configured, and has used none yet")
	}
	return nil
}
