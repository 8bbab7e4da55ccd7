package agent

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// copilotAssets gives the assets to Copilot, and reports whether they may include hooks and
// whether they include language servers. It adds the project's choice of model to settings.
func copilotAssets(s *builder, settings object) (hooks, lsp bool) {
	// Reserve the names of the built-in servers. --disable-builtin-mcps would also turn off a
	// project's server with one of these names.
	s.uniqueName("servers", "github-mcp-server")
	s.uniqueName("servers", "githubiq")
	s.addAssets(func(a Asset) bool {
		switch assetPath := a.lowerPath(); {
		case a.Kind == "command":
			s.copyCommand(a, ownPlugin+"/commands")
		case a.Kind == "agent" && path.Ext(assetPath) == ".md":
			s.copyAgent(a, s.declaredName(a.Copy, a.Name), ".agent.md")
		case assetPath == claudeSharedFile, assetPath == copilotSharedFile:
			copilotSettings(s, a, settings)
		case assetPath == ".claude/hooks": // Scripts, which the settings run in place.
		case assetPath == ".github/hooks":
			copilotHookFiles(s, a)
		case assetPath == ".github/lsp.json" && !writes(s.Role):
			s.unused(a, "only a writer has Copilot's tool for language servers, which can edit")
		case assetPath == ".github/lsp.json":
			s.writeJSON("lsp-config.json", s.decode(a, ""))
		default:
			return false
		}
		return true
	})
	s.addOwnPlugin()
	copilotServers(s)
	lsp = slices.ContainsFunc(s.Assets, func(a Asset) bool { return s.plugins[a.Path] != "" && a.has("lsp.json") })
	return s.exists("hooks") || len(s.plugins) > 0, lsp || s.exists("lsp-config.json")
}

func copilotSettings(s *builder, a Asset, settings object) {
	file := s.decode(a, "")
	if hooks := hooksIn(file); hooks != nil {
		s.writeJSON("hooks/"+s.uniqueName("hooks", a.Path)+".json", object{"version": 1, "hooks": hooks})
	}
	taken := []string{"hooks", "disableAllHooks"}
	if a.lowerPath() == copilotSharedFile {
		copyTexts(settings, file, copilotModelKeys()...)
		taken = slices.Concat(taken, copilotModelKeys(), []string{"disabledMcpServers"})
	}
	s.unusedKeys(a, "", file, taken...)
}

func copilotUnsupported(v server) string {
	if len(v.DisabledTools) > 0 {
		return "leave out some of the server's tools"
	}
	return noHeadersHelper(v)
}

func copilotHookFiles(s *builder, a Asset) {
	entries, err := os.ReadDir(a.Copy)
	s.check(err)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !entry.IsDir() {
			s.writeJSON(filepath.Join("hooks", s.uniqueName("hooks", name)+".json"), s.decode(a, entry.Name()))
		}
	}
}

// copilotServers gives Copilot the approved MCP servers, and keeps plugins from starting their
// own. Each server of a plugin is either overridden by an approved server of the same name, or
// turned off.
func copilotServers(s *builder) {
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
