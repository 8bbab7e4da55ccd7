package capability

import (
	"path"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// descriptiveKeys are the keys of a manifest that only describe the plugin, and grant nothing.
const descriptiveKeys = "$schema name displayname version description author owner homepage repository license keywords category tags interface metadata strict icon logo"

// manifest reads a plugin.json, or a marketplace's entry.
func (s source) manifest(n *node) {
	for _, item := range n.items {
		switch name := item.name(); name {
		case "hooks":
			s.components(item, hooks)
		case "mcpservers":
			s.components(item, mcp)
		case "lspservers":
			s.components(item, lsp)
		case "monitors":
			s.components(item, monitors)
		case "apps":
			s.components(item, settings)
		case "skills", "commands", "agents", "outputstyles", "workflows":
			s.components(item, markdown)
		case "experimental", "settings":
			s.section(item)
		case "dependencies":
			for _, other := range item.each() {
				s.file.add("plugin", other.String(), other.line)
			}
		case "userconfig":
			s.userConfig(item)
		default:
			if !among(name, descriptiveKeys) && (name != "source" || !s.external) {
				s.file.setting("", item)
			}
		}
	}
}

// section reads a manifest's "settings" or "experimental" field.
func (s source) section(n *node) {
	switch {
	case n.shape != table:
		s.file.setting("", n)
	case n.name() == "settings":
		s.config(n, settings)
	default:
		s.manifest(n)
	}
}

// userConfig reports the options that a plugin asks its user for.
func (s source) userConfig(n *node) {
	if n.shape != table {
		s.file.setting("", n)
		return
	}
	for _, option := range n.items {
		if name := "user_config." + option.key; option.last("sensitive") == "true" {
			s.file.add("secret", name, option.line)
		} else {
			s.file.variable(name, option.line)
		}
		// A default becomes part of the commands that name the option.
		for _, value := range option.all("default") {
			s.file.setting("user_config."+oneLine(option.key)+".", value)
		}
	}
}

// components reads a manifest field that gives components, such as hooks, either inline or by path.
func (s source) components(n *node, r role) {
	for _, item := range n.each() {
		switch {
		case item.shape == scalar:
			s.readReferenced(item, r)
		case r == hooks:
			s.hooks(item)
		case r == markdown:
			s.inlineCommands(item)
		default:
			s.config(item, r)
		}
	}
}

func (s source) inlineCommands(n *node) {
	for _, c := range n.items {
		if c.shape != table {
			s.components(c, markdown)
			continue
		}
		s.grants(c.items)
		for _, file := range c.all("source") {
			s.components(file, markdown)
		}
		for _, text := range c.all("content") {
			s.markdown([]byte(text.text))
		}
	}
}

// readReferenced reads the file or folder that a manifest names by its path. It refuses a URL.
func (s source) readReferenced(n *node, r role) {
	if strings.Contains(n.text, "://") {
		s.file.add("plugin", n.text, n.line)
		s.file.refuse(finding.AssetFloating, n.line, "the plugin loads "+oneLine(n.text)+", which can change", "put that component in the plugin")
		return
	}
	if s.external {
		return
	}
	target, ok := s.locate(s.root, strings.TrimPrefix(normaliseVariables(n.text), pluginRoot+"/"), n.line, true)
	if !ok || among(fsutil.Fold(path.Ext(target)), archiveExtensions) {
		return
	}
	if f := s.tree.Resolve(target); f != nil {
		s.file.path = target
		s.read(f, r)
		return
	}
	files := s.tree.Under(s.tree.Real(target))
	if !s.file.spend(16*len(files), n.line) {
		return
	}
	for _, f := range files {
		name, file := fsutil.Fold(f.Path), s.tree.Resolve(f.Path)
		s.file.path = f.Path
		if file != nil && (r == markdown && roleOf(name) == markdown || r != markdown && path.Ext(name) == ".json") {
			s.read(file, r)
		}
	}
}

// marketplace reports each plugin that a marketplace.json lists. Listing a plugin does not install
// it, so problems in the entry of a plugin outside this asset are only warnings.
func (s source) marketplace(n *node) {
	for _, item := range n.items {
		if item.name() != "plugins" {
			if !among(item.name(), descriptiveKeys) {
				s.file.setting("", item)
			}
			continue
		}
		for _, entry := range item.each() {
			s.marketplaceEntry(entry)
		}
	}
}

// marketplaceEntry reports one plugin of a marketplace.
func (s source) marketplaceEntry(entry *node) {
	s.external, s.startsServers = true, false
	name, sources := oneLine(entry.last("name")), entry.all("source")
	if len(sources) == 0 {
		s.file.add("plugin", entry.String(), entry.line)
	}
	own := false
	for _, from := range sources {
		s.file.add("plugin", name+" from "+from.String(), from.line)
		s.file.scanValue(from.String(), from.line)
		if len(from.all("command")) > 0 {
			s.action("helper", name, from)
		}
		own = own || from.shape == scalar && path.Clean(from.text) == "." && !s.tree.Single
	}
	// An entry whose source is this asset itself is merged into the asset's manifest.
	s.file.loaded = s.file.loaded && own
	s.manifest(entry)
	if own {
		s.external = false
		s.manifest(&node{shape: table, items: entry.all("hooks", "mcpservers", "lspservers", "monitors", "experimental", "skills", "commands", "agents")})
	}
}
