package capability

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

const (
	pluginRoot = "${CLAUDE_PLUGIN_ROOT}"
	projectDir = "${CLAUDE_PROJECT_DIR}"
	skillDir   = "${CLAUDE_SKILL_DIR}"
)

// A Server is an MCP server, in one form for every agent's configuration format. Variables are
// written ${NAME} or ${NAME:-default}. The asset's own folder is ${CLAUDE_PLUGIN_ROOT}, and the
// workspace is ${CLAUDE_PROJECT_DIR}. A value that a client would ask its user for stays
// ${input:ID} or ${user_config.KEY}.
type Server struct {
	// Type is stdio, http or sse.
	Name, Type, Command, Dir, URL string
	Args                          []string
	Env, Headers                  map[string]string
	// HeadersHelper is a shell command that prints more headers.
	HeadersHelper string
	// Tools, unless nil, are the only tools to offer.
	Tools []string
	// DisabledTools are not to be offered.
	DisabledTools []string
}

// normaliseVariables rewrites each agent's syntax for variables to the form that [Server]
// describes.
func normaliseVariables(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	for _, pair := range [...][2]string{
		{"${env:", "${"}, {"${workspaceFolder}", projectDir}, {"${workspaceRoot}", projectDir}, {"${userHome}", "${HOME}"},
	} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	for _, expanding := range catalogNames().pluginRoots {
		text = strings.ReplaceAll(text, expanding, pluginRoot)
	}
	return text
}

var urlKeys = []string{"url", "serverurl", "httpurl"}

func isServer(n *node) bool {
	return len(n.all("command"))+len(n.all(urlKeys...)) > 0
}

func (s source) serverMap(n *node, r role) {
	if n.shape != table && !n.empty() {
		s.file.unparsable(n.line, n.key+" is not a map of names to servers")
		return
	}
	for _, item := range n.items {
		s.server(item, r)
	}
}

// server reports one MCP or LSP server. Every key that is not known to be
// harmless is a capability of its own.
func (s source) server(n *node, r role) {
	kind, name := string(r), oneLine(n.key)
	c := command{from: s, dir: s.workDir(n), server: r == mcp}
	s.hasServer = s.hasServer || r == mcp && s.startsServers
	if !isServer(n) {
		s.file.add(kind, name+": "+n.String(), n.line)
		return
	}
	for program, args := range s.file.commandPairs(n.all("command"), n.all("args")) {
		c.line = program.line
		s.file.add(kind, name+": "+c.checkDeclared(program, args), c.line)
	}
	for _, item := range n.items {
		c.line = item.line
		switch item.name() {
		case "command", "args", "type", "transport", "description", "timeout", "startuptimeoutsec", "tooltimeoutsec", "extensiontolanguage", "fileextensions", "enabled", "disabled":
		case "url", "serverurl", "httpurl":
			s.file.add(kind, name+": "+normaliseVariables(item.String()), item.line)
			s.file.scanValue(normaliseVariables(item.String()), item.line)
		case "headershelper":
			s.action("helper", name+" "+item.key, item)
		default:
			c.serverOption(kind, name, item)
		}
	}
	if r == mcp && s.startsServers && n.last("enabled") != "false" && n.last("disabled") != "true" {
		s.servers = append(s.servers, s.toServer(n))
	}
}

// serverOption reports one of a server's other keys, such as env or cwd, as a capability.
func (c command) serverOption(kind, server string, n *node) {
	switch n.name() {
	case "env", "headers", "httpheaders":
		for _, item := range n.items {
			c.line = item.line
			c.from.file.add(kind, server+" "+n.key+" "+c.from.file.assignment(item), c.line)
			c.checkAssetPaths(normaliseVariables(item.text), false)
		}
		if n.shape != scalar || n.empty() {
			return
		}
	case "cwd":
		c.checkAssetPaths(c.dir, true)
	case "envvars", "bearertokenenvvar":
		for _, item := range n.each() {
			c.from.file.variable(cmp.Or(item.last("name"), item.text), item.line)
		}
	case "envhttpheaders":
		for _, item := range n.items {
			c.from.file.variable(item.text, item.line)
		}
	}
	c.from.file.add(kind, server+" "+c.from.file.assignment(n), n.line)
}

// workDir returns a server's working folder. A relative folder starts at the asset, or at the
// workspace if the asset is one file.
func (s source) workDir(n *node) string {
	dir := normaliseVariables(n.last("cwd"))
	switch {
	case dir == "", strings.ContainsAny(dir[:1], "/$~"):
		return dir
	case s.tree.Single:
		return strings.TrimSuffix(projectDir+"/"+path.Clean(dir), "/.")
	}
	return strings.TrimSuffix(pluginRoot+"/"+path.Clean(dir), "/.")
}

// toServer converts a server's declaration to a Server.
func (s source) toServer(n *node) Server {
	expand := func(text string) string {
		text = normaliseVariables(text)
		if s.root != "." {
			return strings.ReplaceAll(text, pluginRoot, pluginRoot+"/"+s.root)
		}
		return text
	}
	v := Server{
		Name: n.key, Type: "stdio", Dir: expand(s.workDir(n)), URL: expand(n.last(urlKeys...)), HeadersHelper: expand(n.last("headershelper")),
		Env: map[string]string{}, Headers: map[string]string{},
	}
	var program, args []string
	for _, item := range n.items {
		switch item.name() {
		case "command":
			program = item.words()
		case "args":
			args = item.words()
		default:
			v.setOption(item, expand)
		}
	}
	switch kind := fsutil.Fold(n.last("type", "transport")); {
	case v.URL != "" && kind == "sse":
		v.Type = "sse"
	case v.URL != "" && (len(program) == 0 || strings.Contains(kind, "http")):
		v.Type = "http"
	case len(program) > 0:
		v.URL, v.Command = "", expand(program[0])
		for _, word := range append(program[1:], args...) {
			v.Args = append(v.Args, expand(word))
		}
	}
	return v
}

// setOption copies one key of a server's declaration into v, if the key sets variables, headers or
// tools.
func (v *Server) setOption(n *node, expand func(string) string) {
	switch n.name() {
	case "env":
		for _, item := range n.items {
			v.Env[item.key] = expand(item.text)
		}
	case "envvars":
		for _, item := range n.each() {
			name := cmp.Or(item.last("name"), item.text)
			v.Env[name] = cmp.Or(v.Env[name], "${"+name+"}")
		}
	case "headers", "httpheaders":
		for _, item := range n.items {
			v.Headers[item.key] = expand(item.text)
		}
	case "envhttpheaders":
		for _, item := range n.items {
			v.Headers[item.key] = "${" + item.text + "}"
		}
	case "bearertokenenvvar":
		v.Headers["Authorization"] = "Bearer ${" + n.text + "}"
	case "disabledtools":
		if n.shape == list {
			v.DisabledTools = n.words()
		}
	case "tools", "enabledtools":
		// Only a list limits the tools. Codex has a table with the same name, which holds options.
		if names := n.words(); n.shape == list && !slices.Contains(names, "*") {
			v.Tools = append([]string{}, names...)
		}
	}
}
