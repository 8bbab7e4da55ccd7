package toolchain

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// addScopes gives the private HOME the files that say which registry serves a scope such as @acme. A
// variable cannot, since dash drops one that is named npm_config_@acme:registry.
func (o Options) addScopes(s *Setup) error {
	switch {
	case s.Name == "node":
		var lines []string
		for _, entry := range s.Env(Dirs{}) {
			if line, ok := strings.CutPrefix(entry, "npm_config_"); ok && (strings.HasPrefix(line, "@") || strings.HasPrefix(line, "registry=")) {
				lines = append(lines, line)
			}
		}
		if len(lines) > 0 && lines[0][0] == '@' { // The scopes sort first.
			s.Home = map[string]string{".npmrc": strings.Join(lines, "\n") + "\n"}
		}
	case s.Name == "yarn" && o.Downloads:
		if err := o.host().addYarnRegistries(s); err != nil {
			return hostsUnknown("yarn", err, "correct ~/.yarnrc.yml")
		}
	}
	return nil
}

// addYarnRegistries allows the registries in the operator's .yarnrc.yml, and passes on their addresses.
func (h host) addYarnRegistries(s *Setup) error {
	file := h.yarnSettings()
	for _, address := range slices.Sorted(maps.Keys(file.Registries)) {
		if strings.HasPrefix(address, "//") {
			address = "https:" + address
		}
		if _, err := s.allow(address); err != nil {
			return err
		}
	}
	scopes := map[string]map[string]string{}
	for _, scope := range slices.Sorted(maps.Keys(file.Scopes)) {
		if address := file.Scopes[scope].Address; address != "" {
			address, err := s.allow(expandVariables(address))
			if err != nil {
				return err
			}
			scopes[scope] = map[string]string{"npmRegistryServer": address}
		}
	}
	if len(scopes) > 0 {
		content, _ := json.Marshal(map[string]any{"npmScopes": scopes}) // It holds only strings, and JSON is YAML.
		s.Home = map[string]string{".yarnrc.yml": string(content)}
	}
	if file.Top.Address == "" {
		return nil
	}
	address, err := s.allow(expandVariables(file.Top.Address))
	// Of two values of a variable, the later one counts.
	s.changeEnv(func(env []string) []string { return append(env, "YARN_NPM_REGISTRY_SERVER="+address) })
	return err
}

// A yarnServer is a registry with its login, as Yarn 2 and later describe one.
type yarnServer struct {
	Address string `yaml:"npmRegistryServer"`
	Token   string `yaml:"npmAuthToken"`
	Ident   string `yaml:"npmAuthIdent"`
}

type yarnSettings struct {
	Top        yarnServer            `yaml:",inline"`
	Scopes     map[string]yarnServer `yaml:"npmScopes"`
	Registries map[string]yarnServer `yaml:"npmRegistries"`
}

func (h host) yarnSettings() (file yarnSettings) {
	_ = yaml.Unmarshal([]byte(h.userText(inHome(".yarnrc.yml"))), &file) // Then it names no registry.
	return file
}
