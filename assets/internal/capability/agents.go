package capability

import (
	"path"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
)

// agentNames holds the names by which agents' files are recognised inside an asset.
type agentNames struct {
	// manifests are the paths of a plugin's manifest.
	manifests []string
	// loadedFolders are the folders of a plugin whose files agents load.
	loadedFolders []string
	// A JSON file is settings if its name is in settingsFiles and its folder's name is in
	// settingsFolders.
	settingsFiles, settingsFolders []string
	// Every TOML file beneath one of tomlFolders is settings. Every JSON file directly in one of
	// hookFolders defines hooks. Each entry of both lists starts and ends with a slash.
	tomlFolders, hookFolders []string
	// pluginRoots are the other spellings of pluginRoot.
	pluginRoots []string
}

// catalogNames returns the agentNames, which it builds from the agent catalogue on first use.
var catalogNames = sync.OnceValue(func() *agentNames {
	n := &agentNames{
		manifests: catalog.PluginManifests(), loadedFolders: []string{"hooks", "monitors", catalog.GitHub},
		settingsFiles: []string{catalog.PersonalSettings, ".app.json"}, settingsFolders: []string{"."},
	}
	for _, agent := range catalog.All() {
		n.loadedFolders = append(n.loadedFolders, agent.PluginFolders...)
		if agent.PluginRootVariable != "" {
			n.pluginRoots = append(n.pluginRoots, "${"+agent.PluginRootVariable+"}")
		}
	}
	for _, file := range catalog.Files() {
		name := fsutil.Fold(file.Path)
		switch ext := path.Ext(name); {
		case file.Kind == "settings" && ext == ".json":
			n.settingsFiles = append(n.settingsFiles, path.Base(name))
			n.settingsFolders = append(n.settingsFolders, path.Base(path.Dir(name)))
		case file.Kind == "settings" && ext == ".toml":
			n.tomlFolders = append(n.tomlFolders, "/"+path.Dir(name)+"/")
		case file.Kind == "hooks" && file.Ext == ".json":
			n.hookFolders = append(n.hookFolders, "/"+name+"/")
		}
	}
	return n
})

// isSettings reports whether a case-folded path is an agent's settings file.
func (n *agentNames) isSettings(name string) bool {
	if path.Ext(name) == ".toml" {
		return slices.ContainsFunc(n.tomlFolders, func(dir string) bool { return strings.Contains("/"+name, dir) })
	}
	return slices.Contains(n.settingsFiles, path.Base(name)) && slices.Contains(n.settingsFolders, path.Base(path.Dir(name)))
}

// isHooks reports whether a case-folded path is a JSON file in an agent's folder of hook
// definitions.
func (n *agentNames) isHooks(name string) bool {
	return path.Ext(name) == ".json" &&
		slices.ContainsFunc(n.hookFolders, func(dir string) bool { return strings.HasSuffix("/"+path.Dir(name)+"/", dir) })
}
