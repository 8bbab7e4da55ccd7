package agent

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// copilotAssets hands over the assets, and reports whether they bring hooks and language servers.
func copilotAssets(s *setup) (hooks, lsp bool) {
	// A server with one of these names would be switched off with the built-in one.
	s.unique("servers", "github-mcp-server")
	s.unique("servers", "githubiq")
	s.handOver(func(a Asset) bool {
		switch place := a.place(); {
		case a.Kind == "command":
			s.copyCommand(a, ownPlugin+"/commands")
		case a.Kind == "agent" && path.Ext(place) == ".md":
			s.copyAgent(a, s.declaredName(a.Copy, a.Name), ".agent.md")
		case place == ".claude/settings.json", place == ".github/copilot/settings.json":
			copilotSettings(s, a)
		case place == ".claude/hooks": // Scripts, which the settings run in place.
		case place == ".github/hooks":
			copilotHookFiles(s, a)
		case place == ".github/lsp.json" && !writes(s.Role):
			s.unused(a, "only a writer has Copilot's tool for language servers, which can edit")
		case place == ".github/lsp.json":
			s.writeJSON("lsp-config.json", s.decode(a, ""))
		default:
			return false
		}
		return true
	})
	s.addOwnPlugin()
	copilotServers(s)
	lsp = slices.ContainsFunc(s.Assets, func(a Asset) bool { return s.plugins[a.Path] != "" && a.has("lsp.json") })
	return s.holds("hooks") || len(s.plugins) > 0, lsp || s.holds("lsp-config.json")
}

func copilotSettings(s *setup, a Asset) {
	file := s.decode(a, "")
	if hooks := hooksIn(file); hooks != nil {
		s.writeJSON("hooks/"+s.unique("hooks", a.Path)+".json", object{"version": 1, "hooks": hooks})
	}
	s.unusedKeys(a, "", file, "hooks", "disableAllHooks")
}

func copilotHookFiles(s *setup, a Asset) {
	entries, err := os.ReadDir(a.Copy)
	s.check(err)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !entry.IsDir() {
			s.writeJSON(filepath.Join("hooks", s.unique("hooks", name)+".json"), s.decode(a, entry.Name()))
		}
	}
}

// copilotServers leaves no server to a plugin: each is replaced by ours of the
// same name, or else switched off.
func copilotServers(s *setup) {
	for _, a := range s.Assets {
		for _, declared := range a.Servers {
			if s.plugins[a.Path] != "" && !slices.ContainsFunc(s.servers, func(v server) bool { return v.handle == declared.Name }) {
				s.args("--disable-mcp-server=" + declared.Name)
			}
		}
	}
	if s.servers != nil {
		s.args("--additional-mcp-config=@" + s.writeServers(func(v server, fields object) {
			fields["tools"] = []string{"*"}
			if len(v.Tools) > 0 {
				fields["tools"] = v.Tools
			}
		}))
	}
}

// copilotManifests returns the plugin manifests that only Copilot reads, in the order in which it looks.
func copilotManifests() []string {
	return []string{".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json"}
}
