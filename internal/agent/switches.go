package agent

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// serverSwitches are the settings that keep MCP servers from starting. A switch only takes away, so
// it counts even in a project's file that is hidden or has no approval.
type serverSwitches struct {
	// names and plugins map a server's or a plugin's name to the file that switches it off.
	names, plugins map[string]string
	// denied and allowed are the entries of deniedMcpServers and allowedMcpServers. allowedBy is
	// the file that has the second list, or "" if no file limits the servers.
	denied, allowed []serverPattern
	allowedBy       string
}

// A serverPattern matches a server by its name, its whole command, or a glob for its URL.
type serverPattern struct {
	name, url, file string
	command         []string
}

func (w *serverSwitches) addNames(file string, names []string) {
	for _, name := range names {
		w.setName(file, name, false)
	}
}

func (w *serverSwitches) setName(file, name string, on bool) {
	if w.names == nil {
		w.names = map[string]string{}
	}
	if w.names[toolName(name)] = file; on {
		delete(w.names, toolName(name))
	}
}

// toolName returns a server's name as Claude Code compares it, which is as it appears in the names
// of its tools.
func toolName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// addClaude adds the switches in a settings file of Claude Code's.
func (w *serverSwitches) addClaude(f settingsFile) {
	w.addNames(f.name, texts(f.fields["disabledMcpjsonServers"]))
	for _, rule := range texts(table(f.fields, "permissions")["deny"]) {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(rule, "__*"), "mcp__"); ok && !strings.Contains(name, "__") {
			w.setName(f.name, name, false)
		}
	}
	w.denied = append(w.denied, serverPatterns(f, "deniedMcpServers")...)
	if _, limits := f.fields["allowedMcpServers"].([]any); limits {
		w.allowed, w.allowedBy = append(w.allowed, serverPatterns(f, "allowedMcpServers")...), f.name
	}
	w.addPlugins(f)
}

// addCopilot adds the switches in a settings file of Copilot's.
func (w *serverSwitches) addCopilot(f settingsFile) {
	w.addNames(f.name, texts(f.fields["disabledMcpServers"]))
	w.addPlugins(f)
}

// addCodex adds the switches in a config.toml. A later file can switch a server on again.
func (w *serverSwitches) addCodex(f settingsFile) {
	servers := table(f.fields, "mcp_servers")
	for name := range servers {
		if on, set := table(servers, name)["enabled"].(bool); set {
			w.setName(f.name, name, on)
		}
	}
}

// addPlugins adds enabledPlugins, whose keys are PLUGIN@MARKETPLACE. A later file can switch a
// plugin on again.
func (w *serverSwitches) addPlugins(f settingsFile) {
	for id, on := range table(f.fields, "enabledPlugins") {
		if w.plugins == nil {
			w.plugins = map[string]string{}
		}
		name, _, _ := strings.Cut(id, "@")
		if w.plugins[name] = f.name; on != false {
			delete(w.plugins, name)
		}
	}
}

func serverPatterns(f settingsFile, key string) (out []serverPattern) {
	entries, _ := f.fields[key].([]any)
	for _, entry := range entries {
		fields, _ := entry.(object)
		out = append(out, serverPattern{text(fields, "serverName"), text(fields, "serverUrl"), f.name, texts(fields["serverCommand"])})
	}
	return out
}

func (p serverPattern) matches(v server) bool {
	switch {
	case p.command != nil:
		return v.local() && slices.Equal(p.command, append([]string{v.Command}, v.Args...))
	case p.url != "":
		glob := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(p.url), `\*`, ".*") + "/?$")
		u, err := url.Parse(v.URL) // A pattern without a path matches any path.
		return !v.local() && (glob.MatchString(v.URL) || err == nil && glob.MatchString(u.Scheme+"://"+u.Host))
	}
	return p.name == v.Name
}

// offBy returns the file that switches a server off, or "". plugin is "" unless a plugin declares the server.
func (w *serverSwitches) offBy(v server, plugin string) string {
	if file := cmp.Or(w.names[toolName(v.Name)], w.names[toolName("plugin:"+plugin+":"+v.Name)]); file != "" {
		return file
	}
	if file := w.plugins[plugin]; plugin != "" && file != "" {
		return file
	}
	matches := func(p serverPattern) bool { return p.matches(v) }
	if i := slices.IndexFunc(w.denied, matches); i >= 0 {
		return w.denied[i].file
	}
	// Once the list names commands, a local server's name is not enough. The same holds for URLs.
	exact := slices.DeleteFunc(slices.Clone(w.allowed), func(p serverPattern) bool { return v.local() && p.command == nil || !v.local() && p.url == "" })
	if len(exact) == 0 {
		exact = w.allowed
	}
	if slices.ContainsFunc(exact, matches) {
		return ""
	}
	return w.allowedBy
}

// switchedOffBy returns the file that switches off a server of a, or "".
//
// The CLI's own settings count for every server. A CLI also gets the servers in other agents'
// files, which it would not start by itself. For those, the project's settings for every agent count.
func (s *builder) switchedOffBy(a Asset, v server) string {
	plugin := s.pluginNamed[a.Path]
	if file := s.Settings.off.offBy(v, plugin); file != "" || slices.Contains(s.adapter.serverFiles, a.lowerPath()) {
		return file
	}
	read := func(rel string) settingsFile { return projectFile(s.Settings.workspace, rel) }
	var claude, codex, copilot serverSwitches
	claude.addClaude(read(claudeSharedFile))
	claude.addClaude(read(claudeLocalFile))
	codex.addCodex(read(codexProjectFile))
	copilot.addCopilot(read(copilotSharedFile))
	copilot.addCopilot(read(copilotLocalFile))
	return cmp.Or(claude.offBy(v, plugin), codex.offBy(v, plugin), copilot.offBy(v, plugin))
}
