package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/assets"
)

func prepared(t *testing.T, name, role string, add func(*Launch)) (Invocation, string) {
	l := Launch{State: tempDir(t), Workspace: tempDir(t), Role: role, Getenv: vars{"GIVEN": "value"}.get}
	l.Dir = l.Workspace
	add(&l)
	inv, err := adapter(t, name).Prepare(l)
	check(t, err)
	return inv, l.State
}

func TestWhatIsNotHandedOverIsNamed(t *testing.T) {
	const all = "claude codex copilot"
	local := func(arg string) []assets.Server {
		return []assets.Server{{Name: "s", Type: "stdio", Command: "c", Args: []string{arg}}}
	}
	// The operator's variables must not count.
	t.Setenv("OPERATORS", "secret")
	for name, c := range map[string]struct {
		role, kind, path string
		files            vars
		servers          []assets.Server
		// unusedBy are the providers that must say want, and nothing else. The rest say nothing.
		unusedBy, want string
	}{
		"a variable that is given": {kind: "mcp", path: ".mcp.json", servers: local("${GIVEN}${UNSET:-}${1}")},
		"one that is not":          {kind: "mcp", path: ".mcp.json", servers: local("${OPERATORS}"), unusedBy: all, want: "not started: the worker has no OPERATORS"},
		"a question for the user":  {kind: "mcp", path: ".mcp.json", servers: local("${input:api-key}"), unusedBy: all, want: "has no input:api-key"},
		"one only passed on": {
			kind: "mcp", path: ".mcp.json", servers: []assets.Server{{Type: "stdio", Env: vars{"A": "${A}"}}}, unusedBy: all, want: "asks for A",
		},
		"no server":        {kind: "mcp", path: ".mcp.json", unusedBy: all, want: "declares no MCP server"},
		"SSE":              {kind: "mcp", path: ".mcp.json", servers: []assets.Server{{Type: "sse"}}, unusedBy: "codex", want: "SSE"},
		"a headers helper": {kind: "mcp", path: ".mcp.json", servers: []assets.Server{{Type: "http", HeadersHelper: "c"}}, unusedBy: "codex copilot", want: "headers"},
		"no tools":         {kind: "mcp", path: ".mcp.json", servers: []assets.Server{{Type: "http", Tools: []string{}}}, unusedBy: "claude codex copilot", want: "is empty"},
		"a list of tools":  {kind: "mcp", path: ".mcp.json", servers: []assets.Server{{Type: "http", Tools: []string{"t"}}}, unusedBy: "claude", want: "list of tools"},
		"servers in settings": {
			kind: "settings", path: ".codex/config.toml", files: vars{"": "[mcp_servers.s]"}, servers: local(""), unusedBy: "claude copilot", want: "only its MCP servers",
		},
		"a marketplace":        {kind: "plugin", path: ".agents/plugins/marketplace.json", unusedBy: all, want: "from this location"},
		"an extension":         {kind: "extension", path: ".github/extensions/e.mjs", unusedBy: all, want: "from this location"},
		"another folder's":     {kind: "settings", path: "sub/.claude/settings.json", unusedBy: all, want: "from this location"},
		"a command":            {kind: "command", path: ".claude/commands/c.md", unusedBy: "codex", want: "from this location"},
		"a reviewer's agent":   {role: "reviewer", kind: "agent", path: ".claude/agents/a.md", unusedBy: all, want: "only a writer"},
		"a plugin's hooks":     {kind: "plugin", path: "p", files: vars{claudeManifest: `{"hooks": "./h.json"}`}, unusedBy: "codex", want: "plugin's hooks"},
		"a Copilot plugin":     {kind: "plugin", path: "p", files: vars{"plugin.json": "{}", "agents/a.md": ""}, unusedBy: "claude codex", want: "plugin's sub-agents"},
		"a plugin's workflows": {kind: "plugin", path: "p", files: vars{claudeManifest: "{}", "workflows/w.js": ""}, unusedBy: all, want: "plugin's workflows"},
	} {
		for _, provider := range Names() {
			if c.files == nil {
				c.files = vars{"": "{}"}
			}
			if c.role == "" {
				c.role = "writer"
			}
			inv, _ := prepared(t, provider, c.role, func(l *Launch) { handOver(t, l, c.kind, c.path, c.files, c.servers...) })
			said := len(inv.Unused) == 1 && strings.HasPrefix(inv.Unused[0], c.path+": ") && strings.Contains(inv.Unused[0], c.want)
			if want := strings.Contains(c.unusedBy, provider); want && !said || !want && inv.Unused != nil {
				t.Errorf("%s, for %s: %q", name, provider, inv.Unused)
			}
		}
	}
}

func TestSettingsThatStayOut(t *testing.T) {
	for name, c := range map[string]struct{ path, text, unused, file, kept string }{
		"claude": {
			".claude/settings.json", `{"apiKeyHelper": "out", "enabledPlugins": {"out@m": true}, "model": "kept", "env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "out"}}`,
			"env.CLAUDE_CODE_ENABLE_TELEMETRY|apiKeyHelper, enabledPlugins", "settings.json", `"model": "kept"`,
		},
		"codex":   {".codex/config.toml", "model = 'kept'\nmodel_provider = \"out\"\nnotify = [\"out\"]", "model_provider, notify", "config.toml", "model = 'kept'"},
		"copilot": {".github/copilot/settings.json", `{"enabledPlugins": {"out@m": true}, "hooks": {}, "disableAllHooks": true}`, "enabledPlugins", "settings.json", `"disableAllHooks": true`},
	} {
		inv, state := prepared(t, name, "writer", func(l *Launch) { handOver(t, l, "settings", c.path, vars{"": c.text}) })
		for i, line := range inv.Unused {
			_, inv.Unused[i], _ = strings.Cut(line, " is not given ")
		}
		written, err := os.ReadFile(filepath.Join(state, c.file))
		check(t, err)
		if text := string(written); strings.Join(inv.Unused, "|") != c.unused || !strings.Contains(text, c.kept) || strings.Contains(text, `"out`) || strings.Contains(text, `'out`) {
			t.Errorf("%s left out %q, and wrote %s", name, inv.Unused, text)
		}
	}
}

func TestNamesAreKeptApart(t *testing.T) {
	add := func(l *Launch) {
		for _, path := range []string{"a/x", "b/X", "c/x-2", "d/up"} {
			handOver(t, l, "skill", path, vars{"SKILL.md": "\uFEFF---\r\nname: '" + filepath.Base(strings.ToLower(path)) + "' # why\r\n---\r\n"})
		}
		l.Assets[3].Name = "../agents"
		for _, path := range []string{"a/p", "b/p"} {
			handOver(t, l, "plugin", path, vars{claudeManifest: `{"name": "p"}`, "skills/s/SKILL.md": ""})
		}
		for _, v := range []assets.Server{{Name: "my.db", Command: "one"}, {Name: "my-db", Command: "two"}, {Name: "my.db", Command: "one"}} {
			v.Type = "stdio"
			handOver(t, l, "mcp", ".mcp.json", vars{"": "{}"}, v)
		}
	}
	inv, state := prepared(t, "claude", "writer", add)
	if got := entries(t, state+"/skills"); !slices.Equal(got, []string{"X-2", "agents", "s", "x", "x-2-2"}) || inv.Unused != nil {
		t.Errorf("the skills are %v, and unused is %q", got, inv.Unused)
	}
	var file struct {
		MCPServers map[string]struct{ Command string }
	}
	check(t, readJSON(os.OpenFile, state+"/servers.json", &file))
	if all := file.MCPServers; len(all) != 2 || all["my_db"].Command != "one" || all["my-db-2"].Command != "two" {
		t.Errorf("the servers are %v", all)
	}
	for _, name := range entries(t, state) {
		if !slices.Contains(inv.ReadOnly, filepath.Join(state, name)) {
			t.Errorf("the worker could change %s", name)
		}
	}
	want := []string{
		`b/X: Copilot CLI loads only one skill called "x", and already has the one from a/x`,
		`b/p: Copilot CLI loads only one skill called "s", and already has the one from a/p`,
	}
	if inv, _ := prepared(t, "copilot", "writer", add); !slices.Equal(inv.Unused, want) {
		t.Errorf("unused is %q", inv.Unused)
	}
}
