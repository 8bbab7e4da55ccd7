package capability

import (
	"cmp"
	"slices"
	"strings"
)

// harmlessSettings are the normalised keys that only choose a model or an appearance, or that hold
// instructions.
const harmlessSettings = "$schema model theme language outputstyle effortlevel verbose editormode includecoauthoredby includegitinstructions " +
	"cleanupperioddays alwaysthinkingenabled spinnertipsenabled showturnduration prefersreducedmotion respectgitignore " +
	"modelreasoningeffort modelreasoningsummary modelverbosity reasoningeffort reviewmodel personality hideagentreasoning " +
	"name description version developerinstructions instructions"

// config reads a parsed configuration file according to its role.
func (s source) config(n *node, r role) {
	switch r {
	case manifest:
		s.manifest(n)
	case marketplace:
		s.marketplace(n)
	case monitors:
		s.monitors(n)
	case openai:
		s.openai(n)
	case npm:
		s.npm(n)
	default:
		for _, item := range n.items {
			s.member(item, r)
		}
	}
}

// member reads one top-level key of a file of settings, hooks or servers. These files share their
// known keys. The role r decides how an unknown key is read.
func (s source) member(n *node, r role) {
	name := n.name()
	switch {
	case (r == mcp || r == lsp) && isServer(n):
		s.server(n, r)
		if among(name, "mcpservers servers lspservers") {
			s.serverMap(n, r) // The table could also be a map that holds a server named "command".
		}
	case name == "mcpservers", name == "servers" && r != lsp:
		s.serverMap(n, mcp)
	case name == "lspservers", name == "servers":
		s.serverMap(n, lsp)
	case name == "hooks":
		s.hooks(n)
	case name == "permissions":
		s.file.permissions(n)
	case name == "allowedtools":
		s.file.tools(n)
	case name == "env" && n.shape == table:
		for _, item := range n.items {
			s.file.add("set-env", s.file.assignment(item), item.line)
		}
	case name == "inputs" && n.shape == list:
		s.file.inputs(n)
	case among(name, "apikeyhelper awsauthrefresh awscredentialexport gcpauthrefresh otelheadershelper notify statusline subagentstatusline filesuggestion"):
		s.action("helper", n.key, n)
	case n.shape == scalar && among(name, harmlessSettings), name == "attribution":
	case r == hooks && n.shape == list:
		s.event(n.key, n)
	default:
		s.file.setting("", n)
	}
}

// setting reports a key that is not known to be harmless.
func (s fileScan) setting(prefix string, n *node) {
	if n.shape == table && len(n.items) > 0 && strings.Count(prefix, ".") < 2 && len(prefix)+len(n.key) < maxValue {
		for _, item := range n.items {
			s.setting(prefix+n.key+".", item)
		}
		return
	}
	s.add("setting", prefix+s.assignment(n), n.line)
}

// assignment returns n as key=value, and reports the URLs and variables in the value. It redacts a
// value that looks like a secret, so that the secret stays out of the lock file.
func (s fileScan) assignment(n *node) string {
	value := normaliseVariables(n.String())
	s.scanValue(value, n.line)
	if n.shape == scalar && isSecretName(n.key) && len(value) > len("false") && !strings.ContainsAny(value, "$/") {
		value = "(a literal value)"
	}
	return n.key + "=" + value
}

func (s fileScan) permissions(n *node) {
	if n.shape != table {
		s.tools(n)
		return
	}
	for _, item := range n.items {
		switch item.name() {
		case "allow":
			s.tools(item)
		case "deny", "ask":
		default:
			s.setting(n.key+".", item)
		}
	}
}

// inputs reports the values that a configuration asks its user for.
func (s fileScan) inputs(n *node) {
	for _, input := range n.items {
		kind := "env"
		name := "input:" + input.last("id")
		if input.last("password") == "true" || isSecretName(name) {
			kind = "secret"
		}
		s.add(kind, name, input.line)
		if len(input.all("command")) > 0 {
			s.add("helper", name+": "+input.String(), input.line)
		}
	}
}

func (s source) hooks(n *node) {
	for _, events := range n.each() {
		if events.shape != table {
			s.action("hook", "hooks", events)
			continue
		}
		for _, event := range events.items {
			switch name := event.name(); {
			case name == "hooks":
				s.hooks(event)
			case event.shape != scalar || !among(name, harmlessSettings):
				s.event(event.key, event)
			}
		}
	}
}

// event reports the handlers of one hook event. Claude Code and Codex group handlers under
// matchers.
func (s source) event(label string, n *node) {
	for _, group := range n.each() {
		var matchers []string
		for _, matcher := range group.all("matcher") {
			matchers = append(matchers, matcher.words()...)
		}
		slices.Sort(matchers)
		label := oneLine(label)
		if len(matchers) > 0 {
			label = oneLine(label + "(" + strings.Join(matchers, "|") + ")")
		}
		inner := group.all("hooks")
		for _, handlers := range inner {
			for _, handler := range handlers.each() {
				s.action("hook", label, handler)
			}
		}
		if len(inner) == 0 || len(group.all(commandKeys...)) > 0 {
			s.action("hook", label, group)
		}
	}
}

var commandKeys = []string{"command", "bash", "powershell", "linux", "osx", "windows", "commandwindows", "exec"}

// action reports something that runs, as a capability of this kind. n is a shell command, a list of
// words, or a table that holds either.
func (s source) action(kind, label string, n *node) {
	c := command{from: s, line: n.line, dir: normaliseVariables(n.last("cwd"))}
	if n.shape != table {
		if !n.empty() {
			s.file.add(kind, label+": "+c.checkDeclared(n, nil), n.line)
		}
		return
	}
	commands, rest := n.all(commandKeys...), &node{shape: table}
	for _, item := range n.items {
		name := item.name()
		inCommand := len(commands) > 0 && (name == "args" || name == "type" && item.text == "command" || slices.Contains(commandKeys, name))
		if !inCommand && !among(name, "matcher hooks name description comment timeout timeoutsec statusmessage padding async once") {
			rest.items = append(rest.items, item)
		}
	}
	extra := ""
	if len(commands) == 0 || !rest.empty() {
		extra = " " + rest.String()
		s.file.scanValue(extra, n.line)
	}
	if len(commands) == 0 {
		s.file.add(kind, label+":"+extra, n.line)
	}
	for program, args := range s.file.commandPairs(commands, n.all("args")) {
		c.line = program.line
		s.file.add(kind, label+": "+c.checkDeclared(program, args)+extra, c.line)
	}
}

// commandPairs yields every combination of a program and a list of arguments. There is more than
// one only if a table has several command or args keys.
func (s fileScan) commandPairs(programs, args []*node) func(func(*node, []string) bool) {
	if len(args) == 0 {
		args = []*node{{}}
	}
	return func(yield func(*node, []string) bool) {
		if len(programs)*len(args) > 16 {
			s.unparsable(programs[0].line, "it repeats its command too often")
			return
		}
		for _, program := range programs {
			for _, list := range args {
				if !yield(program, list.words()) {
					return
				}
			}
		}
	}
}

func (s source) monitors(n *node) {
	for _, item := range n.each() {
		if inner := item.all("monitors"); len(inner) > 0 && len(item.all(commandKeys...)) == 0 {
			for _, list := range inner {
				s.monitors(list)
			}
			continue
		}
		s.action("monitor", cmp.Or(item.last("name"), "monitor"), item)
	}
}

// openai reads a Codex skill's agents/openai.yaml.
func (s source) openai(n *node) {
	s.startsServers = false
	for _, item := range n.items {
		switch item.name() {
		case "interface", "policy":
		case "dependencies":
			s.openaiDependencies(item)
		default:
			s.file.setting("", item)
		}
	}
}

// openaiDependencies reads the dependencies field of agents/openai.yaml.
func (s source) openaiDependencies(n *node) {
	if n.shape != table && !n.empty() {
		s.file.setting("", n)
		return
	}
	for _, need := range n.items {
		if need.name() != "tools" {
			s.file.setting(n.key+".", need)
			continue
		}
		for _, tool := range need.each() {
			if !isServer(tool) {
				s.file.add("tool", tool.String(), tool.line)
				continue
			}
			server := &node{shape: table, key: tool.last("value"), line: tool.line}
			server.items = slices.DeleteFunc(slices.Clone(tool.items), func(n *node) bool { return n.name() == "value" })
			s.server(server, mcp)
		}
	}
}

// npm reports what installing a package would do, from its package.json.
func (s source) npm(n *node) {
	for _, scripts := range n.all("scripts") {
		for _, script := range scripts.all("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare") {
			s.action("install-script", script.key, script)
		}
	}
	for _, wanted := range n.all("dependencies", "optionaldependencies", "devdependencies") {
		if !wanted.empty() {
			s.file.add("dependencies", "of "+s.file.path, wanted.line)
		}
	}
}
