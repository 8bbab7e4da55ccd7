package toolchain

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// cargoSources are the settings that say where crates come from, by dotted key.
// Cargo takes mirrors from files alone, so they are copied into one.
type cargoSources map[string]string

func (o Options) cargoSources(home string) cargoSources {
	config := o.userSettings(home + "/config")
	if len(config) == 0 {
		config = o.userSettings(home + "/config.toml")
	}
	sources := cargoSources{}
	for key, value := range config {
		table, rest, _ := strings.Cut(key, ".")
		switch _, field, _ := strings.Cut(rest, "."); table + "." + field {
		case "source.replace-with":
			sources[key] = value
		case "source.registry", "registries.index":
			address, sparse := strings.CutPrefix(value, "sparse+")
			if r, err := parseRegistry(address); err == nil && sparse {
				sources[key] = "sparse+" + r.url
			} else if err == nil {
				sources[key] = r.url
			}
		}
	}
	// A replacement that is not copied, such as a folder, would stop every build.
	maps.DeleteFunc(sources, func(key, name string) bool {
		return strings.HasSuffix(key, ".replace-with") &&
			sources["source."+name+".registry"] == "" && sources["registries."+name+".index"] == ""
	})
	return sources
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
