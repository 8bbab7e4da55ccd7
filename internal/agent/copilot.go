package agent

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/platform"
)

func copilot() *Adapter {
	return &Adapter{
		name: catalog.Copilot, title: "Copilot CLI",
		npm: "@github/copilot", binary: "copilot",
		platforms: func(goos, arch string) []string { return []string{goos + "-" + arch, goos + "musl-" + arch} },
		banner:    [2]string{"GitHub Copilot CLI ", "."}, minVersion: "1.0.92",
		versionArgs: []string{"--no-auto-update"},
		versionEnv:  func(cache string) []string { return []string{"COPILOT_PKG_CACHE_HOME=" + cache} },
		plugins: pluginSupport{
			manifests: append(copilotManifests(), claudeManifest),
			// Copilot is told to ignore skills in the workspace, and then ignores a plugin's too.
			ignoresSkills: true,
			parts:         []string{"commands", "hooks/hooks.json", "hooks.json"},
			// Copilot's tool for language servers can rename, which is an edit.
			writerParts: []string{"agents", "lsp.json"},
		},
		mockLogin: func(url, key string) []string {
			return []string{
				"COPILOT_PROVIDER_API_KEY=" + key, "COPILOT_PROVIDER_BASE_URL=" + url,
				"COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_MODEL=claude-sonnet-4.5",
			}
		},
		uniqueSkillNames: true, unsupported: copilotUnsupported,
		serverFiles: []string{".mcp.json", ".github/mcp.json"},
		settings:    copilotReadSettings,
		login:       copilotLogin, prepare: copilotPrepare, event: copilotEvent, steps: copilotSteps, usage: copilotUsage,
	}
}

const (
	copilotSharedFile = ".github/copilot/settings.json"
	copilotLocalFile  = ".github/copilot/" + catalog.PersonalSettings
)

// copilotModelKeys returns the settings that choose the model.
func copilotModelKeys() []string { return []string{"model", "effortLevel"} }

// copilotReadSettings reads the user's settings, and then the project's shared and local ones.
func copilotReadSettings(s *Settings) error {
	own, err := s.ownFiles(homeFile(s.environ, catalog.Copilot, "settings.json"))
	if err != nil {
		return err
	}
	user, local := own[0], projectFile(s.workspace, copilotLocalFile)
	s.own = user.fields
	copyTexts(s.below, user.fields, copilotModelKeys()...)
	copyTexts(s.above, local.fields, copilotModelKeys()...)
	for _, file := range []settingsFile{user, projectFile(s.workspace, copilotSharedFile), local} {
		s.off.addCopilot(file)
	}
	return nil
}

func copilotPrepare(s *builder) {
	// The tools are an allow list, so that a new release of Copilot cannot add one. The names of
	// the search and edit tools depend on the model. MCP tools are allowed with mcp:* and not by
	// server name, because a server could have the name of a built-in tool.
	tools := "bash,read_bash,write_bash,stop_bash,list_bash,view,grep,rg,glob,skill,mcp:*"
	if writes(s.Role) {
		tools += ",create,edit,apply_patch,task,read_agent,list_agents,write_agent"
	}
	settings := object{}
	maps.Copy(settings, s.Settings.below)
	hooks, lsp := copilotAssets(s, settings)
	maps.Copy(settings, s.Settings.above)
	if lsp && writes(s.Role) { // With this tool, Copilot also reads the project's .github/lsp.json.
		tools += ",lsp"
	}
	// Unlike COPILOT_ALLOW_ALL=true, --allow-all does not trust the folder's hooks and servers.
	s.args("--output-format=json", "--allow-all", "--available-tools="+tools, "--no-ask-user",
		"--no-auto-update", "--no-remote-export", "--disable-builtin-mcps",
		"--no-custom-instructions", "--usage-output-file="+filepath.Join(s.State, copilotUsageFile))
	if !olderThan(s.Version, "1.0.102") { // Older releases refuse the flag.
		s.args("--disable-client-telemetry")
	}
	if text := s.instructionsWithIndex(); text != "" {
		// --no-custom-instructions also drops user-level instruction files, so the text goes in
		// the prompt.
		s.out.Stdin = slices.Concat([]byte("The project's instructions:\n\n"+text+"\n\n"), s.out.Stdin)
	}
	maps.Copy(settings, object{
		"ignoredSkillsLocations": s.withInside(append(projectFolders(s.Dir, ".agents/skills", ".claude/skills", ".github/skills"), s.Dir)),
		"disabledSkills":         s.withoutVerifiedSkills("customize-cloud-agent", "discover-resources", "github-pr-media"),
		"disableAllHooks":        !hooks,
		"memory":                 false,
		"sandbox":                map[string]bool{"enabled": false},
		"extensions":             map[string]string{"mode": "disabled"},
		"customAgents":           map[string]bool{"defaultLocalOnly": true},
		"ide":                    map[string]bool{"autoConnect": false},
	})
	s.writeJSON("settings.json", settings)
	s.env("COPILOT_HOME="+s.State, "COPILOT_PKG_CACHE_HOME="+s.Cache, "COPILOT_CACHE_HOME="+filepath.Join(s.State, "cache"),
		"COPILOT_ALLOW_ALL=false", "COPILOT_DISABLE_KEYTAR=1", "USE_TGREP=false",
		"COPILOT_DISABLE_LOGIN_SHELL_ENV=1") // /etc/profile would reorder PATH.
	if platform.OS == "darwin" && s.Getenv("NODE_EXTRA_CA_CERTS") == "" {
		// Copilot takes its root certificates from the Keychain, which the sandbox blocks. Without
		// root certificates, it fails even on a plain HTTP request.
		s.env("NODE_EXTRA_CA_CERTS=/etc/ssl/cert.pem")
	}
	if s.Login == nil {
		s.model(s.Model)
		s.inherit("COPILOT_MODEL")
		return
	}
	s.model(cmp.Or(s.Model, s.Login.model))
	s.env(s.Login.env...)
	if s.Login.Kind == "custom-provider" {
		s.env("COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL="+s.BaseURL, "COPILOT_PROVIDER_API_KEY="+s.Token)
		return
	}
	s.env("COPILOT_GITHUB_TOKEN="+s.Token, "COPILOT_API_URL="+s.BaseURL, "COPILOT_DEBUG_GITHUB_API_URL="+s.BaseURL,
		"COPILOT_CLI_DISABLE_WEBSOCKET_RESPONSES=true")
}

// withoutVerifiedSkills returns names without those that a verified skill declares.
func (s *builder) withoutVerifiedSkills(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return s.declared[[2]string{"skill", name}] != "" })
}
