package agent

import (
	"fmt"
	"maps"
	"path/filepath"

	"agentflow/internal/agent/catalog"
)

func claude() *Adapter {
	return &Adapter{
		name: catalog.Claude, title: "Claude Code",
		npm: "@anthropic-ai/claude-code", binary: "claude",
		platforms: func(goos, arch string) []string {
			return []string{goos + "-" + arch, goos + "-" + arch + "-musl"}
		},
		banner: [2]string{"", " (Claude Code)"}, minVersion: "2.1.225",
		versionEnv: func(string) []string { return []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"} },
		// A program that is built with Bun opens this folder before it reads any setting
		// (strands-agents/box, crates/containment/AGENTS.md).
		listedFolders: []string{"/private/tmp"},
		plugins: pluginSupport{
			manifests: []string{claudeManifest}, manifestOptional: true, prefixesServers: true,
			parts:       []string{"commands", "hooks/hooks.json", ".lsp.json", "bin", "settings.json", "output-styles"},
			writerParts: []string{"agents"},
		},
		mockLogin: func(url, key string) []string {
			return []string{"ANTHROPIC_API_KEY=" + key, "ANTHROPIC_BASE_URL=" + url}
		},
		unsupported: claudeUnsupported,
		serverFiles: []string{".mcp.json"},
		settings:    claudeReadSettings, login: claudeLogin, prepare: claudePrepare, event: claudeEvent, steps: claudeSteps,
	}
}

func claudePrepare(s *builder) {
	tools := "Bash,Read,Grep,Glob,Skill,TaskStop,LSP"
	if writes(s.Role) {
		tools += ",Edit,Write,NotebookEdit,Agent"
	}
	s.args("--print", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions",
		// Claude loads only the user-level settings, which are in State. Without the project's
		// settings, it also skips the project's hooks, skills, agents, commands and instructions.
		"--setting-sources=user", "--strict-mcp-config", "--tools="+tools)
	s.model(s.Model)
	s.write("CLAUDE.md", s.instructionsWithIndex())
	// Claude adds a rule to the conversation when it first reads a file that the rule is about.
	for i, scoped := range s.Instructions.Scoped {
		s.write(fmt.Sprintf("rules/%d.md", i), fmt.Sprintf("---\npaths: %s\n---\nFrom `%s`:\n\n%s", s.jsonLine(scoped.Globs), scoped.Path, scoped.Text))
	}
	fixed := []string{
		"CLAUDE_CONFIG_DIR=" + s.State,
		"IS_SANDBOX=1", // Without it, root may not skip permissions.
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "ENABLE_CLAUDEAI_MCP_SERVERS=false",
		"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
	}
	s.env(fixed...)
	s.inherit(claudeModelVariables()...)
	s.writeJSON("settings.json", claudeAssets(s, fixed))
	// The settings in this file override settings.json, and still apply if Claude rejects that
	// file.
	const essential = "essential.json"
	s.args("--settings=" + filepath.Join(s.State, essential))
	overrides := object{
		"sandbox": object{"enabled": false},
		// This built-in plugin adds a skill that CLAUDE_CODE_DISABLE_BUNDLED_SKILLS does not turn
		// off.
		"enabledPlugins": object{"cc-plugin-plugin-authoring@builtin": false},
	}
	maps.Copy(overrides, s.Settings.above)
	s.writeJSON(essential, overrides)
	if s.Login == nil {
		return
	}
	// The variable decides which headers and features the CLI asks for.
	variable := "ANTHROPIC_API_KEY"
	switch s.Login.Kind {
	case "oauth-token":
		variable = "CLAUDE_CODE_OAUTH_TOKEN"
	case "bearer-token":
		variable = "ANTHROPIC_AUTH_TOKEN"
	}
	s.env(s.Login.env...)
	s.env("ANTHROPIC_BASE_URL="+s.BaseURL, variable+"="+s.Token)
}
