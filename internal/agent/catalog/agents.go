package catalog

// The names of the agents that have code of their own in other packages.
const (
	Claude  = "claude"
	Codex   = "codex"
	Copilot = "copilot"
	VSCode  = "vscode"
)

// agents is the catalogue. It holds only constants and named functions, so the linker builds it
// and it costs no time at start-up.
var agents = []Agent{
	{
		Name: Claude, Title: "Claude Code", Runnable: true,
		Files: []File{
			{Path: "CLAUDE.md"},
			{Path: ".claude/skills", Layout: Skills, Kind: "skill"},
			{Path: ".claude/commands", Layout: Documents, Kind: "command", Ext: ".md"},
			{Path: ".claude/agents", Layout: Documents, Kind: "agent", Ext: ".md"},
			{Path: ".claude/workflows", Layout: Members, Kind: "extension"},
			{Path: ".claude/hooks", Layout: Folder, Kind: "hooks"},
			{Path: ".claude/settings.json", Layout: OneFile, Kind: "settings"},
			{Path: ".claude/scheduled_tasks.json", Layout: OneFile, Kind: "settings"},
			{Path: ".claude-plugin", Layout: Manifests, Kind: "plugin"},
			{Path: ".lsp.json", Layout: OneFile, Kind: "lsp"},
			{Path: "CLAUDE.local.md", Personal: true},
		},
		Instructions:     []string{"CLAUDE.md", ".claude/CLAUDE.md"},
		Rules:            ".claude/rules",
		Signs:            []string{"CLAUDE.md", ".claude"},
		Worktrees:        ".claude/worktrees",
		PluginFolders:    []string{".claude-plugin"},
		VariablePrefixes: []string{"ANTHROPIC", "CLAUDE"},
		Credentials: []string{
			"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
			"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
			"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
		},
		Home: ".claude", HomeVariable: "CLAUDE_CONFIG_DIR", Sessions: "projects", IsTranscript: isClaudeRecord,
	},
	{
		Name: Codex, Title: "Codex", Runnable: true,
		Files: []File{
			{Path: "AGENTS.override.md"},
			{Path: ".codex/skills", Layout: Skills, Kind: "skill"},
			{Path: ".codex/agents", Layout: Documents, Kind: "agent", Ext: ".toml"},
			{Path: ".codex/rules", Layout: Documents, Kind: "settings", Ext: ".rules"},
			{Path: ".codex/hooks", Layout: Folder, Kind: "hooks"},
			{Path: ".codex/hooks.json", Layout: OneFile, Kind: "hooks"},
			{Path: ".codex/config.toml", Layout: OneFile, Kind: "settings"},
			{Path: ".codex-plugin", Layout: Manifests, Kind: "plugin"},
		},
		InstructionsOverride: "AGENTS.override.md", NoImports: true,

		Signs:              []string{".codex"},
		PluginFolders:      []string{".codex-plugin"},
		PluginRootVariable: "CODEX_PLUGIN_ROOT",
		VariablePrefixes:   []string{"OPENAI", "CODEX"},
		// Codex does not send OPENAI_API_KEY by itself.
		Credentials: []string{"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
		Home:        ".codex", HomeVariable: "CODEX_HOME", Sessions: "sessions", IsTranscript: isCodexRecord,
	},
	{
		Name: Copilot, Title: "Copilot", Runnable: true,
		Files: []File{
			{Path: ".copilot"},
			{Path: ".github/allowed_models.txt"},
			{Path: ".github/copilot-instructions.md"},
			{Path: ".github/instructions"},
			{Path: ".github/prompts"},
			{Path: ".github/skills", Layout: Skills, Kind: "skill"},
			{Path: ".github/agents", Layout: Documents, Kind: "agent", Ext: ".md"},
			{Path: ".github/extensions", Layout: Members, Kind: "extension"},
			{Path: ".github/hooks", Layout: Folder, Kind: "hooks", Ext: ".json"},
			{Path: ".github/mcp.json", Layout: OneFile, Kind: "mcp"},
			{Path: ".github/lsp.json", Layout: OneFile, Kind: "lsp"},
			{Path: ".github/copilot/settings.json", Layout: OneFile, Kind: "settings"},
			{Path: ".github/plugin", Layout: Manifests, Kind: "plugin"},
		},
		Instructions:       []string{".github/copilot-instructions.md", "CLAUDE.md", ".claude/CLAUDE.md"},
		Rules:              ".github/instructions",
		Signs:              []string{".github/copilot-instructions.md", ".github/agents"},
		PluginFolders:      []string{".github/plugin", ".plugin"},
		PluginRootVariable: "COPILOT_PLUGIN_ROOT",
		VariablePrefixes:   []string{"COPILOT", "GH", "GITHUB"},
		// GH_TOKEN and GITHUB_TOKEN are left out, since they are usually passed in for gh.
		Credentials: []string{"COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"},
		Home:        ".copilot", HomeVariable: "COPILOT_HOME", Sessions: "session-state", IsTranscript: isCopilotRecord,
	},
	{
		Name: VSCode, Title: "VS Code", IsTranscript: isVSCodeRecord,
		Files: []File{
			{Path: ".vscode/mcp.json", Layout: OneFile, Kind: "mcp"},
		},
	},
	{Name: "cursor", Title: "Cursor", Files: []File{{Path: ".cursor"}, {Path: ".cursorrules"}}},
	{Name: "gemini", Title: "Gemini CLI", Files: []File{{Path: "GEMINI.md"}, {Path: ".gemini"}}},
	{
		Name: "opencode", Title: "OpenCode",
		Files: []File{{Path: ".opencode"}, {Path: "opencode.json"}, {Path: "opencode.jsonc"}},
	},
	{
		// This entry is not an agent. It holds the conventions that several agents share.
		Name: "shared", PluginRootVariable: "PLUGIN_ROOT",
		Files: []File{
			{Path: ".agents/skills", Layout: Skills, Kind: "skill"},
			{Path: ".agents/plugins", Layout: Members, Kind: "plugin"},
			{Path: ".agents/mcp", Layout: Members, Kind: "mcp"},
			{Path: ".mcp.json", Layout: OneFile, Kind: "mcp"},
			{Path: SharedInstructions},
		},
	},
}
