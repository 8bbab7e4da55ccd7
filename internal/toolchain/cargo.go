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
func (h host) cargoSources(home string) cargoSources {
	var config struct {
		Source map[string]struct {
			Registry    string
			ReplaceWith string `toml:"replace-with"`
		}
		Registries map[string]struct{ Index string }
	}
	sources := cargoSources{}
	// Cargo prefers the file with the older name.
	if files := h.shown(home+"/config", home+"/config.toml"); files == nil || toml.Unmarshal([]byte(text(files[0])), &config) != nil {
		return sources
	}
	for name, source := range config.Source {
		sources.set("source", name, "replace-with", source.ReplaceWith)
		sources.set("source", name, "registry", source.Registry)
	}
	for name, registry := range config.Registries {
		sources.set("registries", name, "index", registry.Index)
	}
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

// withoutCredentials returns an index's address with no password or query. It returns "" if the
// address is not an HTTP URL, or if its path may hold a token and anyPath is unset.
func withoutCredentials(index string, anyPath bool) string {
	address, sparse := strings.CutPrefix(index, "sparse+")
	r, err := parseRegistry(address)
	switch {
	case err != nil, r.secretPath && !anyPath:
		return ""
	case sparse:
		return "sparse+" + r.url
	}
	return r.url
}

// config returns the sandbox's config.toml. With downloads the operator has consented to each
// path that may hold a token. local maps each source in Cargo.lock to the folder that replaces it.
func (c cargoSources) config(downloads bool, local map[string]string) string {
	kept := cargoSources{}
	for key, value := range c {
		switch {
		case strings.HasSuffix(key, ".replace-with"):
		case local[value] == "":
			value = withoutCredentials(value, downloads)
		case strings.HasPrefix(key, "source."):
			value = "" // It is defined below. An index that Cargo.lock names stays as it is.
		}
		if value != "" {
			kept[key] = value
		}
	}
	// A replacement that is not copied, such as a folder, would stop every build.
	maps.DeleteFunc(kept, func(key, name string) bool {
		return strings.HasSuffix(key, ".replace-with") && kept["source."+name+".registry"] == "" && kept["registries."+name+".index"] == ""
	})
	for address, folder := range local {
		table, copied := "source.crates-io", "locked-"+filepath.Base(folder)
		if !strings.Contains(address, "/rust-lang/") {
			table = fmt.Sprintf("source.%q", address)
			kept[table+".registry"] = address
		}
		kept[table+".replace-with"], kept["source."+copied+".local-registry"] = copied, folder
	}
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		fmt.Fprintf(&b, "%s = %q\n", key, kept[key])
	}
	return b.String()
}

// allowCargo allows the configured indexes and those that cargo has used. Cargo
// cannot be asked for its default, and only an index knows where its crates are.
func (h host) allowCargo(s *Setup, home string, sources cargoSources) error {
	var addresses []string
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		if !strings.HasSuffix(key, ".replace-with") {
			address, _ := s.allow(strings.TrimPrefix(sources[key], "sparse+")) // An index may not be a server.
			addresses = append(addresses, address)
		}
	}
	configured := strings.Join(addresses, " ")
	for _, dir := range h.shown(entries(home+"/registry/index", "*-*")...) {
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
		if r, err := parseRegistry(address); err == nil {
			s.allowHost(r)
		}
	}
	if len(s.Hosts) == 0 {
		return errors.New("cargo has no registry configured, and has used none yet")
	}
	return nil
}
