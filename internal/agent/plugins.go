package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	claudeManifest = ".claude-plugin/plugin.json"
	codexManifest  = ".codex-plugin/plugin.json"
)

// copilotManifests are in the order in which Copilot looks.
func copilotManifests() []string {
	return []string{".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", claudeManifest}
}

// addPlugin lets the CLI load a plugin in place, if it can. Otherwise it gets the skills.
func (s *setup) addPlugin(a Asset) {
	manifests := slices.Concat(s.adapter.manifests, copilotManifests(), []string{codexManifest})
	i := slices.IndexFunc(manifests, a.has)
	var manifest object
	if i >= 0 {
		manifest = s.decode(a, manifests[i])
	}
	name, _ := manifest["name"].(string)
	name = cmp.Or(name, filepath.Base(a.Root))
	// Only Claude does without a manifest. Of two plugins with one name, a CLI would load only one.
	native := i < len(s.adapter.manifests) && (i >= 0 || s.adapter.name == "claude") && !slices.Contains(s.pluginNames(), name)
	if native {
		s.plugins[a.Path] = name
		s.args("--plugin-dir=" + a.Root)
	}
	// Copilot is told to pass over skills in the workspace, and does so for a plugin's too.
	if !native || s.adapter.name == "copilot" {
		s.linkSkills(a, manifest["skills"])
	}
	if parts := s.unusedParts(a, manifest, native); parts != nil {
		s.unused(a, "%s is not given this plugin's %s", s.adapter.title, strings.Join(parts, ", "))
	}
}

func (s *setup) pluginNames() []string {
	names := []string{ownPlugin}
	for _, name := range s.plugins {
		names = append(names, name)
	}
	return names
}

func (s *setup) unusedParts(a Asset, manifest object, native bool) (parts []string) {
	// Copilot's tool for language servers can rename, which is an edit.
	copilotLSP, agents := "copilot", "claude copilot"
	if !writes(s.Role) {
		copilotLSP, agents = "", ""
	}
	for _, p := range []struct{ what, file, field, takers string }{
		{"commands", "commands", "commands", "claude copilot"},
		{"sub-agents", "agents", "agents", agents},
		{"hooks", "hooks/hooks.json", "hooks", "claude copilot"},
		{"hooks", "hooks.json", "", "copilot"},
		{"language servers", ".lsp.json", "lspServers", "claude"},
		{"language servers", "lsp.json", "", copilotLSP},
		{"programs on PATH", "bin", "", "claude"},
		{"settings", "settings.json", "", "claude"},
		{"output styles", "output-styles", "outputStyles", "claude"},
		{"monitors", "monitors", "monitors", ""},
		{"workflows", "workflows", "workflows", ""},
		{"extensions", "extensions", "extensions", ""},
		{"apps", ".app.json", "apps", ""},
	} {
		if (a.has(p.file) || manifest[p.field] != nil) && (!native || !strings.Contains(p.takers, s.adapter.name)) {
			parts = append(parts, p.what)
		}
	}
	return slices.Compact(parts)
}

// linkSkills leaves a plugin's skills in it, since they may use its other files.
// declared is the manifest's folder, or list of folders.
func (s *setup) linkSkills(a Asset, declared any) {
	list, _ := declared.([]any)
	folders := []string{"."}
	for _, item := range slices.Concat([]any{"skills", declared}, list) {
		if dir, ok := item.(string); ok && filepath.IsLocal(dir) {
			folders = append(folders, filepath.Clean(dir))
			entries, _ := os.ReadDir(filepath.Join(a.Copy, dir)) // It need not exist.
			for _, entry := range entries {
				folders = append(folders, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		if file := filepath.Join(dir, "SKILL.md"); a.has(file) {
			target := filepath.Join(a.Root, dir)
			if to := s.skillFolder(a, filepath.Join(a.Copy, file), filepath.Base(target)); to != "" {
				s.check(s.state.Symlink(target, to))
				s.linked = append(s.linked, target)
			}
		}
	}
}

// ownPlugin, in State, carries what a CLI takes from a plugin but not from its
// user's folder.
const ownPlugin = "agentflow"

// addOwnPlugin hands ownPlugin over, if anything was put in it.
func (s *setup) addOwnPlugin() {
	if s.holds(ownPlugin) {
		s.writeJSON(filepath.Join(ownPlugin, claudeManifest), object{"name": ownPlugin})
		s.args("--plugin-dir=" + filepath.Join(s.State, ownPlugin))
	}
}
