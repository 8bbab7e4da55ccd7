package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
)

// claudeManifest is the manifest of Claude Code's plugin format, which other CLIs read too.
const claudeManifest = ".claude-plugin/plugin.json"

// pluginSupport says what a CLI can do with a plugin. The zero value means that the CLI loads no
// plugins, and gets only their skills and MCP servers.
type pluginSupport struct {
	// manifests are the files that make a folder a plugin, in the order in which the CLI looks.
	manifests []string
	// manifestOptional is set if the CLI also loads a plugin that has no manifest at all.
	manifestOptional bool
	// parts are the files and folders of a plugin that the CLI uses. It uses writerParts only in a
	// role that writes.
	parts, writerParts []string
	// ignoresSkills is set if the CLI does not find the skills of a plugin that it loads.
	ignoresSkills bool
	// prefixesServers is set if the CLI calls a plugin's MCP server plugin_PLUGIN_SERVER.
	prefixesServers bool
}

// addPlugin has the CLI load a plugin from its read-only mount. If the CLI cannot load the plugin,
// it gets only the plugin's skills.
func (s *builder) addPlugin(a Asset) {
	support := s.adapter.plugins
	manifests := slices.Concat(support.manifests, copilotManifests(), catalog.PluginManifests())
	i := slices.IndexFunc(manifests, a.has)
	var manifest object
	if i >= 0 {
		manifest = s.decode(a, manifests[i])
	}
	name, _ := manifest["name"].(string)
	name = cmp.Or(name, filepath.Base(a.Root))
	s.pluginNamed[a.Path] = name
	// Of two plugins with one name, a CLI would load only one.
	native := i < len(support.manifests) && (i >= 0 || support.manifestOptional) && !slices.Contains(s.pluginNames(), name)
	if native {
		s.plugins[a.Path] = name
		s.args("--plugin-dir=" + a.Root)
	}
	if !native || support.ignoresSkills {
		s.linkSkills(a, manifest["skills"])
	}
	if parts := s.unusedParts(a, manifest, native); parts != nil {
		s.unused(a, "%s is not given this plugin's %s", s.adapter.title, strings.Join(parts, ", "))
	}
}

func (s *builder) pluginNames() []string {
	names := []string{ownPlugin}
	for _, name := range s.plugins {
		names = append(names, name)
	}
	return names
}

// unusedParts names the parts of a plugin that the CLI will not use. native is set if the CLI
// loads the plugin itself.
func (s *builder) unusedParts(a Asset, manifest object, native bool) (parts []string) {
	used := s.adapter.plugins.parts
	if writes(s.Role) {
		used = slices.Concat(used, s.adapter.plugins.writerParts)
	}
	for _, p := range []struct{ what, file, field string }{
		{"commands", "commands", "commands"},
		{"sub-agents", "agents", "agents"},
		{"hooks", "hooks/hooks.json", "hooks"},
		{"hooks", "hooks.json", ""},
		{"language servers", ".lsp.json", "lspServers"},
		{"language servers", "lsp.json", ""},
		{"programs on PATH", "bin", ""},
		{"settings", "settings.json", ""},
		{"output styles", "output-styles", "outputStyles"},
		{"monitors", "monitors", "monitors"},
		{"workflows", "workflows", "workflows"},
		{"extensions", "extensions", "extensions"},
		{"apps", ".app.json", "apps"},
	} {
		if (a.has(p.file) || manifest[p.field] != nil) && (!native || !slices.Contains(used, p.file)) {
			parts = append(parts, p.what)
		}
	}
	return slices.Compact(parts)
}

// linkSkills links to each of a plugin's skills from the user-level skills folder. The skills are
// not copied, since they may use the plugin's other files. declared is the "skills" field of the
// plugin's manifest: a folder, or a list of folders.
func (s *builder) linkSkills(a Asset, declared any) {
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

// ownPlugin is the name and folder of a plugin that agentflow generates in State. It carries the
// assets that a CLI accepts from a plugin but not from the user-level folder.
const ownPlugin = "agentflow"

// addOwnPlugin has the CLI load ownPlugin, if anything was put in it.
func (s *builder) addOwnPlugin() {
	if s.exists(ownPlugin) {
		s.writeJSON(filepath.Join(ownPlugin, claudeManifest), object{"name": ownPlugin})
		s.args("--plugin-dir=" + filepath.Join(s.State, ownPlugin))
	}
}
