package capability

import (
	"path"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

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
			if !among(name, descriptiveKeys) && (name != "source" || !s.elsewhere) {
				s.file.setting("", item)
			}
		}
	}
}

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

// components reads a field that holds paths, or the components themselves.
func (s source) components(n *node, r role) {
	for _, item := range n.each() {
		switch {
		case item.shape == scalar:
			s.relocated(item, r)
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

// relocated reads the file or the folder that a manifest names.
func (s source) relocated(n *node, r role) {
	if strings.Contains(n.text, "://") {
		s.file.add("plugin", n.text, n.line)
		s.file.refuse(finding.AssetFloating, n.line, "the plugin loads "+oneLine(n.text)+", which can change", "put that component in the plugin")
		return
	}
	if s.elsewhere {
		return
	}
	target, ok := s.locate(s.root, strings.TrimPrefix(normalise(n.text), pluginRoot+"/"), n.line, true)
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

// marketplace reports each plugin on offer. Offering one installs nothing, so
// faults in the entry for another tree only warn.
func (s source) marketplace(n *node) {
	for _, item := range n.items {
		if item.name() != "plugins" {
			if !among(item.name(), descriptiveKeys) {
				s.file.setting("", item)
			}
			continue
		}
		for _, entry := range item.each() {
			s.offer(entry)
		}
	}
}

func (s source) offer(entry *node) {
	s.elsewhere, s.starts = true, false
	name, sources := oneLine(entry.last("name")), entry.all("source")
	if len(sources) == 0 {
		s.file.add("plugin", entry.String(), entry.line)
	}
	own := false
	for _, from := range sources {
		s.file.add("plugin", name+" from "+from.String(), from.line)
		s.file.requests(from.String(), from.line)
		if len(from.all("command")) > 0 {
			s.action("helper", name, from)
		}
		own = own || from.shape == scalar && path.Clean(from.text) == "." && !s.tree.Single
	}
	// An entry for this very tree is merged into its manifest.
	s.file.live = s.file.live && own
	s.manifest(entry)
	if own {
		s.elsewhere = false
		s.manifest(&node{shape: table, items: entry.all("hooks", "mcpservers", "lspservers", "monitors", "experimental", "skills", "commands", "agents")})
	}
}
